"""Reading a detector's vocabulary: from a list, from a text with commas, or from a file."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from waylog.errors import InvalidInputError, NotFoundError
from waylog.schemas.fields import MAX_TERM_LENGTH, MAX_TERMS

VocabularyArgument = str | os.PathLike[str] | Iterable[str]

MAX_FILE_BYTES = 1024 * 1024
LIKE_A_PATH = re.compile(r"(?:~|\.{0,2})/.*|[^,]*\.(?:txt|csv|tsv|json|ya?ml|md|names|list)", re.IGNORECASE)
COMMENT = re.compile(r"(?:^|\s)#.*")
LIST_MARKER = re.compile(r"^\s*(?:[-*\u2022]|\d+[.):])\s+")
WRAPPING = " []\"'\u2018\u2019\u201c\u201d"


def read_words(given: VocabularyArgument) -> list[str]:
    """Return the words and phrases of a list, a text or a file, in their order."""
    entries: Iterable[object]
    if isinstance(given, os.PathLike) or (isinstance(given, str) and _names_a_file(given)):
        entries = _entries(_read_text(Path(os.path.expanduser(given))))  # noqa: PTH111
    elif isinstance(given, str):
        entries = _entries(given)
    else:
        entries = given if isinstance(given, Iterable) else [given]
    return list(map(_checked, entries))


def read_vocabulary(given: VocabularyArgument) -> tuple[str, ...]:
    """Return a vocabulary's words and phrases in their order, without repeats."""
    words: dict[str, str] = {}
    for word in read_words(given):
        words.setdefault(word.casefold(), word)
    if not 0 < len(words) <= MAX_TERMS:
        raise InvalidInputError(f"A vocabulary has 1 to {MAX_TERMS:,} words or phrases, not {len(words):,}.")
    return tuple(words.values())


def _names_a_file(text: str) -> bool:
    """Return whether a text is a file's name, or a mistyped one, which must not be taken for a word."""
    return bool(LIKE_A_PATH.fullmatch(text)) or os.path.isfile(text)  # noqa: PTH113


def _read_text(path: Path) -> str:
    """Return the text of a file in UTF-8, in UTF-16 with a byte order mark, or in Windows-1252."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except FileNotFoundError:
        raise NotFoundError(f"There is no vocabulary file {path}.") from None
    except OSError as error:
        raise InvalidInputError(f"Cannot read the vocabulary {path}: {error.strerror}.") from None
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    if len(data) > MAX_FILE_BYTES or "\0" in text or text.startswith("{"):
        raise InvalidInputError(f"{path} is no vocabulary. Save it as plain text, with a word on each line.")
    return text


def _entries(text: str) -> Iterator[str]:
    """Yield the entries of a list as people write one, without its comments, bullets and quotes."""
    for written in text.splitlines():
        line = LIST_MARKER.sub("", COMMENT.sub("", written)).strip()
        # "cup. trash can." is how Grounding DINO's own prompts are written.
        for entry in re.split(r"[,;\t]|\.(?: |$)" if line.endswith(".") else r"[,;\t]", line):
            if bare := entry.replace("_", " ").strip().strip(WRAPPING):
                yield bare


def _checked(entry: object) -> str:
    """Return an entry with its spaces tidied, or raise if it cannot be a label."""
    word = " ".join(entry.split()) if isinstance(entry, str) else ""
    if not (any(map(str.isalnum, word)) and word.isprintable() and len(word) <= MAX_TERM_LENGTH):
        raise InvalidInputError(
            f"An entry of a vocabulary is a word or a phrase of at most {MAX_TERM_LENGTH} characters, "
            f"unlike {entry!r:.60}."
        )
    return word
