"""The records of a JSON file, whether it holds one to a line or one array."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import msgspec

from waylog.connectors.files.errors import file_error
from waylog.errors import InvalidInputError
from waylog.schemas.fields import MAX_RECORD_BYTES

GZIP_MAGIC = b"\x1f\x8b"
READ_CHARACTERS = 1 << 16
MAX_TOKEN_LENGTH = 16
"""Longer than any word or escape of JSON."""
MAX_SKIPPED_LENGTH = 4 * MAX_RECORD_BYTES
"""A record of an array has no end but its own, so one that is too long must be parsed to be passed over."""
ARRAY_START = re.compile(r"\s*\[\s*(?=\{|\]\s*$)")
INDENTED_START = re.compile(r'\s*(?=\{ *\n[ \t]+")')
"""Objects of many lines each, one after another, as jq prints them."""
CONTENT = re.compile(r"[^\s,]")
OVERSIZED_MESSAGE = f"the record is over the limit of {MAX_RECORD_BYTES:,} characters"


class JsonRecord(NamedTuple):
    """One record of a JSON file: its line number, its text, and its parsed value or what is wrong with it."""

    line: int
    text: str
    value: Any = None
    problem: str | None = None


def read_json_records(path: Path) -> Iterator[JsonRecord]:
    """Yield the records of a file of JSON Lines, of one array, or of indented objects, gzipped or not."""
    with open_text(path) as file:
        head = file.read(READ_CHARACTERS)  # It is not read again by seeking back, which a pipe cannot do.
        if opening := ARRAY_START.match(head) or INDENTED_START.match(head):
            yield from _JsonValueStream(file, head, opening.end(), path).items(in_array="[" in opening[0])
        else:
            head += file.readline(MAX_RECORD_BYTES + 1)
            yield from _lines(chain(io.StringIO(head), iter(lambda: file.readline(MAX_RECORD_BYTES + 1), "")))


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open a file as UTF-8 text, unpacking it if it is gzipped. A failure to read it is a `WaylogError`."""
    try:
        # A byte that is not UTF-8 is carried along, so that it costs only its own record.
        with path.open("rb") as raw:
            plain = gzip.GzipFile(fileobj=raw) if raw.peek().startswith(GZIP_MAGIC) else raw
            with io.TextIOWrapper(plain, encoding="utf-8-sig", errors="surrogateescape") as file:
                yield file
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise file_error(error, f"Cannot read {path}: {reason}.") from error


def _lines(pieces: Iterator[str]) -> Iterator[JsonRecord]:
    """Yield a record for each line of JSON Lines that is not blank. An overlong line comes in pieces."""
    for number, text in enumerate(pieces, 1):
        if len(text) - text.endswith("\n") > MAX_RECORD_BYTES:
            rest = text
            while rest and not rest.endswith("\n"):
                rest = next(pieces, "")
            yield JsonRecord(number, text, problem=OVERSIZED_MESSAGE)
        elif text := text.strip().removeprefix("\N{BYTE ORDER MARK}").removesuffix(","):
            try:
                yield JsonRecord(number, text, _parse(text))
            except (ValueError, RecursionError) as error:
                yield JsonRecord(number, text, problem=_describe_json_error(error))


def _parse(text: str) -> Any:
    """Parse JSON with msgspec, or else with the slower `json`, which also takes NaN and names a column."""
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return json.loads(text)


class _JsonValueStream:
    """A streaming parser of JSON values that may span lines, with a window that grows to hold one."""

    def __init__(self, file: TextIO, head: str, start: int, path: Path) -> None:
        self._file, self._path, self._decoder = file, path, json.JSONDecoder()
        self._text, self._cursor, self._line = head, 0, 1
        self._move(start)

    def items(self, *, in_array: bool) -> Iterator[JsonRecord]:
        """Yield each value as a record.

        Past a syntax error, nothing says where the next record starts. So the whole file is refused.
        """
        try:
            while (upcoming := self._peek()) != ("]" if in_array else ""):
                yield self._next_record()
            self._move(self._cursor + len(upcoming))
            if self._peek():
                raise json.JSONDecodeError("More follows the array", self._text, self._cursor)
        except (ValueError, RecursionError) as error:
            line = self._line + self._text.count("\n", self._cursor, getattr(error, "pos", 0))
            problem = f"line {line} is {_describe_json_error(error)}. Was the file cut short?"
            raise self._refusal(problem) from error

    def _next_record(self) -> JsonRecord:
        """Parse the value at the cursor, reading more of the file until it is whole."""
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._cursor)
            except json.JSONDecodeError as error:
                is_near_end = len(self._text) - error.pos < MAX_TOKEN_LENGTH
                may_continue = error.msg.startswith("Unterminated") or is_near_end
                if may_continue and len(self._text) - self._cursor > MAX_SKIPPED_LENGTH:
                    raise self._refusal(f"at line {self._line}, {OVERSIZED_MESSAGE}.") from None
                if not (may_continue and self._read_more()):
                    raise
                continue
            # A number may go on past the window.
            if len(self._text) - end >= MAX_TOKEN_LENGTH or not self._read_more():
                text, line = self._text[self._cursor : end], self._line
                self._move(end)
                problem = OVERSIZED_MESSAGE if len(text) > MAX_RECORD_BYTES else None
                return JsonRecord(line, text, value, problem)

    def _refusal(self, problem: str) -> InvalidInputError:
        """Return the error that refuses the whole file."""
        return InvalidInputError(f"Nothing was ingested of {self._path}: {problem}")

    def _peek(self) -> str:
        """Skip white space and commas, and return the next character, or "" at the end of the file."""
        while not (found := CONTENT.search(self._text, self._cursor)):
            self._move(len(self._text))
            if not self._read_more():
                return ""
        self._move(found.start())
        return found[0]

    def _move(self, to: int) -> None:
        """Move the cursor to this index of the window, keeping count of lines."""
        self._line, self._cursor = self._line + self._text.count("\n", self._cursor, to), to

    def _read_more(self) -> bool:
        """Read more of the file into the window, and return whether there was any more."""
        if more := self._file.read(max(READ_CHARACTERS, len(self._text) - self._cursor)):
            # The start of the line is kept, if it is near, for the column in a message.
            start = max(self._text.rfind("\n", 0, self._cursor), self._cursor - 200, 0)
            self._text, self._cursor = self._text[start:] + more, self._cursor - start
        return bool(more)


def _describe_json_error(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"malformed JSON at column {error.colno} ({error.msg.removesuffix(' at').lower()})"
    return "malformed JSON (nested too deep, or with too long a number)"


def read_task(path: Path) -> dict[str, Any]:
    """Return the one JSON object in a task file, which may span lines."""
    with open_text(path) as file:
        if len(text := file.read(MAX_RECORD_BYTES + 1)) > MAX_RECORD_BYTES:
            raise InvalidInputError(f"Cannot read {path}: {OVERSIZED_MESSAGE}.")
    expected = f"{path} must hold one JSON object, a `task` event"
    try:
        task = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"{expected}, and nothing else: {error}") from None
    if not isinstance(task, dict):
        raise InvalidInputError(f"{expected}.")
    return task
