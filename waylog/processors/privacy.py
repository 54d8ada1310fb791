"""The screen that frames pass before they are stored or sent: it blanks them, or perceives and drops them.

It runs in the process that takes a frame in, so what it removes reaches no log, spool or broker.
"""

import logging
import re
import time
from collections.abc import Callable, Sequence
from threading import Lock
from typing import NamedTuple, cast

from msgspec.structs import replace

from waylog.errors import UnavailableError, WaylogError
from waylog.models.kind_detector import DEFAULT_BLANK_DETECTOR, KindDetector, names_kind
from waylog.models.outages import OutageWaiter, WaitAbandoned
from waylog.models.vision import NO_MODEL, VisionModels
from waylog.processors.perceiver import BATCH_FRAMES, Perceiver
from waylog.schemas.events import Event, InputRefused, refusal
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.identity import short_hash, with_ids
from waylog.schemas.ledger import SourceEvent

ENCODED_BYTES = re.compile(r"[\w+/=\\-]{64,}|(?:\d{1,3}, ?){16,}")
"""What may be part of an image, in the excerpt of a record that could not be read."""

logger = logging.getLogger(__name__)


class Privacy(NamedTuple):
    """What may be kept of camera frames."""

    store_frames: bool = True
    blank: tuple[str, ...] = ()
    """The kinds of thing to paint over."""
    blank_detector: str = DEFAULT_BLANK_DETECTOR
    """The model that finds them, or `none` to rely on the detections that frames bring."""

    @property
    def is_on(self) -> bool:
        return bool(self.blank) or not self.store_frames


class FrameScreen:
    """A filter of events that applies a `Privacy` to frames. A frame that it fails on becomes a refusal.

    `models` gives those in force, and `perceiver` makes what runs them on frames that are not stored. It
    waits for an endpoint for at most `endpoint_wait` seconds.
    """

    def __init__(
        self,
        privacy: Privacy,
        models: Callable[[], VisionModels],
        perceiver: Callable[[VisionModels], Perceiver],
        endpoint_wait: float,
    ) -> None:
        self._privacy, self._models, self._make_perceiver = privacy, models, perceiver
        self._endpoint_wait, self._lock = endpoint_wait, Lock()
        self._detector: KindDetector | None = None
        self._perceiver: Perceiver | None = None
        self._perceiver_models: VisionModels | None = None

    @property
    def stores_frames(self) -> bool:
        return self._privacy.store_frames

    def load(self) -> None:
        """Load what frames will need. Raise if it cannot be loaded, or cannot name a kind to blank."""
        _, kinds, name = self._privacy
        with self._lock:
            if kinds and name.lower() != NO_MODEL and not self._detector:
                self._detector = self._models().kind_detector(name, kinds)
            if not self.stores_frames and (models := self._models()) is not self._perceiver_models:
                self._perceiver, self._perceiver_models = self._make_perceiver(models), models

    def __call__(self, scope: str, events: Sequence[SourceEvent]) -> list[SourceEvent]:
        """Return the events that may be stored in place of these, in order.

        Those that stand for one frame share its origin, so that they use its number.
        """
        if not any(isinstance(event, FrameCaptured) for event in events):
            return list(map(_without_images, events))
        self.load()
        with self._lock:
            passed = [
                self._blanked(event) if isinstance(event, FrameCaptured) else _without_images(event)
                for event in with_ids(events, keep=lambda event: not isinstance(event, FrameCaptured))
            ]
            if not self._perceiver:
                return passed
            frames = [event for event in passed if isinstance(event, FrameCaptured)]
            made = iter(self._perceive(self._perceiver, scope, frames))
        return [
            part for event in passed for part in (next(made) if isinstance(event, FrameCaptured) else [event])
        ]

    def blank(self, frame: FrameCaptured) -> SourceEvent:
        """Return a frame blanked, or a refusal, whether or not frames are stored."""
        self.load()
        with self._lock:
            return self._blanked(frame)

    def _blanked(self, frame: FrameCaptured) -> SourceEvent:
        """Return a frame with the chosen kinds painted over, or a refusal if that cannot be done."""
        if not self._privacy.blank:
            return frame
        from waylog.perception.blanking import blanked
        from waylog.perception.pictures import decode_colour

        try:
            picture = decode_colour(frame.image)
            if not self._detector:
                _check_own_detections(frame, self._privacy.blank)
            found = self._detector.find(picture) if self._detector else []
            own = [
                detection
                for detection in frame.detections or ()
                if any(names_kind(detection.text, kind) for kind in self._privacy.blank)
            ]
            boxes = [*(detection.box for detection in found), *(detection.box for detection in own)]
            if not all(boxes):
                raise ValueError("a thing to blank was detected without a box")
            return blanked(frame, picture, list(filter(None, boxes)))
        except Exception as error:  # Whatever it is, the frame must not pass as it came.
            return _refused(frame, "blanked", error)

    def _perceive(
        self, perceiver: Perceiver, scope: str, frames: Sequence[FrameCaptured]
    ) -> list[Sequence[SourceEvent]]:
        """Return the events that each frame gives. Raise if an endpoint stays down for too long."""
        down_since: list[float] = []

        def report(cause: str | None) -> None:
            down_since[:] = (down_since or [time.monotonic()]) if cause else []
            if cause and time.monotonic() - down_since[0] >= self._endpoint_wait:
                raise WaitAbandoned(cause)

        results: list[Sequence[Event] | Exception] = []
        try:
            with OutageWaiter(report).in_force():
                for start in range(0, len(frames), BATCH_FRAMES):
                    results += perceiver.perceive(
                        [(scope, frame) for frame in frames[start : start + BATCH_FRAMES]]
                    )
        except WaitAbandoned as outage:
            raise UnavailableError(
                f"Stopped waiting after {self._endpoint_wait:g} s (WAYLOG_ENDPOINT_WAIT). {outage} "
                "Frames are not stored, so these must be given again."
            ) from None
        return list(map(_in_place_of, frames, results))


def _check_own_detections(frame: FrameCaptured, kinds: Sequence[str]) -> None:
    """Raise `ValueError` unless a frame's own detections can tell where the kinds are, or that none is."""
    if frame.detections is None or frame.is_only_tracked:
        raise ValueError("it brings no detections, and the blank detector is `none`")
    has_numbers = any(detection.text.isdecimal() for detection in frame.detections)
    if has_numbers and not any(map(str.isdecimal, kinds)):
        raise ValueError("its classes are numbers; name them, or give the numbers as the kinds to blank")


def _in_place_of(frame: FrameCaptured, made: Sequence[Event] | Exception) -> Sequence[SourceEvent]:
    """Return what was made of a frame as the parts of its origin, or a refusal for an error."""
    if isinstance(made, Exception):
        return [_refused(frame, "perceived", made)]
    return [
        cast(
            SourceEvent,
            replace(event, origin=frame.origin and replace(frame.origin, part=part, parts=len(made))),
        )
        for part, event in enumerate(made)
    ]


def _refused(frame: FrameCaptured, step: str, error: Exception) -> InputRefused:
    """Log that a frame is left out, and return the refusal that takes its place in its source."""
    cause = str(error) if isinstance(error, ValueError | WaylogError) else f"{type(error).__name__}: {error}"
    refused = refusal(
        f"the frame of {frame.camera} at {frame.time} was not stored, as it could not be {step}: {cause}"
    )
    logger.warning("Rejected: %s", refused.reason)
    return replace(refused, id=short_hash(frame.key, refused.reason), origin=frame.origin)


def _without_images(event: SourceEvent) -> SourceEvent:
    """Return an event, without what may be part of an image if it is the refusal of a malformed record."""
    if not isinstance(event, InputRefused):
        return event
    return replace(
        event, reason=ENCODED_BYTES.sub("...", event.reason), excerpt=ENCODED_BYTES.sub("...", event.excerpt)
    )
