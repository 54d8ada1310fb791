"""What Waylog writes to files: a scope's events, a plot of the map, and the map for other tools."""
