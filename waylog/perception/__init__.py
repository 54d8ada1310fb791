"""From pixels to words and places. Nothing here knows about the log."""
