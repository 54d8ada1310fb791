"""Wrappers around pretrained models. Nothing here knows about the log or the memory."""
