"""The map of a real room or street, scored against a list of what is really there."""
