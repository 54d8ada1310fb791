"""Alerts: standing queries of the map, which are raised once and cleared once."""
