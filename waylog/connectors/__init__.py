"""The ways in and out: files, and the sources that they become on the log."""
