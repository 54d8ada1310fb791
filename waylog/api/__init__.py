"""The Python API: `Memory`, its typed requests and results, and the one place that wires the parts."""
