"""Write the office's floor plan into a folder, as map_saver would: office.yaml and office.pgm."""

import sys
from pathlib import Path

import numpy as np

RESOLUTION, WALL = 0.05, 0.15
LEFT, BOTTOM, RIGHT, TOP = -3.2, -3.2, 27.2, 15.2
BLACK, GREY, WHITE = 0, 205, 254

# Each is left, bottom, right and top, in metres.
ROOMS = [
    (-3, -3, 8, 3.4),  # The lobby
    (8, -3, 21, 3.4),  # The kitchen
    (21, -3, 27, 15),  # The loading bay
    (3.5, 9.2, 21, 15),  # The workshop
    (-3, 5.5, 3.5, 15),  # The meeting room
    (6, 3.4, 19, 9.2),  # The store
]
DOORS = [(8, 0), (21, 0), (21, 12), (3.5, 12), (0, 5.5), (0, 3.4), (6, 4.5), (19, 4.5), (21, 4.5), (-3, 0)]
UNMAPPED = [(3.5, 5.5, 6, 9.2), (19, 5.8, 21, 9.2)]
FURNITURE = [(12, -2.8, 19, -2.2), (4.5, 14.1, 9.5, 14.8), (-2.4, 7.2, -1.4, 11), (26, 4, 26.8, 10)]


def draw() -> np.ndarray:
    """Return the plan's pixels, with north at the top."""
    xs, ys = np.meshgrid(np.arange(LEFT, RIGHT, RESOLUTION), np.arange(BOTTOM, TOP, RESOLUTION))
    xs, ys, pixels = xs + RESOLUTION / 2, ys + RESOLUTION / 2, np.full(xs.shape, GREY, np.uint8)

    def within(left: float, bottom: float, right: float, top: float, margin: float = 0) -> np.ndarray:
        return (xs > left - margin) & (xs < right + margin) & (ys > bottom - margin) & (ys < top + margin)

    def outline(box: tuple[float, float, float, float], inside: int, thickness: float = WALL) -> None:
        pixels[within(*box, thickness / 3 * 2)] = BLACK
        pixels[within(*box, -thickness / 3)] = inside

    for room in [(-3, -3, 27, 15), *ROOMS]:
        outline(room, WHITE)
    for box in UNMAPPED:
        outline(box, GREY)
    for box in FURNITURE:
        outline(box, GREY, RESOLUTION)
    for x, y in DOORS:
        pixels[within(x, y, x, y, 0.7) & within(-3, -3, 27, 15, WALL)] = WHITE
    return pixels[::-1]


if __name__ == "__main__":
    folder, pixels = Path(*sys.argv[1:2]), draw()
    height, width = pixels.shape
    (folder / "office.pgm").write_bytes(f"P5\n{width} {height}\n255\n".encode() + pixels.tobytes())
    (folder / "office.yaml").write_text(
        f"image: office.pgm\nmode: trinary\nresolution: {RESOLUTION}\norigin: [{LEFT}, {BOTTOM}, 0]\n"
        "negate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n"
    )
