"""The command tunes its own process, and an import leaves another program's alone."""

import os
import subprocess
import sys

import pytest

SHOW = """
import atexit, gc, os
atexit.register(lambda: print(gc.get_threshold()[0] > 10_000, "OPENBLAS_THREAD_TIMEOUT" in os.environ))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "is_tuned"),
    [
        (["-m", "waylog", "--version"], True),
        (["bin/waylog", "--version"], True),
        (["-m", "robot", "waylog"], False),
        (["-c", "import waylog"], False),
    ],
)
def test_only_the_command_changes_settings_of_the_process(tmp_path, arguments, is_tuned):
    files = {
        "sitecustomize.py": SHOW,
        "bin/waylog": "from waylog.cli import main; main()",
        "robot/__init__.py": "import waylog",
        "robot/__main__.py": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    variables = {name: value for name, value in os.environ.items() if name != "OPENBLAS_THREAD_TIMEOUT"}
    variables["PYTHONPATH"] = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    printed = subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, env=variables, text=True)
    assert printed.splitlines()[-1] == f"{is_tuned} {is_tuned}"
