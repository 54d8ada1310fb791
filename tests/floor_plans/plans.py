"""Small maps, and what a memory has made of them."""

import base64
import zlib

import numpy as np
from PIL import Image

from waylog.api.floor_plans import FloorPlans

PIXELS = [[0, 254, 254], [0, 205, 254]]
"""As an image has them, with the top row first."""
CELLS = [[100, -1, 0], [100, 0, 0]]
"""The same, with the row at the origin first."""


def map_file(folder, name="map.yaml", pixels=PIXELS, picture="map.pgm", **keys):
    Image.fromarray(np.array(pixels, getattr(pixels, "dtype", np.uint8))).save(folder / picture)
    usual = {"image": picture, "resolution": 0.5, "origin": [1, 2, 0], "negate": 0}
    keys = {**usual, "occupied_thresh": 0.65, "free_thresh": 0.196, **keys}
    (folder / name).write_text(
        "".join(f"{key}: {value}\n" for key, value in keys.items() if value is not None)
    )
    return folder / name


def floor_plan(cells=CELLS, origin=(1, 2, 0), resolution=0.5, **fields):
    cells = np.array(cells, np.int8)
    packed = base64.b64encode(zlib.compress(cells.tobytes())).decode()
    grid = {"origin": origin, "resolution": resolution, "columns": cells.shape[1], "rows": len(cells)}
    return {"type": "floor_plan", "time": 0, "grid": {**grid, "cells": packed}, **fields}


def plans(memory):
    return FloorPlans(memory).all()


def cells(memory, floor=0):
    plan, packed = FloorPlans(memory).with_cells(floor)
    return np.frombuffer(zlib.decompress(packed), np.int8).reshape(plan.rows, plan.columns).tolist()
