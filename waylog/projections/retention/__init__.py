"""Retention: the age of what a scope holds, which of it is evidence, and the thinning of old sightings."""
