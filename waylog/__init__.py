"""Long-term memory for robots. The Python API is what this module exports, and nothing else."""

from waylog.errors import WaylogError
from waylog.memory import Memory

__all__ = ["Memory", "WaylogError"]
