"""The Python API: `Memory`, the checks on its arguments, and the one place that wires the parts together."""
