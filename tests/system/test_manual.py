"""The manual's examples run as written, page after page in one home."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tools import reference
from tools.freeze_schemas import record_types
from waylog import Memory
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


def test_the_python_reference_is_that_of_the_docstrings():
    assert reference.PAGE.read_text() == reference.render(), "Run `make reference`."


@pytest.mark.parametrize("name", [name for name, _ in inspect.getmembers(Memory, callable) if name[0] != "_"])
def test_a_method_describes_its_arguments_and_result(name):
    signature, text = inspect.signature(getattr(Memory, name)), inspect.getdoc(getattr(Memory, name))
    arguments = text.partition("Args:\n")[2].split("\n\n")[0]
    assert re.findall(r"^    \**(\w+):", arguments, re.MULTILINE) == list(signature.parameters)[1:]
    assert bool(re.search(r"^(Returns|Yields):", text, re.MULTILINE)) == bool(signature.return_annotation)


def test_every_link_leads_to_a_page_and_a_heading():
    broken = []
    for page in [*PAGES, ROOT / "CONTRIBUTING.md"]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
            anchors = {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken
