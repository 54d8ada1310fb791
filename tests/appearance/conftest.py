import json
import shutil

import pytest
from click.testing import CliRunner

from tests.appearance import stand_in
from tests.appearance.scenes import ROOM, shots
from tests.conftest import MODEL
from waylog import Memory
from waylog.cli import main


def use_stand_in(monkeypatch, folder):
    stand_in.install(monkeypatch, folder / "cache")
    monkeypatch.setenv("WAYLOG_IMAGE_EMBEDDER", name := stand_in.write_model(folder / "model"))
    return name


@pytest.fixture
def model(monkeypatch, tmp_path_factory):
    """The name of the stand-in model, which is the environment's image embedder. Each test has it whole."""
    return use_stand_in(monkeypatch, tmp_path_factory.getbasetemp())


@pytest.fixture(scope="session")
def room_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        use_stand_in(patch, tmp_path_factory.getbasetemp())
        patch.setattr("waylog.api.wiring.MiniLM", lambda: MODEL)
        with Memory(home := tmp_path_factory.mktemp("room"), scope="default", kafka="", milvus="") as memory:
            memory.append(*shots([1, 2], *ROOM))
    return home


@pytest.fixture
def room(room_home, model, local):
    """A memory of two detected boxes, and between them a red ball that the detector has no word for."""
    shutil.copytree(room_home, local.home)
    return local.memory()


@pytest.fixture
def cli(local):
    """Runs a command in this process. It gives the JSON, or with `status` the text that a person sees."""

    def run(*words, status=None):
        line = ["--home", local.home, *words, *(["--json"] if status is None else [])]
        result = CliRunner().invoke(main, list(map(str, line)), catch_exceptions=False)
        assert result.exit_code == (status or 0), result.output
        return json.loads(result.stdout) if status is None else result.output

    return run
