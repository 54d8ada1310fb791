"""Handing live instructions to whatever moves the robot, and bringing its reports back."""
