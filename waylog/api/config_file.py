"""Reading the TOML file of options: its keys, their types, and paths that are relative to it."""

import difflib
import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import msgspec
from msgspec import Meta

from waylog.api.vocabulary import LIKE_A_PATH
from waylog.connectors.files.options import MODEL_OPTIONS, IngestOptions
from waylog.connectors.ros2.node.parameters import NodeParameters
from waylog.errors import InvalidInputError, NotFoundError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_FILE_BYTES = 1 << 20

Count = Annotated[int, Meta(ge=1, lt=2**31)]
Port = Annotated[int, Meta(ge=0, le=65535)]
Words = str | list[str]

SECRETS = ("token", "read_token", "executor_token", "webhook_token", "milvus_token", "openai_api_key")
"""Each may be given as `NAME_file` instead, which names a file that holds it."""
MODELS = ("detector", "captioner", "image_embedder", "tracker", "blank_detector")
PATHS = ("home", "kafka_config", "snapshots", "ingest.trajectory", *(f"{name}_file" for name in SECRETS))
WORD_LISTS = ("vocabulary", "ingest.classes")

KEYS: dict[str, Any] = {
    **dict.fromkeys((*SECRETS, *MODELS, *PATHS), str),
    **dict.fromkeys(("scope", "kafka", "topic_prefix", "milvus", "executor", "webhook", "zone"), str),
    **dict.fromkeys(("model", "verifier", "openai_base_url", "run.robot", "serve.host"), str),
    **dict.fromkeys(("batch_size", "endpoint_wait", "partitions", "replication", "frame_days"), Count),
    **{
        f"{table}.{name}": kind
        for table, options in (("ingest", IngestOptions), ("ros", NodeParameters))
        for name, kind in get_type_hints(options, include_extras=True).items()
        if name not in (*MODEL_OPTIONS, "private")
    },
    **dict.fromkeys((*WORD_LISTS, "blank"), Words),
    "store_frames": bool,
    "metrics": Port | str,
    "extra_body": dict[str, Any] | str,
    "run.roles": list[str],
    "serve.port": Port,
    "serve.allow_host": list[str],
}
"""The type of each key. One with a dot is in a table. Any other has a variable, as `home` has WAYLOG_HOME."""
TABLES = {key.partition(".")[0] for key in KEYS if "." in key}
HINTS = {
    "no_store_frames": "To store no frames, write `store_frames = false`.",
    "retention": "Retention is a scope's own, and `waylog retention` sets it.",
    "settings": "Settings are a scope's own, and `waylog settings` changes them.",
}
"""For unknown keys whose nearest key would mislead."""
SHELL_VARIABLE = re.compile(r"\$[{A-Za-z_]")


def read_options(path: Path) -> dict[str, Any]:
    """Return a file's checked values by their keys in KEYS, with every path made absolute."""
    values: dict[str, Any] = {}
    for key, value in _entries(_parse(path)):
        if key not in KEYS:
            raise InvalidInputError(f"{path}: there is no key {key!r:.80}.{_hint(key, value)}")
        if key in values:
            raise InvalidInputError(f"{path}: `{key}` is given twice.")
        try:
            values[key] = _anchored(key, msgspec.convert(value, KEYS[key]), path.parent)
        except ValueError as error:
            problem = str(error).replace("`$", f"`{key}").replace(" | null", "")
            raise InvalidInputError(f"{path}: `{key}` is not valid. {problem}.") from None
    for name in SECRETS:
        if name in values and f"{name}_file" in values:
            raise InvalidInputError(f"{path}: give `{name}` or `{name}_file`, not both.")
    return values


def read_text(path: Path, what: str) -> str:
    """Return the text of a small file. `what` names the file in an error, which never quotes it."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise InvalidInputError(f"The {what} {path} is over the limit of {MAX_FILE_BYTES:,} bytes.")
        return data.decode("utf-8-sig")
    except FileNotFoundError:
        raise NotFoundError(f"There is no {what} {path}.") from None
    except OSError as error:
        raise InvalidInputError(f"Cannot read the {what} {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InvalidInputError(f"The {what} {path} is not UTF-8. Save it as UTF-8.") from None


def _parse(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, "configuration file"))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = " A text needs straight quotes, and true and false are in lower case."
        raise InvalidInputError(
            f"{path} is not valid TOML: {error}.{hint if str(error).startswith('Invalid value') else ''}"
        ) from None


def _entries(document: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each key with its value. A key may be spelt with hyphens, as its flag is."""
    for name, value in document.items():
        key = prefix + name.replace("-", "_")
        if key in TABLES and isinstance(value, dict):
            yield from _entries(value, f"{key}.")
        else:
            yield key, value


def _hint(key: str, value: Any) -> str:
    """Return a sentence on what an unknown key may have been meant as, or an empty text."""
    if key in TABLES:
        return f" Begin that table with [{key}]."
    name = key.rpartition(".")[2].lower().removeprefix("waylog_")
    if name in HINTS:
        return f" {HINTS[name]}"
    if isinstance(value, dict) and (own := [inner for inner, _ in _entries(value) if inner in KEYS]):
        return f" `{own[0]}` belongs above the first table."
    if name in KEYS and "." in key:
        return f" `{name}` belongs above the first table."
    if tables := [f"[{table}]" for table in sorted(TABLES) if f"{table}.{name}" in KEYS]:
        return f" `{name}` belongs in {' or '.join(tables)}."
    close = difflib.get_close_matches(key.lower().removeprefix("waylog_"), [*KEYS, *TABLES], 1, 0.7)
    return f" Did you mean `{close[0]}`?" if close else ""


def _anchored(key: str, value: Any, folder: Path) -> Any:
    """Return a value in a form that means the same whatever the current folder is."""
    if not (isinstance(value, str) and value):
        return value
    if "\0" in value:
        raise ValueError("It holds a null character")
    path = folder / os.path.expanduser(value)  # noqa: PTH111
    if key in WORD_LISTS:
        is_file = LIKE_A_PATH.fullmatch(value) or os.path.isfile(path)  # noqa: PTH113
        return path if is_file else [word for word in value.split(",") if word.strip()]
    is_model_folder = key in MODELS and (value.startswith((".", "~")) or os.path.isdir(path))  # noqa: PTH112
    is_milvus_file = key == "milvus" and "://" not in value and value.endswith(".db")
    if not (key in PATHS or is_model_folder or is_milvus_file):
        return value
    if SHELL_VARIABLE.search(value) and not os.path.lexists(path):
        raise ValueError("Variables are not expanded in a path. Write it out, or start it with ~")
    return str(path)
