"""On, in, under and next to, from boxes as partial as a camera gives them."""

import math
from types import SimpleNamespace

import pytest

from tests.support import frame
from waylog.connectors.ros2.messages.detections import to_labels
from waylog.perception.transform import RigidTransform
from waylog.projections.views import BoundingBox, relation_between

TOP = BoundingBox((0, 0, 0.73), (1.6, 0.9, 0.04))
THICK_TOP = BoundingBox((0, 0, 0.7), (1.8, 1.1, 0.3))
TABLE = BoundingBox((0, 0, 0.375), (1.6, 0.9, 0.75))
CUP = BoundingBox((0.3, 0.1, 0.8), (0.08, 0.03, 0.1))
BAG = BoundingBox((0.3, 0.1, 0.15), (0.4, 0.2, 0.3))
BOWL = BoundingBox((0, 0, 0.8), (0.25, 0.25, 0.1))


@pytest.mark.parametrize(
    ("subject", "other", "relation", "converse"),
    [
        *((CUP, table, "on", "under") for table in (TOP, THICK_TOP, TABLE)),
        *((BAG, table, "under", "none") for table in (TOP, THICK_TOP, TABLE)),
        (BoundingBox((0.75, 0, 0.755), (0.2, 0.3, 0.01)), THICK_TOP, "on", "under"),
        (BoundingBox((0.3, 0, 0.8), (0, 0, 0), False), TOP, "on", "under"),
        (BoundingBox((0.04, 0, 0.81), (0.08, 0.08, 0.08)), BOWL, "in", "none"),
        (BoundingBox((0, 0.5, 0.7), (0.45, 0.1, 0.3)), THICK_TOP, "next to", "next to"),
        (BoundingBox((0, 0.8, 0.45), (0.45, 0.45, 0.9)), TOP, "next to", "next to"),
        (BoundingBox((0, 2, 0.45), (0.45, 0.45, 0.9)), TOP, "none", "none"),
        (BoundingBox((0, 0, 1.3), (0.3, 0.3, 0.2)), TOP, "none", "none"),
        (BAG, CUP, "none", "none"),
        (CUP, BoundingBox((0.5, 0.1, 0.85), (0.2, 0.2, 0.2), False), "next to", "next to"),
        (CUP, BoundingBox((0, 0, 0.4), (1.6, 1.6, 1.6), False), "unknown", "unknown"),
        (CUP, BoundingBox((0, 0, 0.7), (0, 0, 0), False), "unknown", "unknown"),
        (CUP, None, "unknown", "unknown"),
    ],
)
def test_two_boxes_have_one_relation_each_way(subject, other, relation, converse):
    assert (relation_between(subject, other), relation_between(other, subject)) == (relation, converse)


def test_show_relates_present_objects_however_far_a_large_ones_centre_is(memory):
    seen = {
        "counter": ([0, 0, 0.88], [14, 0.8, 0.04]),
        "cup": ([6.5, 0.3, 0.95], [0.08, 0.08, 0.1]),
        "kettle": ([6.3, 0.2, 1], [0.2, 0.2, 0.2]),
        "chair": ([6.5, 0.65, 0.5], [0.4, 0.4, 1]),
    }
    labels = ({"text": text, "position": at, "extent": extent} for text, (at, extent) in seen.items())
    memory.append(*frame(0, 5, 2, "broom", *labels))
    ids = {state.label: state.id for state in memory.objects()}

    def relations(label):
        return [(item.relation, item.object.label) for item in memory.show(ids[label]).relations]

    assert relations("cup") == [("on", "counter"), ("next to", "kettle")]
    assert relations("counter") == [("under", "kettle"), ("under", "cup"), ("next to", "chair")]
    assert relations("broom") == []
    memory.mark_missing(ids["kettle"])
    assert (relations("cup"), relations("kettle")) == ([("on", "counter")], [])


@pytest.mark.parametrize(
    ("sides", "quaternion", "yaw", "extent"),
    [
        ((2, 1, 0.5), (0, 0, 0, 0), 0, [2, 1, 0.5]),
        ((2, 1, 0.5), (0, 0, 0, 1), math.pi / 2, [1, 2, 0.5]),
        ((2, 1, 0.5), (0.5**0.5, 0, 0, 0.5**0.5), math.pi / 2, [0.5, 2, 1]),
        ((0, 0, 0), (0, 0, 0, 1), 0, None),
        ((2, math.nan, 1), (0, 0, 0, 1), 0, None),
        ((2, 1, 0.5), (0, 0, math.nan, 1), 0, None),
    ],
)
def test_a_3d_detection_has_its_extent_along_the_maps_axes(sides, quaternion, yaw, extent):
    def vector(values):
        return SimpleNamespace(**dict(zip("xyzw", values, strict=False)))

    centre = SimpleNamespace(position=vector((1, 0, 0)), orientation=vector(quaternion))
    result = SimpleNamespace(hypothesis=SimpleNamespace(class_id="pallet", score=0.9))
    detection = SimpleNamespace(bbox=SimpleNamespace(center=centre, size=vector(sides)), results=[result])
    [label] = to_labels(SimpleNamespace(detections=[detection]), [], RigidTransform.planar(0, 0, yaw))
    assert label.extent == extent
