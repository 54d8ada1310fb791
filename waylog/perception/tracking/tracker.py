"""The things of one watch, from frame to frame: started, seen, hidden or lost."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from math import dist
from typing import NamedTuple

from waylog.perception.tracking.boxes import Rect
from waylog.perception.tracking.colours import TOLERANCES, BackgroundModel, TrackingImage
from waylog.perception.tracking.lookalikes import LookalikeGroup, TrackEstimate
from waylog.schemas.events import Label
from waylog.schemas.watches import Target, TrackState

MIN_IDENTITY_CONFIDENCE = 0.9
GRACE_SECONDS = 0.5
"""How long a thing may be out of sight, or in doubt, before that is reported."""
REST_SECONDS, REST_SHARE = 0.1, 0.12
MIN_DETECTION_SCORE = 0.5


class TrackedObject(NamedTuple):
    target: Target
    state: TrackState
    confidence: float = 0.0
    seen_at: Rect | None = None
    """Where it, or else one that looks like it, is in this frame."""
    at_rest: bool = False
    reason: str | None = None

    @property
    def box(self) -> Rect | None:
        return self.seen_at if self.confidence >= MIN_IDENTITY_CONFIDENCE else None


class Tracker:
    def __init__(self, targets: Sequence[Target]) -> None:
        self._targets, self._waiting = targets, list(targets)
        self._groups: list[LookalikeGroup] = []
        self._backdrop = BackgroundModel()
        self._failed: dict[str, str] = {}
        self._last_seen: dict[str, float] = {}
        self._last_sure: dict[str, float] = {}
        self._paths: defaultdict[str, deque[tuple[float, Rect]]] = defaultdict(deque)
        self._time: float | None = None

    def follow(self, canvas: TrackingImage, time: float, labels: Sequence[Label]) -> dict[str, TrackedObject]:
        seconds = 0.0 if self._time is None else time - self._time
        passing = self._backdrop.passing(canvas, seconds)
        for group in self._groups:
            group.follow(canvas, passing, seconds)
        self._time = time
        self._start(canvas, dict(self._starting_boxes(canvas, labels)))
        estimates = {name: e for group in self._groups for name, e in group.estimates(canvas.scale).items()}
        return {each.name: self._judge(each, estimates.get(each.name), time) for each in self._targets}

    def _judge(self, target: Target, estimate: TrackEstimate | None, time: float) -> TrackedObject:
        name = target.name
        if estimate is None:
            return TrackedObject(
                target, "lost" if name in self._failed else "hidden", reason=self._failed.get(name)
            )
        box, confidence = estimate
        if box:
            self._last_seen[name] = time
        if confidence >= MIN_IDENTITY_CONFIDENCE:
            self._last_sure[name] = time
        elif time - self._last_sure[name] > GRACE_SECONDS:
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

    def _starting_boxes(self, canvas: TrackingImage, labels: Sequence[Label]) -> Iterator[tuple[str, Rect]]:
        """Things that are described alike start together, and take their boxes from the left."""
        alike: defaultdict[object, list[Target]] = defaultdict(list)
        for target in self._waiting:
            if target.box:
                yield target.name, Rect(*target.box).scaled(canvas.scale)
            else:
                alike[target.colour or (target.kind or target.name,)].append(target)
        for targets in alike.values():
            colour, kind = targets[0].colour, targets[0].kind or targets[0].name
            found = (
                canvas.named(colour)
                if colour
                else [b.scaled(canvas.scale) for b in _detection_boxes(kind, labels)]
            )
            if len(found) >= len(targets):
                yield from zip((each.name for each in targets), sorted(found[: len(targets)]), strict=True)

    def _start(self, canvas: TrackingImage, boxes: Mapping[str, Rect]) -> None:
        self._waiting = [each for each in self._waiting if each.name not in boxes]
        groups: list[dict[str, Rect]] = []
        for name, given in boxes.items():
            if min((box := given.meet(canvas.box)).width, box.height) < 4:
                self._failed[name] = "its box is outside the picture, or too small"
                continue
            colour = canvas.colour_in(box)
            same = (
                g
                for g in groups
                if dist(colour, canvas.colour_in(next(iter(g.values())))) < 2 * TOLERANCES[0]
            )
            if group := next(same, None):
                group[name] = box
            else:
                groups.append({name: box})
        for group in groups:
            try:
                self._groups.append(LookalikeGroup(canvas, group))
            except ValueError as error:
                self._failed |= dict.fromkeys(group, str(error))


def _detection_boxes(kind: str, labels: Sequence[Label]) -> list[Rect]:
    """The best first. A detector that gives no score is taken at its word."""
    words = set(kind.lower().split())
    named = [each for each in labels if words <= set(each.text.lower().split())]
    scored = [(1.0 if each.score is None else each.score, Rect(*each.box)) for each in named if each.box]
    return [box for score, box in sorted(scored, key=lambda each: -each[0]) if score >= MIN_DETECTION_SCORE]
