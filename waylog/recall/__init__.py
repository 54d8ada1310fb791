"""Searches over a projection."""
