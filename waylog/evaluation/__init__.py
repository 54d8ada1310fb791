"""Simulated and recorded worlds, in which Waylog is scored against a truth that it never sees."""
