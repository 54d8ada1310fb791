"""Follows the targets of one watch from frame to frame, each as seen, hidden or lost."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from math import dist
from typing import NamedTuple

from waylog.perception.tracking.boxes import Rect
from waylog.perception.tracking.colours import MIN_TOLERANCE, BackgroundModel, Colour, TrackingImage
from waylog.perception.tracking.lookalikes import LookalikeGroup, TrackEstimate
from waylog.schemas.events import Label
from waylog.schemas.watches import Target, TrackState

MIN_IDENTITY_CONFIDENCE = 0.9
GRACE_SECONDS = 0.5
"""How long a target may be out of sight, or of uncertain identity, before that is reported."""
REST_SECONDS, REST_SHARE = 0.1, 0.12
"""A target is at rest if, for this long, it has stayed within this share of its width."""
MIN_DETECTION_SCORE = 0.5


class TrackedObject(NamedTuple):
    """The state of one target in one frame: seen, hidden or lost, and where it is."""

    target: Target
    state: TrackState
    confidence: float = 0.0
    seen_at: Rect | None = None
    """Where it, or else one that looks like it, is in this frame."""
    at_rest: bool = False
    reason: str | None = None

    @property
    def box(self) -> Rect | None:
        """The target's box, or None if it is out of sight or might be a look-alike."""
        return self.seen_at if self.confidence >= MIN_IDENTITY_CONFIDENCE else None


class Tracker:
    """A colour-based tracker of a watch's targets, which keeps their identities from frame to frame."""

    def __init__(self, targets: Sequence[Target]) -> None:
        self._targets, self._unstarted = targets, list(targets)
        self._groups: list[LookalikeGroup] = []
        self._background = BackgroundModel()
        self._start_failures: dict[str, str] = {}
        self._last_seen: dict[str, float] = {}
        self._last_identified: dict[str, float] = {}
        self._paths: defaultdict[str, deque[tuple[float, Rect]]] = defaultdict(deque)
        self._time: float | None = None

    def follow(self, image: TrackingImage, time: float, labels: Sequence[Label]) -> dict[str, TrackedObject]:
        """Advance to the next frame, and return the state of each target by name.

        `labels` are the frame's detections, from which a target that has no box or colour starts.
        """
        seconds = 0.0 if self._time is None else time - self._time
        foreground = self._background.foreground(image, seconds)
        for group in self._groups:
            group.follow(image, foreground, seconds)
        self._time = time
        self._start(image, dict(self._starting_boxes(image, labels)))
        estimates: dict[str, TrackEstimate] = {}
        for group in self._groups:
            estimates |= group.estimates(image.scale)
        objects = (self._classify(target, estimates.get(target.name), time) for target in self._targets)
        return {tracked.target.name: tracked for tracked in objects}

    def _classify(self, target: Target, estimate: TrackEstimate | None, time: float) -> TrackedObject:
        """Decide from a target's estimate whether it is seen, hidden or lost, and whether it is at rest."""
        name = target.name
        if estimate is None:
            reason = self._start_failures.get(name)
            return TrackedObject(target, "hidden" if reason is None else "lost", reason=reason)
        box, confidence = estimate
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
        return TrackedObject(target, "seen", confidence, box, at_rest)

    def _starting_boxes(self, image: TrackingImage, labels: Sequence[Label]) -> Iterator[tuple[str, Rect]]:
        """Yield the name and first box of each unstarted target that can be found in this frame.

        Targets that are described alike start together, and take their boxes from the left.
        """
        alike: defaultdict[object, list[Target]] = defaultdict(list)
        for target in self._unstarted:
            if target.box:
                yield target.name, Rect(*target.box).scaled(image.scale)
            else:
                alike[target.colour or (target.kind or target.name,)].append(target)
        for targets in alike.values():
            colour, kind = targets[0].colour, targets[0].kind or targets[0].name
            boxes = image.find_colour(colour) if colour else _detection_boxes(kind, labels, image.scale)
            if len(boxes) >= len(targets):
                from_left = sorted(boxes[: len(targets)])
                yield from zip((target.name for target in targets), from_left, strict=True)

    def _start(self, image: TrackingImage, boxes: Mapping[str, Rect]) -> None:
        """Start to track targets from their boxes, grouped by colour, and note why any cannot start."""
        self._unstarted = [target for target in self._unstarted if target.name not in boxes]
        groups: list[tuple[Colour, dict[str, Rect]]] = []
        for name, given in boxes.items():
            if min((box := given.intersection(image.box)).width, box.height) < 4:
                self._start_failures[name] = "its box is outside the picture, or too small"
                continue
            colour = image.colour_in(box)
            same = (group for first, group in groups if dist(colour, first) < 2 * MIN_TOLERANCE)
            if group := next(same, None):
                group[name] = box
            else:
                groups.append((colour, {name: box}))
        for _, group in groups:
            try:
                self._groups.append(LookalikeGroup(image, group))
            except ValueError as error:
                self._start_failures |= dict.fromkeys(group, str(error))


def _detection_boxes(kind: str, labels: Sequence[Label], scale: float) -> list[Rect]:
    """Return the scaled boxes of the detections whose text names a kind, the best score first.

    A detector that gives no score is taken at its word.
    """
    words = set(kind.lower().split())
    named = [label for label in labels if words <= set(label.text.lower().split())]
    scored = [(1.0 if label.score is None else label.score, label.box) for label in named]
    scored.sort(key=lambda pair: -pair[0])
    return [Rect(*box).scaled(scale) for score, box in scored if box and score >= MIN_DETECTION_SCORE]
