"""What Waylog writes to files: a scope's events, a plot of the map, and a spreadsheet."""
