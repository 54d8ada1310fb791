"""Objects as CSV."""

import csv
import io
from collections.abc import Iterable

from waylog.schemas.records import ObjectState
from waylog.schemas.times import to_iso

COLUMNS = "id label score x y z position_source yaw sightings first_seen last_seen status confirmed"
FORMULA_SIGNS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def to_csv(objects: Iterable[ObjectState]) -> bytes:
    """With a byte order mark, without which Excel misreads all but ASCII."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(COLUMNS.split())
    for o in objects:
        where = (*o.position, o.position_source, o.yaw)
        when = (o.sightings, to_iso(o.first_seen), to_iso(o.last_seen))
        writer.writerow((o.id, _escape_formula(o.label), o.score, *where, *when, o.status, o.confirmed))
    return text.getvalue().encode("utf-8-sig")


def _escape_formula(label: str) -> str:
    """A spreadsheet runs a cell that begins as a formula does, even in quotes."""
    return f"'{label}" if label.lstrip().startswith(FORMULA_SIGNS) else label
