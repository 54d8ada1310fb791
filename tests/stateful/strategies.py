"""The values that events are made of: few enough to collide, and many of them at an edge or a limit."""

import base64
import struct
from typing import NamedTuple

from hypothesis import strategies as st

from tests.stateful.pipeline import MODELS
from waylog.projections.map.grid import CELL_METRES
from waylog.schemas.fields import MAX_CAPTION_LENGTH, MAX_COORDINATE, MAX_LABEL_LENGTH, MAX_NAME_LENGTH
from waylog.schemas.settings import Settings

YEAR = 365 * 86_400
MAX_NOTE_LENGTH = 1000
LONG_NAME = "n" * MAX_NAME_LENGTH
ODD_TEXT = "tasse \N{HOT BEVERAGE} {thing}\x00%s"
FACING_EAST = [-0.5, 0.5, -0.5, 0.5]
"""The quaternion of an optical frame that looks along x."""
ESTIMATION_SETTINGS = "graph.doubt", "graph.baseline", "graph.range"
"""The settings by which an object's state follows from its sightings."""
CLOCK_SKEWS = {
    "robot": 0.0,
    "slow": -3.0,
    LONG_NAME: 90.0,
    "fast": 6 * 3600.0,
    "unset": -50.0 * YEAR,
    "runaway": 75.0 * YEAR,
}


def one_of(*values):
    """One of the values. A value that is repeated is likelier, and failures shrink towards the first."""
    return st.sampled_from(values)


def few(elements, most):
    return st.lists(elements, min_size=1, max_size=most)


def fields(optional=None, **required):
    return st.fixed_dictionaries(required, optional=optional)


labels = one_of("cup", "red cup", "chair", "x" * MAX_LABEL_LENGTH, ODD_TEXT, "?")
captions = one_of(
    "A cup on a chair.", "cup", ODD_TEXT, ("a long hall " * 2000)[: MAX_CAPTION_LENGTH - 1] + "."
)
notes = one_of("blurred", "", ODD_TEXT, "n" * MAX_NOTE_LENGTH)
seconds = one_of(1.0, 1.0, 1.0, 0.0, 0.25, 5.0, 70.0, 400.0)
lateness = one_of(0.5, 1.0, 3.0, 10.0, 100.0)
yaws = one_of(0.0, 0.0, 0.1, 3.141592653589793, -1.5)
shifts = one_of(0.05, -0.05, 0.0, 1.0, -1.0, CELL_METRES)
sizes = one_of(0.1, 0.1, None, 1.0, 1e-9, MAX_COORDINATE)
depths = one_of(60_000, 60_000, 500, 0)
"""In millimetres: nothing in the way, a wall, and no reading."""
boxes = one_of([0, 0, 100, 100], [0, 0, 100, 100], [0, 0, 90, 100], [10, 10, 30, 30], [200, 0, 300, 100])
"""The first overlaps the next two, and holds the one after."""
extents = one_of(None, None, [0.1, 0.1, 0.1], [1.0, 0.5, 0.5], [2.0, 2.0, 0.0])
steps = one_of((0.0, 0.6), (0.6, 0.0), (0.0, -1.0), (0.0, 0.2))
"""In metres: how far a thing goes between two frames."""


class Scene(NamedTuple):
    """The few robots, labels and spots of one example, so that its events are about the same things."""

    robots: list[str]
    labels: list[str]
    spots: list[tuple[float, float]]
    sensors: list[str]
    size: float | None
    floors: list[float]
    scores: list[float | None]


class Thing(NamedTuple):
    """What a detector says of one thing in one frame."""

    text: str
    spot: tuple[float, float]
    score: float | None
    box: list[int]
    extent: list[float] | None
    has_depth: bool


def things(scene):
    choices = map(st.sampled_from, (scene.labels, scene.spots, scene.scores))
    return st.builds(Thing, *choices, boxes, extents, one_of(True, True, True, False))


@st.composite
def scenes(draw):
    """Spots lie on and around a corner of the grid's cells."""
    x, y = draw(
        one_of(
            (CELL_METRES, 0.0),
            (0.0, 0.0),
            (-CELL_METRES, CELL_METRES),
            (MAX_COORDINATE - 4 * CELL_METRES, 0.0),
        )
    )
    offsets = st.tuples(
        one_of(0.0, -0.1, 0.2, 1.0, -1.0, -3.0, CELL_METRES), one_of(0.0, 0.0, -1e-9, 0.3, 1.0)
    )
    return Scene(
        robots=draw(few(one_of("robot", "robot", *CLOCK_SKEWS), 3)),
        labels=draw(few(labels, 3)),
        spots=[(x + dx, y + dy) for dx, dy in draw(st.lists(offsets, min_size=2, max_size=4, unique=True))],
        sensors=draw(few(one_of("depth", "boxes", "boxes", "positions", "labels", "bearings"), 2)),
        size=draw(sizes),
        floors=draw(one_of([0.0], [0.0], [0.0], [0.0, 2.5], [-4.0, -2.2])),
        scores=draw(few(one_of(0.6, 0.95, None, None, 0.3, 0.0), 2)),
    )


def frame(scene, sensor, standpoint, things, depth):
    """Return the fields of a `labels` event in which a sensor saw some `Thing`s."""
    if sensor == "labels":
        return {"labels": [thing.text for thing in things]}
    camera = {"camera_pose": [*standpoint, *FACING_EAST], "source": "camera", "frame": "frame"}
    seen = [_label(scene, sensor, standpoint, thing) for thing in things]
    if sensor in ("bearings", "positions"):
        return {"labels": seen, **camera}
    readings = base64.b64encode(struct.pack("<H", depth) * 21 * 3).decode()
    view = {"intrinsics": [20.0, 20.0, 10.5, 1.5], "columns": 21, "depths": readings}
    return {"labels": seen, "view": view, **camera}


def _label(scene, sensor, standpoint, thing):
    """Only the sensor `boxes` gives boxes and extents, and has a depth for some things and not for others."""
    (x, y, z), label = standpoint, {"text": thing.text, "score": thing.score}
    if sensor == "boxes":
        label |= {"box": thing.box, "extent": thing.extent}
    if sensor == "bearings" or (sensor == "boxes" and not thing.has_depth):
        return {**label, "bearing": [thing.spot[0] - x, thing.spot[1] - y, 0.0], "spread": 0.05}
    return {**label, "position": [*thing.spot, z], "size": scene.size}


def _is_allowed(name, value):
    try:
        Settings().changed({name: value})
    except ValueError:
        return False
    return True


def setting_changes(*prefixes):
    """New values for the settings whose names start so, from each one's least to its greatest."""
    changes = [
        (name, value)
        for name, default in Settings().by_name().items()
        for value in (default, 0, 1, 2, 60, 1000, 1e6, 1e9, 1e12)
        if name.startswith(prefixes) and _is_allowed(name, value)
    ]
    return few(st.sampled_from(changes), 2).map(dict)


groupings = one_of(
    {"graph.radius": 20.0, "graph.tolerance": 4.0},
    {"graph.radius": 0.5, "graph.tolerance": 0.0},
    {"graph.radius": 20.0, "graph.tolerance": 4.0, "graph.similarity": 0.0},
    {"graph.similarity": 0.99},
    {"graph.similarity": 1.0},
    {"graph.track": 0.0, "graph.doubt": 0.0},
    {"graph.floor": 10.0, "graph.doubt": 10.0},
    Settings().grouping(),
)
"""Settings by which sightings are grouped into fewer objects, or into more."""
embedders = fields(model=one_of(*MODELS, "/no/such"), dimensions=one_of(None, *MODELS.values()))
maps = fields(frame=one_of("map", "odom", LONG_NAME), odometry=one_of(None, "run"))
place_names = one_of("kitchen", "shelf", LONG_NAME)


def place_shapes(x, y):
    """A circle, a triangle, a polygon with no area, a circle upstairs, or no shape, to forget it."""
    return one_of(
        {"centre": [x, y], "radius": 1.0},
        {"polygon": [[x, y], [x + CELL_METRES, y], [x, y + CELL_METRES]]},
        {"polygon": [[x, y]] * 3},
        {"centre": [x, y], "radius": 3.0, "floor": 2.5},
        {},
    )


ENTITIES = ["cup", "box", "shelf", LONG_NAME]
entities = st.sampled_from(ENTITIES)
task_names = one_of("tidy", "fetch", "stack", LONG_NAME)
goal_names = one_of("first", "second", LONG_NAME)
_pairs = st.sampled_from([(thing, target) for thing in ENTITIES for target in ENTITIES if thing != target])
facts = st.one_of(
    st.builds(lambda name, pair: [name, *pair], one_of("inside", "on", "at", "covered_by", "held"), _pairs),
    st.builds(lambda name, pair: [name, *pair], one_of("inside", "at", "custom"), _pairs),
    st.builds(
        lambda name, thing: [name, thing], one_of("held", "found", "custom", "on", "open", "closed"), entities
    ),
)
goals = st.lists(
    fields(goal=goal_names, fact=facts, instruction=st.none() | notes)
    | fields(
        goal=goal_names,
        fact=facts,
        value=one_of(True, True, False),
        once=one_of(True, True, False),
        after=one_of([], [], ["first"], ["second"]),
    ),
    min_size=1,
    max_size=3,
    unique_by=lambda goal: goal["goal"],
)
recalls = one_of(
    {"cue": ["on", "*", "*"]},
    {"cue": ["held", "*"], "goal": ["inside", "*", "box"]},
    {"cue": ["inside", "cup", "*"], "means": [["box", "shelf"]]},
)
watches = one_of(
    [{"things": [{"name": "cup", "colour": "red"}, {"name": "box", "colour": "blue", "holds": "inside"}]}],
    [
        {
            "things": [
                {"name": "cup", "under": "box"},
                {"name": "box", "holds": "covered_by", "kind": "bin"},
            ],
            "row": ["shelf"],
            "regions": [{"name": LONG_NAME, "box": [0, 0, 10, 10]}],
        }
    ],
)
tasks = fields(task=task_names, entities=one_of(ENTITIES, ENTITIES, []), goals=goals) | fields(
    {"goals": goals, "watch": watches, "waits": st.booleans()},
    task=task_names,
    entities=st.just(ENTITIES),
    recall=recalls,
)
tasks |= fields(
    {"priority": one_of(0, 0, 1)},
    task=task_names,
    entities=st.just(ENTITIES),
    goals=goals,
    deadline=one_of(None, None, 5),
    schedule=one_of(None, None, None, "every 10 seconds", "07:00"),
    repair_window=one_of(None, None, "00:01-12:00"),
)
tracks = st.lists(
    fields(
        name=entities,
        state=one_of("seen", "hidden", "lost"),
        confidence=one_of(1.0, 0.5),
        place=st.none() | entities,
        reason=st.none() | notes,
    ),
    max_size=3,
)
evidence = fields(
    source=one_of("operator", "vision", "gripper"),
    value=one_of(True, True, False),
    confidence=one_of(1.0, 1.0, 0.8, 0.0),
    careful=one_of(True, False),
    camera=one_of(None, "left", "right"),
)
report_statuses = one_of("finished", "finished", "started", "failed", "expired", "dropped", "unreachable")
predicates = fields(
    name=one_of("custom", "custom", "inside"),
    instruction=one_of("Turn the {thing} to the {target}.", "{other}", "{thing}" * (MAX_NOTE_LENGTH // 7)),
    kind=one_of("state", "hold", "grip", "place", None),
)
