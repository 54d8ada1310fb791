"""Times and positions read and print the same under every version of Python."""

from datetime import timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from waylog.schemas.positions import format_position
from waylog.schemas.times import parse_iso, to_seconds

HALF_PAST_TWO = 1_772_375_400  # 2026-03-01, 14:30 UTC.
ZONES = st.integers(-1439, 1439).map(lambda minutes: timezone(timedelta(minutes=minutes)))


@pytest.mark.parametrize(
    ("text", "later"),
    [
        ("2026-03-01T14:30:00Z", 0),
        (" 2026-03-01t14:30z\n", 0),
        ("2026-03-01T14Z", -1800),
        ("20260301T143000Z", 0),
        ("2026-W09-7T14:30Z", 0),
        ("2026W097T1430Z", 0),
        ("2026-03-01 15:30:00 +0100", 0),
        ("2026-03-01T15:30+01", 0),
        ("2026-03-01T11:00:00-03:30", 0),
        ("2026-03-01T14:30:00.Z", 0),
        ("2026-03-01T14:30:00.5Z", 0.5),
        ("2026-03-01T14:30:00:500+0000", 0.5),
        ("2026-03-01T14:30:00,25+00:00", 0.25),
        ("2026-03-01T14:30:00.125000999Z", 0.125),
    ],
)
def test_each_form_of_iso_8601_is_read(text, later):
    assert to_seconds(text) == HALF_PAST_TWO + later


@pytest.mark.parametrize(
    "text",
    ["2026-02-30T14:30Z", "2026-0301T14:30Z", "2026-03-01T24:30Z", "2026-03-01T14:3Z", "2026-03-01T14+24"],
)
def test_what_only_looks_like_a_time_is_refused(text):
    with pytest.raises(ValueError, match="neither Unix seconds nor ISO 8601"):
        to_seconds(text)


@given(st.datetimes(timezones=st.none() | ZONES))
def test_what_python_writes_is_read_back(moment):
    assert parse_iso(moment.isoformat()).isoformat() == moment.isoformat()


def test_a_coordinate_that_rounds_to_zero_has_no_sign():
    assert format_position((-0.004, -0.0, -0.006, 2.675)) == "0.00, 0.00, -0.01, 2.67"
