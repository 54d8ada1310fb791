"""The rows of a table in a text file, whichever separator, quotes and line ends it has."""

import re
from collections.abc import Generator
from pathlib import Path
from typing import NamedTuple

from waylog.connectors.files.json_records import open_text
from waylog.errors import InvalidInputError

MAX_LINE_LENGTH = 10_000
COMMENT = re.compile(r"""["']?(?!#(REF!|VALUE!|NUM!|DIV/0!|NAME\?|N/A))(#|%|//)+""")
"""The start of a comment. A spreadsheet's error in a row's first cell is none."""
TRAILING_COMMENT = re.compile(r"\s(#|//).*")
EMPTY_START = re.compile(r'\ufeff?("")?[,;|\t]')
NUMBER = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE | re.ASCII)
DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)


class TableRow(NamedTuple):
    """A line of a table that is not empty, split into cells."""

    line: int
    cells: list[str]
    is_comment: bool
    starts_empty: bool
    """Whether an empty cell came first, as it does in a header above pandas' index."""

    @property
    def numbers(self) -> int:
        """How many of its cells are numbers."""
        return sum(map(is_number, self.cells))


def is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell))


def read_rows(path: Path) -> Generator[TableRow, None, None]:
    """Yield the rows of a file, comments too, as a header is often written as one."""
    with open_text(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH), ""), 1):
            if len(line) == MAX_LINE_LENGTH:
                raise InvalidInputError(f"Line {number} of {path} is over {MAX_LINE_LENGTH:,} characters.")
            text = line.replace("\N{MINUS SIGN}", "-").replace("\N{BYTE ORDER MARK}", "").strip()
            comment = COMMENT.match(text)
            if cells := _split(text[comment.end() :] if comment else TRAILING_COMMENT.sub("", text)):
                yield TableRow(number, cells, bool(comment), bool(EMPTY_START.match(line)))


def _split(text: str) -> list[str]:
    """Return a line's cells, without quotes or empty cells at the ends, and with decimal points."""
    words = [word.strip("\"'") for word in text.split()]
    has_commas_between = "," in text and not (
        len(words) > 1 and all("," not in word or DECIMAL_COMMA.fullmatch(word) for word in words)
    )
    if separator := next((mark for mark in ";|" if mark in text), None):
        cells = text.split(separator)
    elif '","' in text or ',"' in text:
        cells = re.findall(r'(?:^|,)\s*("[^"]*"|[^,]*)', text)
    else:
        cells = text.split(",") if has_commas_between else words
    cells = [cell.strip().strip("\"'").strip() for cell in cells]
    filled = [index for index, cell in enumerate(cells) if cell]
    cells = cells[filled[0] : filled[-1] + 1] if filled else []
    return [cell.replace(",", ".") if DECIMAL_COMMA.fullmatch(cell) else cell for cell in cells]
