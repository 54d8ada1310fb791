"""Objects as CSV."""

import csv
import io

from waylog.connectors.exports.saved_map import SavedMap, without_nul
from waylog.queries.visibility import is_ignored
from waylog.schemas.times import to_iso

COLUMNS = "id label score x y z position_source yaw sightings first_seen last_seen status confirmed"
MARK_COLUMNS = "confidence ignored"
FORMULA_SIGNS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def to_csv(saved: SavedMap) -> bytes:
    """Return the objects as CSV, with a byte order mark, without which Excel misreads all but ASCII.

    If the doubtful and the ignored objects were asked for, two more columns show which they are.
    """
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(COLUMNS.split() + (MARK_COLUMNS.split() if saved.has_hidden else []))
    for state in saved.objects:
        label = _escape_formula(without_nul(state.label))
        where = (*state.position, state.position_source, state.yaw)
        when = (state.sightings, to_iso(state.first_seen), to_iso(state.last_seen))
        marks = (state.confidence, is_ignored(state)) if saved.has_hidden else ()
        writer.writerow((state.id, label, state.score, *where, *when, state.status, state.confirmed, *marks))
    return text.getvalue().encode("utf-8-sig")


def _escape_formula(label: str) -> str:
    """Return the label with an apostrophe before it if a spreadsheet would run it as a formula.

    A spreadsheet runs a cell that begins as a formula does, even in quotes.
    """
    return f"'{label}" if label.lstrip().startswith(FORMULA_SIGNS) else label
