"""Times as people give them: Unix seconds, or ISO 8601 with a zone."""

from datetime import UTC, datetime

from waylog.schemas.fields import MAX_TIME

TimeArgument = float | str | datetime
UNIT_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}


def to_seconds(time: TimeArgument) -> float:
    """Raises `ValueError` for what is no time, and for what could mean more than one."""
    try:
        seconds = _timestamp(time) if isinstance(time, datetime) else float(time)
    except OverflowError:
        seconds = float("inf")
    except TypeError:
        raise ValueError(f"{time!r} is not a time") from None
    except ValueError:
        if not isinstance(time, str):
            raise
        seconds = _timestamp(_parse(time))
    if seconds != seconds:
        raise ValueError("the time is NaN")
    if abs(seconds) >= MAX_TIME:
        raise ValueError(f"the time {time} is too large for Unix seconds; is it in milliseconds or finer?")
    return seconds


def seconds_apart(a: float, b: float) -> float:
    """To the microsecond, or 3.3 and 8.3 would be more than 5 s apart."""
    return round(abs(a - b), 6)


def to_iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def format_duration(seconds: float) -> str:
    """In the largest unit of which there are two."""
    unit = next((unit for unit in ("day", "hour", "minute") if seconds >= 2 * UNIT_SECONDS[unit]), "second")
    amount = round(seconds / UNIT_SECONDS[unit])
    return f"{amount} {unit}{'s' * (amount != 1)}"


def _parse(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise ValueError(
            f"the time {text!r} is neither Unix seconds nor ISO 8601 such as 2026-03-01T14:30:00Z"
        ) from None


def _timestamp(moment: datetime) -> float:
    if moment.tzinfo is None:
        raise ValueError(f"the time {moment.isoformat()} has no zone; add Z or an offset such as +01:00")
    return moment.timestamp()
