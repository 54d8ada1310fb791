"""The manual's examples run as written, page after page in one home."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tools.freeze_schemas import record_types
from waylog.schemas.settings import Settings
from waylog.topics.catalogue import topic_of

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NOT_RUN = re.compile(r"^(pip|make|docker) |--kafka|^waylog run", re.MULTILINE)


@pytest.mark.slow
def test_every_example_runs(local, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    blocks = re.findall(r"```(sh|python|json)\n(.*?)```", "".join(map(Path.read_text, PAGES)), re.DOTALL)
    assert {language for language, _ in blocks} == {"sh", "python", "json"}
    for number, (language, code) in enumerate(blocks):
        script = tmp_path / f"example{number}"
        script.write_text(code)
        if language == "json":
            assert local.memory(scope=script.name).ingest(script).rejected == 0, code
        elif not NOT_RUN.search(code):
            program = ["sh", "-e"] if language == "sh" else [sys.executable]
            subprocess.run([*program, script], cwd=tmp_path, env=env, check=True, timeout=300)


def test_every_setting_is_listed_with_its_default():
    listed = re.findall(r"^\| `(\w+\.\w+)` \| ([\d.]+) \|", "".join(map(Path.read_text, PAGES)), re.MULTILINE)
    assert {name: float(value) for name, value in listed} == Settings().by_name()


def test_every_record_type_is_listed_under_its_topic():
    rows = re.findall(r"^\| `(\w+)` \| (`.*`) \| ", (ROOT / "docs" / "wire.md").read_text(), re.MULTILINE)
    listed = {name: topic for topic, names in rows for name in re.findall(r"\w+", names)}
    assert listed == {kind.__name__: topic_of(kind) for kind in record_types()}
