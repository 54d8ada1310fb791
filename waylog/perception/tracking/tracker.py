"""Follows the targets of one watch from frame to frame, each as seen, hidden or lost."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from math import dist
from typing import TYPE_CHECKING, NamedTuple, Protocol

from waylog.perception.tracking.boxes import Rect
from waylog.perception.tracking.colour_tracker import ColourTracker, lookalikes_among
from waylog.perception.tracking.colours import TrackingImage
from waylog.perception.tracking.general.tracker import GeneralTracker
from waylog.perception.tracking.silhouette import Silhouette, TrackEstimate
from waylog.schemas.events import Label
from waylog.schemas.watches import Target, TrackState

if TYPE_CHECKING:
    from waylog.models.sam import Sam

LoadModel = Callable[[], "Sam | None"]
"""Loads the general tracker's model, or gives None where there is none."""

MIN_IDENTITY_CONFIDENCE = 0.9
GRACE_SECONDS = 0.5
"""How long a target may be out of sight, or of uncertain identity, before that is reported."""
REST_SECONDS, REST_SHARE = 0.1, 0.12
"""A target is at rest if, for this long, it has stayed within this share of its width."""
MIN_DETECTION_SCORE = 0.5
MIN_BOX_PIXELS = 4


class ObjectTracker(Protocol):
    """A way to follow things from their boxes. All boxes are in the frame's own pixels."""

    def follow(self, image: TrackingImage, time: float) -> None:
        """Find the things in the next frame."""

    def start(self, image: TrackingImage, boxes: Mapping[str, Rect]) -> dict[str, str]:
        """Start to track things in this frame or an earlier one, and return by name why any cannot be."""

    def estimates(self) -> dict[str, TrackEstimate]:
        """Return what the latest frame shows of each thing, by name."""


class TrackedObject(NamedTuple):
    """The state of one target in one frame: seen, hidden or lost, and where it is."""

    target: Target
    state: TrackState
    confidence: float = 0.0
    seen_at: Rect | None = None
    """Where it, or else one that looks like it, is in this frame."""
    at_rest: bool = False
    reason: str | None = None
    silhouette: Silhouette | None = None
    """Its shape, if it is in sight of the general tracker."""

    @property
    def box(self) -> Rect | None:
        """The target's box, or None if it is out of sight or might be a look-alike."""
        return self.seen_at if self.confidence >= MIN_IDENTITY_CONFIDENCE else None


class Tracker:
    """The tracker of a watch's targets, which gives each to the colour tracker or the general one."""

    def __init__(self, targets: Sequence[Target], load_model: LoadModel = lambda: None) -> None:
        self._targets, self._unstarted, self._load_model = targets, list(targets), load_model
        self._colour = ColourTracker()
        self._general: GeneralTracker | None = None
        self._start_failures: dict[str, str] = {}
        self._last_seen: dict[str, float] = {}
        self._last_identified: dict[str, float] = {}
        self._paths: defaultdict[str, deque[tuple[float, Rect]]] = defaultdict(deque)

    def follow(
        self,
        image: TrackingImage,
        time: float,
        labels: Sequence[Label],
        known: Mapping[str, TrackEstimate] | None = None,
    ) -> dict[str, TrackedObject]:
        """Advance to the next frame, and return the state of each target by name.

        `labels` are the frame's detections, from which a target that has no box or colour starts. `known`
        gives estimates that come from elsewhere, for targets that are not to start in this frame.
        """
        known = known or {}
        for tracker in self._trackers:
            tracker.follow(image, time)
        boxes = {name: box for name, box in self._starting_boxes(image, labels) if name not in known}
        self.start(image, time, boxes)
        estimates = {name: found for tracker in self._trackers for name, found in tracker.estimates().items()}
        estimates |= known
        objects = (self._classify(target, estimates.get(target.name), time) for target in self._targets)
        return {tracked.target.name: tracked for tracked in objects}

    @property
    def _trackers(self) -> list[ObjectTracker]:
        return [self._colour, self._general] if self._general else [self._colour]

    def _classify(self, target: Target, estimate: TrackEstimate | None, time: float) -> TrackedObject:
        """Decide from a target's estimate whether it is seen, hidden or lost, and whether it is at rest."""
        name = target.name
        if estimate is None:
            reason = self._start_failures.get(name)
            return TrackedObject(target, "hidden" if reason is None else "lost", reason=reason)
        box, confidence, silhouette = estimate
        if box:
            self._last_seen[name] = time
        if confidence >= MIN_IDENTITY_CONFIDENCE:
            self._last_identified[name] = time
        elif time - self._last_identified[name] > GRACE_SECONDS:
            reason = "it cannot be told from one that looks like it"
            return TrackedObject(target, "lost", confidence, box, reason=reason)
        if not box:
            is_hidden = time - self._last_seen[name] > GRACE_SECONDS
            return TrackedObject(target, "hidden" if is_hidden else "seen", confidence)
        (path := self._paths[name]).append((time, box))
        while len(path) > 1 and path[1][0] <= time - REST_SECONDS + 1e-3:
            path.popleft()
        at_rest = all(dist(box.centre, old.centre) < REST_SHARE * box.width for _, old in path)
        reason = "what carried it is still round it" if silhouette and silhouette.held else None
        return TrackedObject(target, "seen", confidence, box, at_rest, reason, silhouette)

    def _starting_boxes(self, image: TrackingImage, labels: Sequence[Label]) -> Iterator[tuple[str, Rect]]:
        """Yield the name and first box of each unstarted target that can be found in this frame.

        Targets that are described alike start together, and take their boxes from the left.
        """
        alike: defaultdict[object, list[Target]] = defaultdict(list)
        for target in self._unstarted:
            if target.box:
                yield target.name, Rect(*target.box)
            else:
                alike[target.colour or (target.kind or target.name,)].append(target)
        for targets in alike.values():
            colour, kind = targets[0].colour, targets[0].kind or targets[0].name
            if colour:
                boxes = [box.scaled(1 / image.scale) for box in image.find_colour(colour)]
            else:
                boxes = _detection_boxes(kind, labels)
            if len(boxes) >= len(targets):
                from_left = sorted(boxes[: len(targets)])
                yield from zip((target.name for target in targets), from_left, strict=True)

    def start(self, image: TrackingImage, time: float, given: Mapping[str, Rect]) -> None:
        """Start to track targets from their boxes in this or an earlier frame, and note why any cannot.

        The colour tracker gets those that were found by a colour, and look-alikes. The general tracker gets
        the rest, and any that colour cannot follow.
        """
        found_by_colour = {target.name for target in self._unstarted if target.colour and not target.box}
        self._unstarted = [target for target in self._unstarted if target.name not in given]
        picture, boxes = image.box.scaled(1 / image.scale), {}
        for name, box in given.items():
            if problem := _box_problem(box, picture, MIN_BOX_PIXELS / image.scale):
                self._start_failures[name] = problem
            else:
                boxes[name] = box.intersection(picture)
        by_colour = found_by_colour | lookalikes_among(image, boxes)
        model = self._load_model() if boxes.keys() - by_colour else None
        for_colour = {name: box for name, box in boxes.items() if name in by_colour or not model}
        failures = self._colour.start(image, for_colour)
        rest = {name: box for name, box in boxes.items() if name in failures or name not in for_colour}
        if rest and (model := self._load_model()):
            if not self._general:
                self._general = GeneralTracker(model, image, time)
            failures = self._general.start(image, rest)
        elif rest:
            failures = {
                name: f"{why}, and there is no model to track it with" for name, why in failures.items()
            }
        self._start_failures |= failures


def _box_problem(box: Rect, picture: Rect, least: float) -> str | None:
    """Return why a box gives too little to track, if it does."""
    inside = box.intersection(picture)
    if not inside.area:
        return f"its box is outside the picture, which is {picture.width:.0f} by {picture.height:.0f} pixels"
    if min(inside.width, inside.height) < least:
        return f"its box has too little in the picture, where each side needs {least:.0f} pixels"
    return None


def _detection_boxes(kind: str, labels: Sequence[Label]) -> list[Rect]:
    """Return the boxes of the detections whose text names a kind, the best score first.

    A detector that gives no score is taken at its word.
    """
    words = set(kind.lower().split())
    named = [label for label in labels if words <= set(label.text.lower().split())]
    scored = [(1.0 if label.score is None else label.score, label.box) for label in named]
    scored.sort(key=lambda pair: -pair[0])
    return [Rect(*box) for score, box in scored if box and score >= MIN_DETECTION_SCORE]
