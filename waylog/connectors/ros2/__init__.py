"""ROS: the conversion of its messages, a bag as a recording, and the node that joins a running robot."""
