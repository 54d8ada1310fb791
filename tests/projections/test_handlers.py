from typing import get_args, get_type_hints

from waylog.projections.fold import HANDLERS
from waylog.schemas.ledger import Entry


def test_every_type_of_event_in_the_ledger_has_its_row_in_the_table():
    assert set(HANDLERS) == set(get_args(get_type_hints(Entry)["event"]))
