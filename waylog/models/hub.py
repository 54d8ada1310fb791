"""The folders of pretrained models: on disk, in the Hugging Face cache, or downloaded into that cache.

Libraries are given a folder and never a name, as with a name they ask the hub about files that they have.
"""

import json
import logging
import re
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from waylog.errors import UnavailableError

TIMEOUT_SECONDS = 10
WEIGHTS, SHARD_INDEX = "model.safetensors", "model.safetensors.index.json"
NEEDED_FILE = re.compile(
    r"((\w+_)?\d+_\w+/|additional_chat_templates/)?"  # The first is a module of sentence-transformers.
    r"([^/]+\.(json|txt|model|jinja|codes|spm|tiktoken)|model(\S*-\d+-of-\d+)?\.safetensors)"
)
VOCABULARY_FILES = ("tokenizer.json", "vocab.*", "*.model")
IMAGE_PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")

logger = logging.getLogger(__name__)


class HubModel(NamedTuple):
    """A model that takes more than its name to find."""

    name: str
    revision: str = "main"
    files: tuple[str, ...] = ()
    """Exactly the files to have. By default they are the safetensors, configurations and tokenizers."""
    optional_files: tuple[str, ...] = ()
    """Files that the model loads without, but wrongly if its repository has them."""
    owner: str | None = None
    """The account to look under first, if the name has none."""
    cache: str | None = None
    """A cache to use in place of the hub's own."""


class _UnknownRepository(UnavailableError):
    """The hub was reached, and has no such repository for this user."""


class _DownloadFailed(UnavailableError):
    """The hub was not reached, or a file did not arrive."""


def model_folder(model: str | HubModel) -> Path:
    """Return the folder that holds a model, and download it first if `cached_folder` has none.

    Raises:
        UnavailableError: The model is not on this machine, and cannot be downloaded.
    """
    try:
        return cached_folder(model) or download_folder(model)
    except _DownloadFailed as error:
        raise UnavailableError(f"{error} `waylog download` fetches models ahead of their use.") from error


def download_folder(model: str | HubModel) -> Path:
    """Download what the cache lacks of a model, and return its folder, or raise `UnavailableError`."""
    *guesses, last = _repositories(model)
    for repository in guesses:
        try:
            return repository.download()
        except _UnknownRepository:
            continue
    return last.download()


def cached_folder(model: str | HubModel) -> Path | None:
    """Return the folder that a name is, or its complete snapshot in the cache, or None, with no request.

    Raises:
        UnavailableError: The name is a folder whose weights are damaged, which no download mends.
    """
    name = model if isinstance(model, str) else model.name
    if is_folder(name):
        for path in Path(name).glob("model*.safetensors"):
            if not _is_whole(path):
                raise UnavailableError(
                    f"The weights {path} are cut short or unreadable. Copy the model into that folder again."
                )
        return Path(name)
    return next(filter(None, (repository.complete_snapshot() for repository in _repositories(model))), None)


def is_folder(name: str) -> bool:
    """Return whether a model's name is a folder. One that is too long for a path, or out of reach, is not."""
    try:
        return bool(name) and Path(name).is_dir()
    except OSError:
        return False


def may_be_on_hub(name: str) -> bool:
    """Return whether a name has the form of a repository's, which a path such as /models/siglip has not."""
    return re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name) is not None


def _repositories(model: str | HubModel) -> list["_Repository"]:
    """Return the repositories that a name may stand for, the likeliest first."""
    model = HubModel(model) if isinstance(model, str) else model
    owned = [f"{model.owner}/{model.name}"] if model.owner and "/" not in model.name else []
    return [_Repository(model._replace(name=name)) for name in (*owned, model.name)]


class _Repository:
    """One repository's part of the cache, in the hub's layout, which transformers shares."""

    def __init__(self, model: HubModel) -> None:
        from huggingface_hub import constants

        self._model, self._cache = model, Path(model.cache or constants.HF_HUB_CACHE).expanduser()
        self._root = self._cache / f"models--{model.name.replace('/', '--')}"
        self._ref = self._root / "refs" / model.revision

    def complete_snapshot(self) -> Path | None:
        """Return the revision's snapshot, if it has every file that is needed, and its weights are whole."""
        try:
            commit = self._ref.read_text().strip() if self._ref.exists() else self._model.revision
            snapshot = self._root / "snapshots" / commit
            return snapshot if all(_is_whole(snapshot / file) for file in self._needed(snapshot)) else None
        except (OSError, ValueError, KeyError):  # A file that names other files is missing, or damaged.
            return None

    def download(self) -> Path:
        """Fetch the needed files that the cache lacks or has damaged, and return the snapshot."""
        from huggingface_hub import HfApi, errors

        name, api = self._model.name, HfApi()
        try:
            # Unlike a file's download, this request is not retried, so a hub out of reach shows at once.
            info = api.model_info(
                name, revision=self._model.revision, files_metadata=True, timeout=TIMEOUT_SECONDS
            )
            commit, sizes = str(info.sha), {file.rfilename: file.size for file in info.siblings or ()}
            snapshot, files = self._root / "snapshots" / commit, self._model.files
            if not files:
                files = _files_to_download(name, list(sizes))
                _write(self._manifest(commit), json.dumps(files))
            for file in files:
                if not _is_whole(snapshot / file):
                    self._discard(snapshot / file)
                    size = f" ({bytes_ / 1e6:.0f} MB)" if (bytes_ := sizes.get(file) or 0) >= 1e6 else ""
                    logger.info("Downloading %s of %s%s.", file, name, size)
                    api.hf_hub_download(name, file, revision=commit, cache_dir=self._cache)
                    if not _is_whole(snapshot / file):
                        raise UnavailableError(f"Cannot load the model {name}: the hub's {file} is damaged.")
            if commit != self._model.revision:
                _write(self._ref, commit)
        except UnavailableError:
            raise
        except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
            raise _UnknownRepository(
                f"Cannot load the model {name}: it is neither a folder nor a model on the hub. "
                "A private or gated model needs HF_TOKEN."
            ) from error
        except Exception as error:  # The hub's errors and its HTTP client's share no base class.
            cause = getattr(error, "strerror", None) or type(error).__name__
            host = urlsplit(api.endpoint).netloc.rpartition("@")[2]
            raise _DownloadFailed(
                f"The model {name} is not on this machine, and downloading it failed ({cause}). "
                f"Try again with {host} in reach, or point HF_HOME at a copy of a cache that holds it."
            ) from error
        return snapshot

    def _discard(self, path: Path) -> None:
        """Delete a snapshot's file if it is there, and its blob, which the hub's client would link again."""
        if (blob := path.resolve()).is_relative_to(self._cache.resolve()):
            blob.unlink(missing_ok=True)
        path.unlink(missing_ok=True)

    def _needed(self, snapshot: Path) -> Iterator[str]:
        """Yield the files that make a snapshot complete."""
        if self._model.files:
            yield from self._model.files
        elif (manifest := self._manifest(snapshot.name)).exists():
            yield from json.loads(manifest.read_bytes())
        else:
            absent = self._root / ".no_exist" / snapshot.name  # The hub's notes of what a repository lacks.
            yield from (file for file in self._model.optional_files if not (absent / file).exists())
            yield from _inferred_files(snapshot)

    def _manifest(self, commit: str) -> Path:
        """Return the path of a download's list of files, which is written before the first is fetched."""
        return self._root / ".waylog" / f"{commit}.json"


def _is_whole(path: Path) -> bool:
    """Return whether a file is there. Safetensors must also have a header, and the length that it gives."""
    from safetensors import SafetensorError, safe_open

    if path.suffix != ".safetensors":
        return path.is_file()
    try:
        with safe_open(path, "numpy"):
            return True
    except (OSError, SafetensorError):
        return False


def _files_to_download(name: str, offered: list[str]) -> tuple[str, ...]:
    """Return those of a repository's files that loading it needs, without weights in other formats."""
    files = [file for file in offered if NEEDED_FILE.fullmatch(file)]
    if WEIGHTS in files:
        files = [
            file for file in files if not re.match(r"model[^/]*(-of-\d+\.safetensors|\.index\.json)", file)
        ]
    if not any(file.endswith(".safetensors") for file in files):
        raise UnavailableError(f"Cannot load the model {name}: it has no weights in the safetensors format.")
    return tuple(files)


def _inferred_files(snapshot: Path) -> Iterator[str]:
    """Yield the files that a snapshot without a manifest needs, going by its configuration.

    Libraries fetch files one at a time as they load, so a snapshot of theirs may be any part of a model.
    """

    def any_of(patterns: tuple[str, ...]) -> str:
        return next((path.name for pattern in patterns for path in snapshot.glob(pattern)), patterns[0])

    config = json.loads((snapshot / "config.json").read_bytes())
    if (snapshot / WEIGHTS).is_file():
        yield WEIGHTS
    else:
        yield from json.loads((snapshot / SHARD_INDEX).read_bytes())["weight_map"].values()
    if reads_text := bool(config.keys() & {"vocab_size", "text_config", "decoder"}):
        yield any_of(VOCABULARY_FILES)
    if "vision_config" in config or not reads_text:
        yield any_of(IMAGE_PROCESSOR_FILES)
    if (modules := snapshot / "modules.json").exists():
        for module in json.loads(modules.read_bytes()):
            if module["type"].endswith(("Pooling", "Dense")):
                yield f"{module['path']}/config.json"
            if module["type"].endswith("Dense"):
                yield f"{module['path']}/{WEIGHTS}"


def _write(path: Path, text: str) -> None:
    """Write a small file so that another process reads all of it or none."""
    path.parent.mkdir(parents=True, exist_ok=True)
    (draft := path.parent.with_name(f".draft-{uuid.uuid4().hex}")).write_text(text)
    draft.replace(path)
