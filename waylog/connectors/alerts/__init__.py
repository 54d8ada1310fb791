"""The ways by which live alerts leave the log."""
