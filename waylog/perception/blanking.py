"""Paints over boxes of a frame, in colour and in depth."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from waylog.perception import pictures
from waylog.perception.lens import Lens
from waylog.perception.transform import RigidTransform
from waylog.schemas.frames import FrameCaptured

GREY = 128
MARGIN_SHARE, MARGIN_PIXELS = 0.08, 4
"""A box grows by both on each side, as a detector's box often cuts off hair and hands."""
OUTLINE_POINTS = 9

PixelBounds = tuple[int, int, int, int]


def blanked(
    frame: FrameCaptured, picture: pictures.Picture, boxes: Sequence[Sequence[float]]
) -> FrameCaptured:
    """Return a frame with the boxes grey in its decoded `picture`, and without readings in its depth.

    Both images are encoded anew from their pixels, even with no box, so no thumbnail or metadata is left.
    """
    pixels, bounds = np.array(picture), [_with_margin(box, *picture.size) for box in boxes]
    for left, top, right, bottom in bounds:
        pixels[top:bottom, left:right] = GREY
    frame = replace(frame, image=pictures.encode_jpeg(pictures.from_array(pixels)))
    if not frame.depth:
        return frame
    depth = np.nan_to_num(pictures.decode_depth(frame.depth), posinf=0, neginf=0).clip(0)
    depth[_depth_to_blank(frame, depth, picture.size, bounds)] = 0
    if depth.max() < 2**16 and (depth == depth.round()).all():
        return replace(frame, depth=pictures.encode_png(depth.astype(np.uint16)))
    millimetres = pictures.depth_to_millimetres(pictures.depth_to_metres(depth, frame.depth_scale))
    return replace(frame, depth=pictures.encode_png(millimetres), depth_scale=1000.0)


def _with_margin(box: Sequence[float], width: int, height: int) -> PixelBounds:
    """Return a box with its margin, in whole pixels and inside the picture."""
    (left, right), (top, bottom) = sorted(box[::2]), sorted(box[1::2])
    across, down = (MARGIN_SHARE * side + MARGIN_PIXELS for side in (right - left, bottom - top))
    return (
        max(0, math.floor(left - across)),
        max(0, math.floor(top - down)),
        min(width, max(0, math.ceil(right + across))),
        min(height, max(0, math.ceil(bottom + down))),
    )


def _depth_to_blank(
    frame: FrameCaptured, depth: pictures.DepthImage, size: tuple[int, int], bounds: Sequence[PixelBounds]
) -> NDArray[np.bool_]:
    """Return which depth pixels show something in a box, or outside the picture, where no detector looked.

    That is all of them if the depth cannot be matched to the picture.
    """
    height, width = depth.shape
    scale, is_aligned = size[0] / width, not (frame.depth_intrinsics or frame.depth_pose)
    is_matched = frame.depth_intrinsics or math.isclose(scale, size[1] / height, rel_tol=0.02)
    hidden = np.zeros(depth.shape, bool)
    if is_matched and is_aligned:
        across, down = width / size[0], height / size[1]
        for left, top, right, bottom in bounds:
            hidden[
                int(top * down) : math.ceil(bottom * down), int(left * across) : math.ceil(right * across)
            ] = True
        return hidden
    if not (is_matched and frame.intrinsics):
        return ~hidden
    lens = Lens(frame.intrinsics, frame.distortion, frame.lens == "fisheye")
    rows, columns = np.nonzero(depth)
    if frame.depth_intrinsics:
        xs, ys = Lens(frame.depth_intrinsics).slopes(columns, rows)
    else:
        xs, ys = lens.slopes(scale * columns, scale * rows)
    points = np.column_stack((xs, ys, np.ones(len(xs)))) * depth[rows, columns, None] / frame.depth_scale
    if frame.depth_pose:
        points = RigidTransform.of(frame.depth_pose)(points)
    slopes = points[:, :2] / np.maximum(points[:, 2:], 1e-6)

    def is_within(box: PixelBounds) -> NDArray[np.bool_]:
        grid = np.meshgrid(np.linspace(*box[::2], OUTLINE_POINTS), np.linspace(*box[1::2], OUTLINE_POINTS))
        rays = np.column_stack(lens.slopes(grid[0].ravel(), grid[1].ravel()))
        return np.asarray(((rays.min(axis=0) <= slopes) & (slopes <= rays.max(axis=0))).all(axis=1))

    hidden[rows, columns] = np.any([~is_within((0, 0, *size)), *map(is_within, bounds)], axis=0)
    return hidden
