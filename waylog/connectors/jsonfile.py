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

GZIP = b"\x1f\x8b"
PIECE = 1 << 16
TOKEN = 16
"""Longer than any word or escape of JSON."""
LONGEST_SKIPPED = 4 * MAX_RECORD_BYTES
"""A record of an array has no end but its own, so one that is too long must be parsed to be passed over."""
ARRAY_START = re.compile(r"\s*\[\s*(?=\{|\]\s*$)")
INDENTED_START = re.compile(r'\s*(?=\{ *\n[ \t]+")')
"""Objects of many lines each, one after another, as jq prints them."""
CONTENT = re.compile(r"[^\s,]")
OVERSIZED = f"the record is over the limit of {MAX_RECORD_BYTES:,} characters"


class Item(NamedTuple):
    line: int
    text: str
    value: Any = None
    problem: str | None = None


def read_items(path: Path) -> Iterator[Item]:
    with _reading(path) as file:
        head = file.read(PIECE)  # It is not read again by seeking back, which a pipe cannot do.
        if opening := ARRAY_START.match(head) or INDENTED_START.match(head):
            yield from _Values(file, head, opening.end(), path).items(in_array="[" in opening[0])
        else:
            head += file.readline(MAX_RECORD_BYTES + 1)
            yield from _lines(chain(io.StringIO(head), iter(lambda: file.readline(MAX_RECORD_BYTES + 1), "")))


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
        with path.open("rb") as raw:
            plain = gzip.GzipFile(fileobj=raw) if raw.peek().startswith(GZIP) else raw
            with io.TextIOWrapper(plain, encoding="utf-8-sig", errors="surrogateescape") as file:
                yield file
    except (OSError, EOFError, zlib.error) as error:
        raise WaylogError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error


def _lines(pieces: Iterator[str]) -> Iterator[Item]:
    """An overlong line comes in several pieces."""
    for number, text in enumerate(pieces, 1):
        if len(text) - text.endswith("\n") > MAX_RECORD_BYTES:
            rest = text
            while rest and not rest.endswith("\n"):
                rest = next(pieces, "")
            yield Item(number, text, problem=OVERSIZED)
        elif text := text.strip().removeprefix("\N{BYTE ORDER MARK}").removesuffix(","):
            try:
                yield Item(number, text, json.loads(text))
            except (ValueError, RecursionError) as error:
                yield Item(number, text, problem=_malformed(error))


class _Values:
    """JSON values that line ends do not part, read through a window that grows to hold one."""

    def __init__(self, file: TextIO, head: str, start: int, path: Path) -> None:
        self._file, self._path, self._decoder = file, path, json.JSONDecoder()
        self._text, self._at, self._line = head, 0, 1
        self._move(start)

    def items(self, *, in_array: bool) -> Iterator[Item]:
        """Past a fault, nothing says where the next record starts. So the whole file is refused."""
        try:
            while (upcoming := self._peek()) != ("]" if in_array else ""):
                yield self._item()
            self._move(self._at + len(upcoming))
            if self._peek():
                raise json.JSONDecodeError("More follows the array", self._text, self._at)
        except (ValueError, RecursionError) as error:
            line = self._line + self._text.count("\n", self._at, getattr(error, "pos", 0))
            raise self._refusal(f"line {line} is {_malformed(error)}. Was the file cut short?") from error

    def _item(self) -> Item:
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                may_go_on = error.msg.startswith("Unterminated") or len(self._text) - error.pos < TOKEN
                if may_go_on and len(self._text) - self._at > LONGEST_SKIPPED:
                    raise self._refusal(f"at line {self._line}, {OVERSIZED}.") from None
                if not (may_go_on and self._widen()):
                    raise
                continue
            if len(self._text) - end >= TOKEN or not self._widen():  # A number may go on past the window.
                text, line = self._text[self._at : end], self._line
                self._move(end)
                return Item(line, text, value, OVERSIZED if len(text) > MAX_RECORD_BYTES else None)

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
        if more := self._file.read(max(PIECE, len(self._text) - self._at)):
            # The start of the line is kept, if it is near, for the column in a message.
            start = max(self._text.rfind("\n", 0, self._at), self._at - 200, 0)
            self._text, self._at = self._text[start:] + more, self._at - start
        return bool(more)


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
