"""Scores search by picture: a thing's crop from one frame must find it among the other frames."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgspec

from waylog.api.memory import Memory
from waylog.connectors.files.formats import open_recording
from waylog.connectors.files.options import IngestOptions
from waylog.errors import NotFoundError
from waylog.evaluation.maps.scoring import pair_nearest_first
from waylog.evaluation.maps.searches import Outcome
from waylog.evaluation.maps.truth import Scene, Search, Thing
from waylog.evaluation.scratch import temporary_memory
from waylog.perception.crops import crop
from waylog.perception.decoded_frame import DecodedFrame
from waylog.perception.pictures import encode_jpeg
from waylog.queries.find import ObjectResults
from waylog.schemas.frames import FrameCaptured

PICTURED_THINGS = 10


class Photo(NamedTuple):
    """A thing's picture, with the time of the frame that it was cut from."""

    thing: Thing
    time: float
    image: bytes


class _Detection(NamedTuple):
    """A detection's box, with the position that depth gives it."""

    label: str
    position: Sequence[float]
    box: Sequence[float]


def search_by_picture(memory: Memory, scene: Scene) -> list[Outcome]:
    """Search for each of a room's photos in a copy of its memory that lacks all of the photos' frames.

    The copy is folded from the ledger, so nothing is embedded again. That errs against the search: a view
    that the budget skipped, because a held-out frame had shown it, is not made up for.
    """
    photos = choose_photos(scene)
    with TemporaryDirectory(prefix="waylog-") as folder, temporary_memory("scene") as others:
        memory.export(history := Path(folder, "history.jsonl"))
        _drop_observations(history, {photo.time for photo in photos})
        others.ingest(history)
        return [Outcome.of(Search(photo.thing.name, [photo.thing]), _find(others, photo)) for photo in photos]


def choose_photos(scene: Scene) -> list[Photo]:
    """Return a photo of each of the sure, single things that were detected in most frames.

    It is cut from the middle one of its two or more frames. Ties go by the inventory's order.
    """
    boxes: defaultdict[int, dict[int, Sequence[float]]] = defaultdict(dict)
    for number, frame in enumerate(_frames(scene)):
        detections = _detections(frame)
        for detection, index in pair_nearest_first(detections, scene.things).items():
            if scene.things[index].sure and not scene.things[index].group:
                boxes[index][number] = detections[detection].box
    ranked = sorted((index for index in sorted(boxes) if len(boxes[index]) > 1), key=lambda n: -len(boxes[n]))
    middles = {index: list(boxes[index])[len(boxes[index]) // 2] for index in ranked[:PICTURED_THINGS]}
    frames = {number: frame for number, frame in enumerate(_frames(scene)) if number in middles.values()}
    return [
        Photo(
            scene.things[index],
            frames[number].time,
            encode_jpeg(crop(DecodedFrame(frames[number]).picture, boxes[index][number])),
        )
        for index, number in middles.items()
    ]


def _frames(scene: Scene) -> Iterator[FrameCaptured]:
    with open_recording(scene.recording, IngestOptions(every=0)) as recording:
        yield from (event for event in recording.events if isinstance(event, FrameCaptured))


def _detections(frame: FrameCaptured) -> list[_Detection]:
    """Return the detections that depth can place. A frame that cannot be decoded has none."""
    try:
        labels = map(DecodedFrame(frame).label, frame.detections or ())
    except ValueError:
        return []
    return [_Detection(seen.text, seen.position, seen.box) for seen in labels if seen.position and seen.box]


def _drop_observations(history: Path, times: set[float]) -> None:
    """Take out of an export all that was seen at these times."""
    events = map(msgspec.json.decode, history.read_bytes().splitlines())
    kept = (event for event in events if event["type"] != "labels" or event["time"] not in times)
    history.write_bytes(msgspec.json.Encoder().encode_lines(kept))


def _find(memory: Memory, photo: Photo) -> ObjectResults:
    """Return what a photo finds, which is nothing if only the held-out frames had crops."""
    try:
        return memory.find(image=photo.image)
    except NotFoundError:
        return ObjectResults([], [])
