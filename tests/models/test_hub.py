"""A model that is cached loads with no request, and `download` caches what a setup needs."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from huggingface_hub import HfApi, constants
from safetensors.numpy import save

import waylog
from tests.hub_server import serving
from tests.support import finish
from waylog import InvalidInputError, UnavailableError
from waylog.cli import main
from waylog.models.embedding import DEFAULT_EMBEDDER, MINILM, embedder_files
from waylog.models.hub import cached_folder, model_folder
from waylog.models.image_embedding import DEFAULT_IMAGE_EMBEDDER, ImageEmbedder
from waylog.models.vision import FLORENCE


def content(file):
    return save({file: np.zeros(9)}) if file.endswith(".safetensors") else file.encode()


WEIGHTS = content("model.safetensors")
DETECTOR = {"config.json": b"{}", "model.safetensors": WEIGHTS, "preprocessor_config.json": b"{ }"}
UNNEEDED = dict.fromkeys(("pytorch_model.bin", "onnx/model.onnx", "onnx/config.json", "README.md"), b"other")
SHARDS = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"]
CAPTIONER = {
    "config.json": b'{"text_config": {}, "vision_config": {}}',
    "model.safetensors.index.json": json.dumps({"weight_map": dict(enumerate(SHARDS))}).encode(),
    **{name: content(name) for name in (*SHARDS, "tokenizer.json", "processor_config.json")},
}
EMBEDDER = {
    "config.json": b'{"vocab_size": 9}',
    "modules.json": b'[{"path": "1_Pooling", "type": "Pooling"}, {"path": "2_Norm", "type": "Normalize"}]',
    **{name: content(name) for name in ("model.safetensors", "vocab.txt", "1_Pooling/config.json")},
}


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A hub and an empty cache, for this process and those that it starts."""
    with serving() as hub:
        hub.repositories = {
            "lab/detector": DETECTOR | UNNEEDED,
            "lab/captioner": CAPTIONER,
            "sentence-transformers/words": EMBEDDER,
            FLORENCE: CAPTIONER,
            MINILM.name: dict.fromkeys((*MINILM.files, "onnx/model_int8.onnx"), b"text"),
        }
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, hub.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        yield hub


def test_only_the_needed_files_are_downloaded_and_only_once(hub, tmp_path):
    assert (cached_folder("lab/detector"), model_folder(str(tmp_path)), hub.requests) == (None, tmp_path, [])
    folder = model_folder("lab/detector")
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == DETECTOR
    hub.requests.clear()
    assert (model_folder("lab/detector"), cached_folder("lab/detector"), hub.requests) == (folder, folder, [])


@pytest.mark.parametrize("file", [*CAPTIONER, "chat_template.jinja"])
def test_an_interrupted_download_is_not_complete_and_goes_on(hub, file):
    hub.repositories["lab/captioner"], hub.broken = CAPTIONER | {"chat_template.jinja": b"chat"}, {file}
    HfApi().hf_hub_download("lab/captioner", "tokenizer.json" if file == "config.json" else "config.json")
    with pytest.raises(UnavailableError, match="downloading it failed"):
        model_folder("lab/captioner")
    assert cached_folder("lab/captioner") is None
    fetched, hub.broken, hub.requests = hub.downloaded() - {file}, set(), []
    assert model_folder("lab/captioner") == cached_folder("lab/captioner")
    assert hub.downloaded() == hub.repositories["lab/captioner"].keys() - fetched


@pytest.mark.parametrize(
    ("name", "files"),
    [("lab/detector", DETECTOR), ("lab/captioner", CAPTIONER), ("sentence-transformers/words", EMBEDDER)],
)
def test_a_cache_that_a_library_filled_counts_if_no_file_is_missing(hub, name, files):
    model = embedder_files("words") if files is EMBEDDER else name
    for file in files:
        HfApi().hf_hub_download(name, file)
    hub.requests.clear()
    folder = model_folder(model)
    for file in files:
        aside = (folder / file).rename(folder / "aside")
        assert cached_folder(model) is None, file
        aside.rename(folder / file)
    assert hub.requests == []


def test_weights_that_are_cut_short_are_fetched_again_or_named(hub, tmp_path):
    (weights := model_folder("lab/detector") / "model.safetensors").write_bytes(WEIGHTS[:-1])
    with pytest.raises(UnavailableError, match=r"damaged\. `waylog download lab/detector`"):
        ImageEmbedder("lab/detector").embed_text("cup")
    [model] = waylog.download("lab/detector")
    assert (model.cached, weights.read_bytes()) == (False, WEIGHTS)

    (tmp_path / "model.safetensors").write_bytes(WEIGHTS[:20])
    with pytest.raises(UnavailableError, match=r"cut short.*Copy the model"):
        waylog.download(str(tmp_path))
    hub.repositories["lab/torn"] = DETECTOR | {"model.safetensors": WEIGHTS[:20]}
    with pytest.raises(UnavailableError, match=r"the hub's model\.safetensors is damaged"):
        waylog.download("lab/torn")


def test_a_model_that_is_named_alone_is_all_that_is_downloaded(hub):
    assert [model.name for model in waylog.download("lab/detector")] == ["lab/detector"]
    assert [path for _, path in hub.requests if "lab/detector" not in path] == []


def test_an_embedder_without_an_owner_is_looked_for_under_sentence_transformers_first(hub):
    hub.repositories["bert"] = EMBEDDER
    assert "sentence-transformers--words" in str(model_folder(embedder_files("words")))
    assert "models--bert" in str(model_folder(embedder_files("bert")))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("lab/typo", "neither a folder nor"),
        ("/no/such/folder", "neither a folder nor"),
        pytest.param("x" * 400, "neither a folder nor", id="too long for a path"),
        ("lab/old", "safetensors"),
    ],
)
def test_a_model_that_cannot_be_had_is_named_with_the_cause(hub, name, cause):
    hub.repositories["lab/old"] = UNNEEDED | {"config.json": b"{}"}
    with pytest.raises(UnavailableError, match=f"{name}.*{cause}"):
        model_folder(name)
    assert hub.downloaded() == set()


def test_a_hub_out_of_reach_matters_only_for_what_is_not_cached(hub, monkeypatch):
    folder = model_folder("lab/detector")
    with serving() as gone:
        monkeypatch.setattr(constants, "ENDPOINT", gone.url)
    assert model_folder("lab/detector") == folder
    with pytest.raises(UnavailableError, match=r"lab/captioner is not on this machine.*waylog download"):
        model_folder("lab/captioner")
    with pytest.raises(UnavailableError, match=f"with {gone.url.removeprefix('http://')} in reach") as caught:
        waylog.download("lab/captioner")
    assert "waylog download" not in str(caught.value)


def test_download_follows_the_arguments_then_the_variables_then_the_defaults(hub, monkeypatch):
    def fetched(*models, **roles):
        return [(model.name, model.cached) for model in waylog.download(*models, **roles)]

    assert fetched() == [(DEFAULT_EMBEDDER, False), (FLORENCE, False)]
    assert "onnx/model_int8.onnx" not in hub.downloaded()
    monkeypatch.setenv("WAYLOG_DETECTOR", "lab/detector")
    monkeypatch.setenv("WAYLOG_CAPTIONER", "openai:eyes")
    assert fetched() == [(DEFAULT_EMBEDDER, True), ("lab/detector", False)]
    assert fetched(FLORENCE, detector="none", embedder="words") == [("words", False), (FLORENCE, True)]
    with pytest.raises(UnavailableError, match=r"lab/typo.*\nReady: .*lab/captioner"):
        fetched("lab/typo", "lab/captioner")
    with pytest.raises(InvalidInputError, match="separate arguments"):
        fetched(["lab/captioner"])


def test_download_takes_the_default_image_embedder_only_beside_a_local_detector(hub, monkeypatch):
    def fetched(**roles):
        return [model.name for model in waylog.download(captioner="none", **roles)[1:]]

    hub.repositories[DEFAULT_IMAGE_EMBEDDER] = hub.repositories["lab/eyes"] = CAPTIONER
    monkeypatch.delenv("WAYLOG_IMAGE_EMBEDDER")
    assert fetched(detector="lab/detector") == ["lab/detector", DEFAULT_IMAGE_EMBEDDER]
    assert fetched(detector="lab/detector", image_embedder="none") == ["lab/detector"]
    assert fetched(detector="openai:eyes") == fetched(detector="none") == []
    assert fetched(detector="none", image_embedder="lab/eyes") == ["lab/eyes"]


def test_the_command_downloads_the_detector_that_its_flags_blank_with(hub):
    line = "download --detector none --captioner none --blank person --blank-detector lab/detector"
    assert "lab/detector" in CliRunner().invoke(main, line.split()).stdout


@pytest.mark.slow
def test_the_command_says_what_it_downloads_and_what_was_there(hub, local):
    line = "download", "--detector", "lab/detector", "--captioner", "none"
    output, errors = local.start(*line).communicate()
    assert [row.split()[-1] for row in output.splitlines()] == ["downloaded"] * 2
    assert "Downloading model.safetensors of lab/detector" in errors
    hub.requests.clear()
    assert (local.start(*line).communicate()[0].count("already there"), hub.requests) == (2, [])


LOAD = """
import json, sys
from PIL import Image
from waylog.models.embedding import MiniLM, SentenceModel
from waylog.models.vision import VisionModels
models, picture = VisionModels(), Image.new("RGB", (64, 48))
found = [models.detector(name).detect([picture]) for name in sys.argv[1:3]]
models.captioner("HuggingFaceTB/SmolVLM-256M-Instruct")
sizes = [len(embed(["cup"])[0]) for embed in (MiniLM(), SentenceModel("all-MiniLM-L12-v2"))]
print(json.dumps([found[0] == found[1], *sizes]))
"""


@pytest.mark.models
def test_real_models_load_from_the_cache_with_no_request(local, tmp_path):
    """The second detector is DETR as transformers 4 saves it, with arguments for its timm backbone."""
    names = "facebook/detr-resnet-50", "HuggingFaceTB/SmolVLM-256M-Instruct"
    _, detr, _ = waylog.download(detector=names[0], captioner=names[1])
    model_folder(embedder_files("all-MiniLM-L12-v2"))
    (saved := tmp_path / "detr").mkdir()
    for file in ("model.safetensors", "preprocessor_config.json"):
        (saved / file).symlink_to(f"{detr.folder}/{file}")
    backbone = {"use_timm_backbone": True, "backbone_kwargs": {"in_chans": 3, "out_indices": [1, 2, 3, 4]}}
    config = json.loads((model_folder(names[0]) / "config.json").read_text())
    (saved / "config.json").write_text(json.dumps(config | backbone))
    with serving() as hub:
        process = local.start(names[0], saved, program=("-c", LOAD), env={"HF_ENDPOINT": hub.url})
        assert (finish(process), hub.requests) == ([True, 384, 384], [])
