"""Waylog as a service to other programs."""
