"""Searches and questions over a projection."""
