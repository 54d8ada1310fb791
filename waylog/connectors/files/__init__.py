"""Recordings in files: JSON events, EmbodiedLGR captions, video, images and trajectories."""
