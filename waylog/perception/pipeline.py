"""What is made of each frame. Whatever goes wrong, that includes one `labels` event."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from waylog.errors import WaylogError
from waylog.models.vision import VisionModels
from waylog.models.vision_types import ModelDetection
from waylog.perception.decoded_frame import DecodedFrame
from waylog.perception.pictures import Picture
from waylog.schemas.events import Event, Label, LabelsSeen, Observation, SceneCaptioned
from waylog.schemas.fields import MAX_CAPTION_LENGTH, MAX_LABEL_LENGTH, MAX_LABELS, to_note
from waylog.schemas.frames import Detection, FrameCaptured
from waylog.schemas.identity import short_hash

T = TypeVar("T")
TrackFrame = Callable[[FrameCaptured, Sequence[Label]], list[Event]]

logger = logging.getLogger(__name__)


def perceive(frames: Sequence[FrameCaptured], models: VisionModels) -> list[list[Observation]]:
    """The observations of each frame."""
    sights = [_result_or_error(partial(DecodedFrame, frame)) for frame in frames]
    chosen = [
        models.choose(frame.detector, frame.captioner, has_detections=frame.detections is not None)
        for frame in frames
    ]
    detected = _in_batches(
        sights, [each.detector for each in chosen], lambda name: models.detector(name).detect
    )
    captions = _in_batches(
        sights, [each.captioner for each in chosen], lambda name: models.captioner(name).caption
    )
    observations = []
    for frame, sight, choice, found, caption in zip(frames, sights, chosen, detected, captions, strict=True):
        made: list[Observation | Exception] = [
            sight
            if isinstance(sight, Exception)
            else found
            if isinstance(found, Exception)
            else _result_or_error(partial(_labels_event, sight, choice.detector, found))
        ]
        if isinstance(caption, Exception):
            made.append(caption)
        elif caption and (text := _clean_text(caption, MAX_CAPTION_LENGTH)):
            made.append(SceneCaptioned(text, **_event_fields(frame, "caption", choice.captioner)))
        outcomes = (_failure_event(frame, each) if isinstance(each, Exception) else each for each in made)
        observations.append(list({each.id: each for each in outcomes}.values()))
    return observations


def track_frame(frame: FrameCaptured, seen: Sequence[Observation], see: TrackFrame) -> list[Event]:
    """A watched frame's events: what the models saw, if they were due, and then what was tracked."""
    seen = seen or [LabelsSeen((), **_event_fields(frame, "labels", None))]
    labels = seen[0].labels if isinstance(seen[0], LabelsSeen) else ()
    tracked = _result_or_error(partial(see, frame, labels))
    events = [*seen, *([_failure_event(frame, tracked)] if isinstance(tracked, Exception) else tracked)]
    return list({each.id: each for each in events}.values())


def _in_batches(
    sights: Sequence[DecodedFrame | Exception],
    names: Sequence[str | None],
    load: Callable[[str], Callable[[list[Picture]], list[T]]],
) -> list[T | Exception | None]:
    """Each frame's result from the model that is named for it, if any is."""
    results: list[T | Exception | None] = [None] * len(sights)
    for name in filter(None, dict.fromkeys(names)):
        batch = {
            n: each.picture
            for n, each in enumerate(sights)
            if names[n] == name and isinstance(each, DecodedFrame)
        }
        if batch:
            model = _result_or_error(partial(load, name))
            outcomes = (
                [model] * len(batch) if isinstance(model, Exception) else _run(model, [*batch.values()])
            )
            for index, outcome in zip(batch, outcomes, strict=True):
                results[index] = outcome
    return results


def _run(model: Callable[[list[Picture]], list[T]], pictures: list[Picture]) -> Iterator[T | Exception]:
    """A batch that fails is tried again a frame at a time, which also gets round a GPU that is full."""
    if not isinstance(together := _result_or_error(partial(model, pictures)), Exception):
        yield from together
        return
    for picture in pictures:
        alone = _result_or_error(partial(model, [picture]))
        yield alone if isinstance(alone, Exception) else alone[0]


def _result_or_error(work: Callable[[], T]) -> T | Exception:
    try:
        return work()
    except Exception as error:  # It becomes the frame's reject, so that one frame cannot stop a camera.
        return error


def _labels_event(sight: DecodedFrame, model: str | None, found: list[ModelDetection] | None) -> LabelsSeen:
    detections = sight.frame.detections
    if found is not None:
        detections = [
            Detection(text, each.score, each.box)
            for each in found[:MAX_LABELS]
            if (text := _clean_text(each.text, MAX_LABEL_LENGTH))
        ]
    # Where nothing looked for objects, an empty place proves nothing.
    view = None if detections is None else sight.view()
    return LabelsSeen(
        tuple(map(sight.label, detections or ())), view, **_event_fields(sight.frame, "labels", model)
    )


def _failure_event(frame: FrameCaptured, error: Exception) -> LabelsSeen:
    cause = str(error) if isinstance(error, ValueError | WaylogError) else f"{type(error).__name__}: {error}"
    logger.warning("The frame of %s at %s is rejected: %s", frame.camera, frame.time, cause)
    return LabelsSeen((), failure=to_note(cause), **_event_fields(frame, f"failure: {cause}", None))


def _event_fields(frame: FrameCaptured, kind: str, model: str | None) -> dict[str, Any]:
    return {
        "time": frame.time,
        "robot": frame.robot,
        "id": short_hash(frame.id, to_note(kind), model),
        "source": frame.camera,
        "model": model,
        "frame": frame.id,
        "camera_pose": frame.camera_pose,
    }


def _clean_text(text: str, longest: int) -> str:
    return " ".join(text.encode(errors="replace").decode().split())[:longest]
