"""The tutorial's commands run in an empty folder, and print what the page shows.

A `bash` block prints nothing. In a `console` block, each `$` line is followed by its output. The `sh` block
installs Waylog, and is not run.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs" / "tutorial.md"
SEPARATOR = "=== next command ==="

# What the page says will differ, and the rules under a table's headings, which are as wide as an age.
VARYING = re.compile(r', \d+ \w+ ago|(?<=as edit )\w+|(?<="received": )[\d.]+|-{2,}')


def commands_and_outputs():
    for language, block in re.findall(r"```(bash|console)\n(.*?)```", PAGE.read_text(), re.DOTALL):
        if language == "bash":
            yield block, ""
        else:
            for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
                yield tuple(step.split("\n", 1))


def comparable(output):
    """Return the words that are the same in every run, however the lines are wrapped and padded."""
    words = re.sub(r"^Downloading .*", "", output, flags=re.MULTILINE).split()
    return VARYING.sub("", " ".join(words)).split()


@pytest.mark.slow
def test_every_command_prints_what_the_page_shows(tmp_path):
    steps = list(commands_and_outputs())
    script, folder = tmp_path / "tutorial.sh", tmp_path / "empty"
    script.write_text("".join(f"{command}\necho '{SEPARATOR}'\n" for command, _ in steps))
    folder.mkdir()
    result = subprocess.run(
        ["bash", "-e", "-o", "pipefail", script],
        cwd=folder,
        env={**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stdout
    assert "active repair" in result.stdout
    for (command, shown), printed in zip(steps, result.stdout.split(SEPARATOR)[:-1], strict=True):
        assert comparable(printed) == comparable(shown), command
