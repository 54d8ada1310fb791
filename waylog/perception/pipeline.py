"""Runs the models on frames. Whatever goes wrong, each frame gives a `labels` event."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from waylog.errors import WaylogError
from waylog.models.vision import ModelChoice, VisionModels
from waylog.models.vision_types import ModelDetection
from waylog.perception.appearance import CropEmbedder
from waylog.perception.decoded_frame import DecodedFrame
from waylog.perception.pictures import Picture
from waylog.schemas.events import Event, Label, LabelsSeen, Observation, SceneCaptioned
from waylog.schemas.fields import MAX_CAPTION_LENGTH, MAX_LABEL_LENGTH, MAX_LABELS, to_note
from waylog.schemas.frames import Detection, FrameCaptured
from waylog.schemas.identity import short_hash

T = TypeVar("T")
TrackFrame = Callable[[FrameCaptured, Sequence[Label]], list[Event]]

logger = logging.getLogger(__name__)


def perceive(
    scoped_frames: Sequence[tuple[str, FrameCaptured]], models: VisionModels, embed_crops: CropEmbedder
) -> list[list[Observation]]:
    """Run the models on a batch of frames, each with its scope, and return each frame's observations."""
    frames = [frame for _, frame in scoped_frames]
    decoded = [_result_or_error(partial(DecodedFrame, frame)) for frame in frames]
    choices = [
        models.choose(
            frame.detector,
            frame.captioner,
            frame.vocabulary,
            frame.image_embedder,
            has_detections=frame.detections is not None,
        )
        for frame in frames
    ]
    detectors, captioners = [choice.detector for choice in choices], [choice.captioner for choice in choices]
    detections = _run_by_model(decoded, detectors, lambda name: models.detector(name).detect)
    captions = _run_by_model(decoded, captioners, lambda name: models.captioner(name).caption)
    observations = list(map(_observations, frames, decoded, choices, detections, captions))
    for (scope, _), frame, choice, events in zip(scoped_frames, decoded, choices, observations, strict=True):
        if isinstance(frame, Exception) or not isinstance(labels := events[0], LabelsSeen) or labels.failure:
            continue
        if choice.image_embedder and (model := models.image_embedder(choice.image_embedder)):
            embedded = _result_or_error(partial(embed_crops, scope, frame, labels, model))
            if isinstance(embedded, Exception):
                logger.warning(
                    "The frame of %s at %s gets no appearance: %s", labels.source, labels.time, embedded
                )
            else:
                events[0] = embedded
    return observations


def track_frame(frame: FrameCaptured, observations: Sequence[Observation], track: TrackFrame) -> list[Event]:
    """Return a watched frame's events: the models' observations, if any were due, then the tracker's."""
    observations = observations or [LabelsSeen((), **_event_fields(frame, "labels", None))]
    labels = observations[0].labels if isinstance(observations[0], LabelsSeen) else ()
    tracked = _result_or_error(partial(track, frame, labels))
    events = [_failure_event(frame, tracked)] if isinstance(tracked, Exception) else tracked
    return list({event.id: event for event in (*observations, *events)}.values())


def _observations(
    frame: FrameCaptured,
    decoded: DecodedFrame | Exception,
    choice: ModelChoice,
    detections: list[ModelDetection] | Exception | None,
    caption: str | Exception | None,
) -> list[Observation]:
    """Return one frame's labels and caption as events, with a failure event for each distinct error."""
    labels: LabelsSeen | Exception
    if isinstance(decoded, Exception):
        labels = decoded
    elif isinstance(detections, Exception):
        labels = detections
    else:
        labels = _result_or_error(partial(_labels_event, decoded, choice.detector, detections))
    events: list[Observation] = [_failure_event(frame, labels) if isinstance(labels, Exception) else labels]
    if isinstance(caption, Exception):
        events.append(_failure_event(frame, caption))
    elif caption and (text := _clean_text(caption, MAX_CAPTION_LENGTH)):
        events.append(SceneCaptioned(text, **_event_fields(frame, "caption", choice.captioner)))
    return list({event.id: event for event in events}.values())


def _run_by_model(
    frames: Sequence[DecodedFrame | Exception],
    names: Sequence[str | None],
    load: Callable[[str], Callable[[list[Picture]], list[T]]],
) -> list[T | Exception | None]:
    """Run each named model on its frames as one batch, and return every frame's result or error.

    `names` gives each frame's model. A frame that has none, or that was not decoded, gets None.
    """
    results: list[T | Exception | None] = [None] * len(frames)
    pictures = {n: frame.picture for n, frame in enumerate(frames) if isinstance(frame, DecodedFrame)}
    for name in filter(None, dict.fromkeys(names)):
        if indices := [n for n in pictures if names[n] == name]:
            model, batch = _result_or_error(partial(load, name)), [pictures[n] for n in indices]
            outcomes = [model] * len(batch) if isinstance(model, Exception) else _run_batch(model, batch)
            for index, outcome in zip(indices, outcomes, strict=True):
                results[index] = outcome
    return results


def _run_batch(model: Callable[[list[Picture]], list[T]], batch: list[Picture]) -> Iterator[T | Exception]:
    """Yield a model's result or error for each picture.

    A batch that fails is tried again a frame at a time, which also gets round a GPU that is full.
    """
    if not isinstance(together := _result_or_error(partial(model, batch)), Exception):
        yield from together
        return
    for picture in batch:
        alone = _result_or_error(partial(model, [picture]))
        yield alone if isinstance(alone, Exception) else alone[0]


def _result_or_error(work: Callable[[], T]) -> T | Exception:
    """Call `work`, and return its result or the exception that it raised."""
    try:
        return work()
    except Exception as error:  # It becomes the frame's reject, so that one frame cannot stop a camera.
        return error


def _labels_event(decoded: DecodedFrame, model: str | None, found: list[ModelDetection] | None) -> LabelsSeen:
    """Return a frame's `labels` event, from the model's detections or else the frame's own."""
    detections = decoded.frame.detections
    if found is not None:
        detections = [
            Detection(text, detection.score, detection.box)
            for detection in found[:MAX_LABELS]
            if (text := _clean_text(detection.text, MAX_LABEL_LENGTH))
        ]
    # Where nothing looked for objects, empty space proves nothing.
    view = None if detections is None else decoded.view()
    labels = tuple(map(decoded.label, detections or ()))
    return LabelsSeen(labels, view, **_event_fields(decoded.frame, "labels", model))


def _failure_event(frame: FrameCaptured, error: Exception) -> LabelsSeen:
    """Log why a frame failed, and return an empty `labels` event that carries the cause."""
    cause = str(error) if isinstance(error, ValueError | WaylogError) else f"{type(error).__name__}: {error}"
    logger.warning("The frame of %s at %s is rejected: %s", frame.camera, frame.time, cause)
    return LabelsSeen((), failure=to_note(cause), **_event_fields(frame, f"failure: {cause}", None))


def _event_fields(frame: FrameCaptured, kind: str, model: str | None) -> dict[str, Any]:
    """Return the fields that all of a frame's observations have, with an id that a rerun repeats."""
    return {
        "time": frame.time,
        "robot": frame.robot,
        "id": short_hash(frame.id, to_note(kind), model),
        "source": frame.camera,
        "model": model,
        "frame": frame.id,
        "camera_pose": frame.camera_pose,
    }


def _clean_text(text: str, max_length: int) -> str:
    """Return a model's text as valid UTF-8 on one line, cut to `max_length`."""
    return " ".join(text.encode(errors="replace").decode().split())[:max_length]
