import re
import shlex
from pathlib import Path

import pytest

from tests.system.test_cli import waylog
from tools import bags, fuzz


@pytest.mark.slow
def test_the_commands_that_open_the_manuals_page_run(finder, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/cameras.md").read_text()
    monkeypatch.chdir(tmp_path)
    bags.write(Path("run.bag"), bags.drive(ros1=True), "ros1")
    Path("desk.mp4").write_bytes(fuzz.samples("video")[0])
    for line in re.findall(r"^waylog (.*)", page, re.MULTILINE):
        result = waylog(*shlex.split(line, comments=True))
        assert result.exit_code == 0, result.output
    assert Path("seen.jpg").read_bytes().startswith(b"\xff\xd8")
    assert "red ball" in waylog("objects", "--scope", "newer").stdout
