"""The records of a JSON file, whether it holds one to a line or one array."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal, NamedTuple, TextIO

from waylog.errors import WaylogError
from waylog.schemas.fields import MAX_RECORD_BYTES

PEEKED_LINES = 10
ARRAY_START = re.compile(r"\s*\[\s*(?=\{|\]\s*$)")
ARRAY_END = re.compile(r"\]\s*")
SEPARATOR = re.compile(r"\s*(?:,\s*|(?=\]))")
OVERSIZED = f"the record is over the limit of {MAX_RECORD_BYTES:,} characters"


class Item(NamedTuple):
    line: int
    text: str
    value: Any = None
    problem: str | None = None


def open_text(path: Path, mode: Literal["rt", "wt"], encoding: str, errors: str = "strict") -> TextIO:
    if path.suffix.lower() == ".gz":
        return gzip.open(path, mode, encoding=encoding, errors=errors)
    return path.open(mode, encoding=encoding, errors=errors)


def read_items(path: Path) -> Iterator[Item]:
    with _reading(path) as file:
        pieces = iter(lambda: file.readline(MAX_RECORD_BYTES + 1), "")
        head = list(islice(pieces, PEEKED_LINES))  # Not by seeking back, which a pipe cannot do.
        if ARRAY_START.match("".join(head)):
            yield from _array("".join(chain(head, pieces)), path)
        else:
            yield from _lines(chain(head, pieces))


def read_whole(path: Path) -> str:
    """A file of one record."""
    with _reading(path) as file:
        if len(text := file.read(MAX_RECORD_BYTES + 1)) > MAX_RECORD_BYTES:
            raise WaylogError(f"Cannot read {path}: {OVERSIZED}.")
        return text


@contextmanager
def _reading(path: Path) -> Iterator[TextIO]:
    try:
        # A byte that is not UTF-8 is carried along, so that it costs only its own record.
        with open_text(path, "rt", encoding="utf-8-sig", errors="surrogateescape") as file:
            yield file
    except (OSError, EOFError, zlib.error) as error:
        raise WaylogError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error


def _lines(pieces: Iterator[str]) -> Iterator[Item]:
    """An overlong line comes in several pieces."""
    for number, text in enumerate(pieces, 1):
        if len(text) > MAX_RECORD_BYTES:
            rest = text
            while rest and not rest.endswith("\n"):
                rest = next(pieces, "")
            yield Item(number, text, problem=OVERSIZED)
        elif text := text.strip().removesuffix(","):
            try:
                yield Item(number, text, json.loads(text))
            except (ValueError, RecursionError) as error:
                yield Item(number, text, problem=_malformed(error))


def _array(text: str, path: Path) -> Iterator[Item]:
    """Past a fault in an array, nothing says where the next record starts. So the whole file is refused."""
    decoder, opening = json.JSONDecoder(), ARRAY_START.match(text)
    start, line, counted = opening.end() if opening else 0, 1, 0
    try:
        while not ARRAY_END.fullmatch(text, start):
            line, counted = line + text.count("\n", counted, start), start
            value, end = decoder.raw_decode(text, start)
            yield Item(line, text[start:end], value, OVERSIZED if end - start > MAX_RECORD_BYTES else None)
            if not (separator := SEPARATOR.match(text, end)):
                raise json.JSONDecodeError("Expecting ',' or ']'", text, end)
            start = separator.end()
    except (ValueError, RecursionError) as error:
        raise WaylogError(
            f"{path} starts as a JSON array, but line {getattr(error, 'lineno', line)} is "
            f"{_malformed(error)}. Was the file cut short? Nothing was ingested."
        ) from error


def _malformed(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"malformed JSON at column {error.colno} ({error.msg.removesuffix(' at').lower()})"
    return "malformed JSON (nested too deep, or with too long a number)"


def read_task(path: Path) -> dict[str, Any]:
    """The one object in a file, on one line or many."""
    text = read_whole(path)
    try:
        task = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise WaylogError(
            f"{path} must hold one JSON object, a `task` event, and nothing else: {error}"
        ) from None
    if not isinstance(task, dict):
        raise WaylogError(f"{path} must hold one JSON object, a `task` event.")
    return task
