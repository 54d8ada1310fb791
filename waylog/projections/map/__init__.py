"""The map: trajectories, the objects that sightings are associated with, places, edits and loop closure."""
