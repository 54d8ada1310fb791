"""A running robot, through ROS 2. Only `node` and what it imports need rclpy."""
