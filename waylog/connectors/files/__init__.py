"""Recordings in files: JSON events, EmbodiedLGR captions and video."""
