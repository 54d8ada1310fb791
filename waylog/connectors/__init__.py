"""The ways in and out: files, bags, ROS 2, executors, the uplink to a server, and exports."""
