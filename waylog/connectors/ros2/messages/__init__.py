"""From ROS messages to events. It reads fields only, so a message may come from a bag or from rclpy."""
