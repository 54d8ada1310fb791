"""Questions in plain words, answered with no language model."""
