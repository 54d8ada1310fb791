"""Long-term memory for robots. The Python API is what this module exports, and nothing else."""

from waylog.api.memory import Memory
from waylog.errors import WaylogError

__all__ = ["Memory", "WaylogError"]
