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

from waylog.errors import WaylogError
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
    line: int
    text: str
    value: Any = None
    problem: str | None = None


def read_json_records(path: Path) -> Iterator[JsonRecord]:
    with _open_text(path) as file:
        head = file.read(READ_CHARACTERS)  # It is not read again by seeking back, which a pipe cannot do.
        if opening := ARRAY_START.match(head) or INDENTED_START.match(head):
            yield from _JsonValueStream(file, head, opening.end(), path).items(in_array="[" in opening[0])
        else:
            head += file.readline(MAX_RECORD_BYTES + 1)
            yield from _lines(chain(io.StringIO(head), iter(lambda: file.readline(MAX_RECORD_BYTES + 1), "")))


def read_single_record(path: Path) -> str:
    """A file of one record."""
    with _open_text(path) as file:
        if len(text := file.read(MAX_RECORD_BYTES + 1)) > MAX_RECORD_BYTES:
            raise WaylogError(f"Cannot read {path}: {OVERSIZED_MESSAGE}.")
        return text


@contextmanager
def _open_text(path: Path) -> Iterator[TextIO]:
    try:
        # A byte that is not UTF-8 is carried along, so that it costs only its own record.
        with path.open("rb") as raw:
            plain = gzip.GzipFile(fileobj=raw) if raw.peek().startswith(GZIP_MAGIC) else raw
            with io.TextIOWrapper(plain, encoding="utf-8-sig", errors="surrogateescape") as file:
                yield file
    except (OSError, EOFError, zlib.error) as error:
        raise WaylogError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error


def _lines(pieces: Iterator[str]) -> Iterator[JsonRecord]:
    """An overlong line comes in several pieces."""
    for number, text in enumerate(pieces, 1):
        if len(text) - text.endswith("\n") > MAX_RECORD_BYTES:
            rest = text
            while rest and not rest.endswith("\n"):
                rest = next(pieces, "")
            yield JsonRecord(number, text, problem=OVERSIZED_MESSAGE)
        elif text := text.strip().removeprefix("\N{BYTE ORDER MARK}").removesuffix(","):
            try:
                yield JsonRecord(number, text, json.loads(text))
            except (ValueError, RecursionError) as error:
                yield JsonRecord(number, text, problem=_describe_json_error(error))


class _JsonValueStream:
    """JSON values that line ends do not part, read through a window that grows to hold one."""

    def __init__(self, file: TextIO, head: str, start: int, path: Path) -> None:
        self._file, self._path, self._decoder = file, path, json.JSONDecoder()
        self._text, self._at, self._line = head, 0, 1
        self._move(start)

    def items(self, *, in_array: bool) -> Iterator[JsonRecord]:
        """Past a fault, nothing says where the next record starts. So the whole file is refused."""
        try:
            while (upcoming := self._peek()) != ("]" if in_array else ""):
                yield self._item()
            self._move(self._at + len(upcoming))
            if self._peek():
                raise json.JSONDecodeError("More follows the array", self._text, self._at)
        except (ValueError, RecursionError) as error:
            line = self._line + self._text.count("\n", self._at, getattr(error, "pos", 0))
            raise self._refusal(
                f"line {line} is {_describe_json_error(error)}. Was the file cut short?"
            ) from error

    def _item(self) -> JsonRecord:
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                may_go_on = (
                    error.msg.startswith("Unterminated") or len(self._text) - error.pos < MAX_TOKEN_LENGTH
                )
                if may_go_on and len(self._text) - self._at > MAX_SKIPPED_LENGTH:
                    raise self._refusal(f"at line {self._line}, {OVERSIZED_MESSAGE}.") from None
                if not (may_go_on and self._widen()):
                    raise
                continue
            if (
                len(self._text) - end >= MAX_TOKEN_LENGTH or not self._widen()
            ):  # A number may go on past the window.
                text, line = self._text[self._at : end], self._line
                self._move(end)
                return JsonRecord(
                    line, text, value, OVERSIZED_MESSAGE if len(text) > MAX_RECORD_BYTES else None
                )

    def _refusal(self, problem: str) -> WaylogError:
        return WaylogError(f"Nothing was ingested of {self._path}: {problem}")

    def _peek(self) -> str:
        """The next character that is no separator."""
        while not (found := CONTENT.search(self._text, self._at)):
            self._move(len(self._text))
            if not self._widen():
                return ""
        self._move(found.start())
        return found[0]

    def _move(self, to: int) -> None:
        self._line, self._at = self._line + self._text.count("\n", self._at, to), to

    def _widen(self) -> bool:
        if more := self._file.read(max(READ_CHARACTERS, len(self._text) - self._at)):
            # The start of the line is kept, if it is near, for the column in a message.
            start = max(self._text.rfind("\n", 0, self._at), self._at - 200, 0)
            self._text, self._at = self._text[start:] + more, self._at - start
        return bool(more)


def _describe_json_error(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"malformed JSON at column {error.colno} ({error.msg.removesuffix(' at').lower()})"
    return "malformed JSON (nested too deep, or with too long a number)"


def read_task(path: Path) -> dict[str, Any]:
    """The one object in a file, on one line or many."""
    text = read_single_record(path)
    try:
        task = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise WaylogError(
            f"{path} must hold one JSON object, a `task` event, and nothing else: {error}"
        ) from None
    if not isinstance(task, dict):
        raise WaylogError(f"{path} must hold one JSON object, a `task` event.")
    return task
