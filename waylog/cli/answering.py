"""The commands that take questions in plain words."""
