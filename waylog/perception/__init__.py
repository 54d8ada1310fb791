"""Perception: from camera frames to labels, captions, positions and tracks. It knows nothing of the log."""
