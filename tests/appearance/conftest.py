import json

import pytest
from click.testing import CliRunner

from tests.appearance import stand_in
from tests.appearance.scenes import ROOM, shots
from waylog.cli import main


@pytest.fixture
def model(monkeypatch, tmp_path):
    """The name of the stand-in model, which is now the environment's image embedder."""
    stand_in.install(monkeypatch, tmp_path / "cache")
    monkeypatch.setenv("WAYLOG_IMAGE_EMBEDDER", name := stand_in.write_model(tmp_path / "model"))
    return name


@pytest.fixture
def room(model, memory):
    """A memory of two detected boxes, and between them a red ball that the detector has no word for."""
    memory.append(*shots([1, 2], *ROOM))
    return memory


@pytest.fixture
def cli(local):
    """Runs a command in this process. It gives the JSON, or with `status` the text that a person sees."""

    def run(*words, status=None):
        line = ["--home", local.home, *words, *(["--json"] if status is None else [])]
        result = CliRunner().invoke(main, list(map(str, line)), catch_exceptions=False)
        assert result.exit_code == (status or 0), result.output
        return json.loads(result.stdout) if status is None else result.output

    return run
