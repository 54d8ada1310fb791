"""Pictures in and out: the photo that a search starts from, a record's frame, and an object's best crop."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from waylog.api import arguments
from waylog.api.arguments import PathArgument
from waylog.api.handle import ScopeHandle
from waylog.connectors.files.errors import file_error
from waylog.errors import InvalidInputError, NotFoundError
from waylog.projections.views import MapView, ObjectNode, StoredSighting, counted
from waylog.queries.object_ids import full_id
from waylog.queries.sighting_ranges import embedded_sightings, sightings_until
from waylog.replay.audit import AuditTrail, audit, stored_frame
from waylog.schemas.fields import Ref
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.records import ObjectState
from waylog.topics.catalogue import Topic
from waylog.topics.log import ReadableLog

if TYPE_CHECKING:
    from waylog.perception.pictures import Picture

MAX_PHOTO_BYTES = 64 * 1024 * 1024
RECENT_SIGHTINGS = 200
"""How many of an object's newest sightings are considered for its picture, beside its embedded ones."""
GONE = "has expired, was purged, was never stored, or is on another log."


def read_photo(image: PathArgument | bytes) -> "Picture":
    """Decode a photo from a file or its bytes, upright."""
    from waylog.perception.pictures import decode_photo

    if not isinstance(image, bytes):
        try:
            with Path(image).expanduser().open("rb") as file:
                image = file.read(MAX_PHOTO_BYTES + 1)
        except OSError as error:
            raise file_error(error, f"Cannot read {image!s}: {error.strerror}.") from None
    with _explained("The picture cannot be used"):
        if len(image) > MAX_PHOTO_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_PHOTO_BYTES >> 20} MiB")
        return decode_photo(image)


def frame_with_box(handle: ScopeHandle, trail: AuditTrail) -> bytes:
    """Return the frame at the end of an audit trail as a JPEG, with the sighting's box drawn."""
    from waylog.perception.pictures import draw_box

    if (frame := _frame_of(handle, trail)) is None:
        raise NotFoundError(f"Its frame {GONE}" if trail.frame else "That record was not made of a frame.")
    with _explained("Its frame cannot be shown"):
        return draw_box(frame.image, (trail.chain[0].value.get("sighting") or {}).get("box"))


def audit_object(handle: ScopeHandle, id: str) -> AuditTrail:
    """Trace the sighting that shows an object best, of those whose frames are stored if there are any."""
    state, _, trail = _best_sighting(handle, id)
    return replace(trail, after=msgspec.to_builtins(state))


def best_crop(handle: ScopeHandle, id: str, until: float = math.inf, side: int | None = None) -> bytes:
    """Return the best stored picture of an object up to a time, as a JPEG of at most `side` pixels a side."""
    from waylog.perception.crops import crop
    from waylog.perception.pictures import decode_colour, encode_jpeg

    _, stored, trail = _best_sighting(handle, id, until)
    if not (stored.sighting.box and trail.frame):
        raise NotFoundError("There is no picture of that object, as it never had a box in a frame.")
    if (frame := _frame_of(handle, trail)) is None:
        raise NotFoundError(f"Each frame of that object {GONE}")
    with _explained("Its picture cannot be shown"):
        picture = crop(decode_colour(frame.image), stored.sighting.box)
        if side:
            picture.thumbnail((side, side))
        return encode_jpeg(picture)


def for_file(jpeg: bytes, path: Path) -> tuple[bytes, str]:
    """Return a JPEG in the format that a file's ending names, and the name of that format."""
    from waylog.perception.pictures import convert_jpeg

    with _explained(f"Cannot save {path}"):
        return convert_jpeg(jpeg, path.suffix)


def _best_sighting(
    handle: ScopeHandle, id: str, until: float = math.inf
) -> tuple[ObjectState, StoredSighting, AuditTrail]:
    """Return an object, its best sighting and that one's trail.

    A sighting whose frame is stored wins. Next is one whose frame is gone, since its trail says why.
    """
    with handle.view() as view:
        node = view.map.resolve_merges(view.map.named(full_id(view.map, arguments.id(id))).number)
        considered = _candidates(view.map, node, until)
    if not considered:
        raise NotFoundError("That object had not been seen by then.")
    ranked, log = sorted(considered, key=_merit)[::-1], handle.visible_log()
    trace = partial(audit, log, handle.scope, Topic.LEDGER)
    best = ranked[0], trace(ranked[0].offset)
    if best[1].frame != "stored" and _may_have_frames(log, handle.scope):
        for stored in (stored for stored in ranked[1:] if stored.sighting.box):
            if (trail := trace(stored.offset)).frame == "stored":
                return node.state, stored, trail
            if trail.frame and not best[1].frame:
                best = stored, trail
    return node.state, *best


def _may_have_frames(log: ReadableLog, scope: str) -> bool:
    """Return whether a frame was ever written where the scope's would be."""
    return any(log.end(Topic.FRAMES, partition) for partition in log.partitions_with(Topic.FRAMES, scope))


def _candidates(graph: MapView, node: ObjectNode, until: float) -> list[StoredSighting]:
    """Return an object's newest sightings up to a time, and those of the crops that it kept by then."""
    then = node if node.state.last_seen <= until or not node.crops else graph.node_at(node, until)
    embedded = embedded_sightings(graph, then) if then else ()
    recent = islice(sightings_until(graph, node, until), RECENT_SIGHTINGS)
    by_number = {stored.number: stored for stored in chain(embedded, recent)}
    return list(counted(by_number[number] for number in sorted(by_number)))


def _merit(stored: StoredSighting) -> tuple[float, float]:
    """Return the key that ranks sightings as pictures: by the quality of a crop, and then by size."""
    left, top, right, bottom = stored.sighting.box or (0, 0, 0, 0)
    score = stored.sighting.score or 1.0
    return score * stored.crop.footprint.quality if stored.crop else 0.0, score * (right - left) * (
        bottom - top
    )


def _frame_of(handle: ScopeHandle, trail: AuditTrail) -> FrameCaptured | None:
    """Return the frame in an audit trail, or None if it has none that is stored."""
    refs = (
        Ref(link.topic, link.partition, link.offset) for link in trail.chain if link.topic == Topic.FRAMES
    )
    return stored_frame(handle.visible_log(), next(refs, None))


@contextmanager
def _explained(problem: str) -> Iterator[None]:
    """Turn the `ValueError` of an unfit image into an error for the user."""
    try:
        yield
    except ValueError as error:
        raise InvalidInputError(f"{problem}: {error}.") from None
