"""The map's rules for appearance, on labels that bring their own vectors."""

import numpy as np

from tests.appearance.stand_in import DIMENSIONS, direction
from tests.map.scenery import look, thing

COLOURS = {"red": 200, "green": 130, "blue": 60}


def appearance(colour, word=None):
    vector = (100 * direction(word or colour, DIMENSIONS)).astype(np.int8).tobytes()
    return {"vector": vector, "colours": bytes([128, COLOURS[colour], 128, 5, 5, 5]), "quality": 0.5}


def box(y, colour=None, x=2, word=None):
    return thing("box", x, y) | ({"appearance": appearance(colour, word)} if colour else {})


def sees(time, *seen, regions=None, **where):
    """A frame whose depth shows nothing to be gone."""
    pose, labels = look(time, *seen, wall=0, **where)
    return pose, labels | {"image_model": "lab/eyes", "regions": regions}


def test_a_chain_of_swaps_gives_no_object_two_sightings_of_one_frame(memory):
    """Blue is seen in its own place, so red stays in its own, and so it cannot be in green's."""
    memory.append(*sees(1, box(0, "red"), box(1, "blue"), box(-1, "green")))
    memory.append(*sees(100, box(0, "blue"), box(1), box(-1, "red")))
    boxes = sorted((each.position[1], each.sightings, each.status) for each in memory.objects())
    assert boxes == [(y, 2, "present") for y in (-1, 0, 1)]
