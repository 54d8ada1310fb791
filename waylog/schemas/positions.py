"""Positions as people read them."""

from collections.abc import Sequence


def format_position(point: Sequence[float], decimals: int = 2) -> str:
    """Format coordinates such as "1.50, 0.00". One that rounds to zero has no sign."""
    return ", ".join(f"{round(float(coordinate), decimals) + 0.0:.{decimals}f}" for coordinate in point)
