"""The caption index: each caption, at the pose from which it was seen."""
