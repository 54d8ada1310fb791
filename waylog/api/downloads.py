"""Downloading the models that a setup needs, so that it then runs with no network."""

from importlib.util import find_spec

from waylog.api.arguments import PathArgument
from waylog.api.config import read_config
from waylog.api.privacy import read_privacy
from waylog.api.wiring import vision_models
from waylog.connectors.files.options import IngestOptions
from waylog.errors import InvalidInputError, UnavailableError
from waylog.models.embedding import DEFAULT_EMBEDDER, embedder_files
from waylog.models.hub import HubModel, cached_folder, download_folder
from waylog.models.tracking import DEFAULT_TRACKER
from waylog.models.vision import ENDPOINT_PREFIX, NO_MODEL
from waylog.schemas.fields import Value


class DownloadedModel(Value, frozen=True):
    """A model that is on this machine, and loads with no network."""

    name: str
    folder: str
    size: int
    """Of the files in the folder, in bytes."""
    cached: bool
    """True if it was there already, so that nothing was downloaded."""


def download(
    *models: str,
    detector: str | None = None,
    captioner: str | None = None,
    image_embedder: str | None = None,
    embedder: str | None = None,
    config: PathArgument | None = None,
) -> list[DownloadedModel]:
    """Download the models that a setup needs, unless they are on this machine.

    `none` and `openai:NAME` need nothing. Each file is logged, and has a progress bar on a terminal.
    The tracker's model is `WAYLOG_TRACKER`, or SAM 2 if the `models` extra is installed. If kinds are
    configured to be blanked, their detector is downloaded too.

    Args:
        *models: Further models, by their names on huggingface.co. Given alone, only they are downloaded.
        detector: The model that finds objects. By default `WAYLOG_DETECTOR`, or Florence-2.
        captioner: The model that describes frames. By default `WAYLOG_CAPTIONER`, or Florence-2.
        image_embedder: The image and text model. By default `WAYLOG_IMAGE_EMBEDDER`, or beside a local
            detector SigLIP.
        embedder: The text model, which is a scope's setting `embedder`. By default all-MiniLM-L6-v2.
        config: A TOML file of options, as for `Memory`.

    Returns:
        Each model once, with its folder and whether it was there already.

    Raises:
        InvalidInputError: A name is not a text.
        UnavailableError: A model cannot be downloaded. The others are downloaded all the same.
    """
    if not all(
        isinstance(name, str | None) for name in (*models, detector, captioner, image_embedder, embedder)
    ):
        raise InvalidInputError("A model is given by its name, and several as separate arguments.")
    embedder, options = embedder or DEFAULT_EMBEDDER, read_config(config)
    choice = vision_models(options, IngestOptions()).choose(
        detector, captioner, None, image_embedder, has_detections=False
    )
    tracker = options.get("tracker", None, DEFAULT_TRACKER if find_spec("torch") else None)
    setup = [embedder, choice.detector, choice.captioner, choice.image_embedder, tracker]
    privacy = read_privacy(options)
    setup += [privacy.blank_detector] if privacy.blank else []
    names = models if models and not (detector or captioner or image_embedder) else [*setup, *models]
    downloaded, problems = [], []
    for name in dict.fromkeys(filter(None, names)):
        if name.lower() == NO_MODEL or name.startswith(ENDPOINT_PREFIX):
            continue
        try:
            is_embedder = name in (embedder, DEFAULT_EMBEDDER)
            downloaded.append(_fetch(name, embedder_files(name) if is_embedder else HubModel(name)))
        except UnavailableError as error:
            problems.append(str(error))
    if problems:
        ready = [f"Ready: {', '.join(model.name for model in downloaded)}."] if downloaded else []
        raise UnavailableError("\n".join([*problems, *ready]))
    return downloaded


def _fetch(name: str, model: HubModel) -> DownloadedModel:
    """Download one model unless it is cached, and describe its folder."""
    cached = cached_folder(model)
    folder = cached or download_folder(model)
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    return DownloadedModel(name, str(folder), size, cached is not None)
