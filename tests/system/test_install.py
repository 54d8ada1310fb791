"""Waylog as a user gets it: installed into a new environment, and run away from the checkout."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from examples.office import patrol

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_main_job_runs_from_a_plain_install(local, tmp_path, source):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    run(sys.executable, "-m", "venv", "env")
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", "dist", ROOT)
        [package] = tmp_path.glob("dist/*.whl")
    run("env/bin/pip", "install", "--quiet", "--no-compile", package)
    assert "torch" not in run("env/bin/pip", "freeze")
    installed = {file.name for file in tmp_path.glob("env/lib/*/site-packages/waylog/server/viewer/*")}
    assert installed == {file.name for file in ROOT.glob("waylog/server/viewer/*")}

    def waylog(*arguments):
        return json.loads(run("env/bin/waylog", "--json", *arguments))

    assert waylog("ingest", local.file(patrol()))["rejected"] == 0
    assert waylog("find", "fire hydrant")["objects"][0]["label"] == "fire hydrant"
    assert {link["topic"] for link in waylog("audit", "0")["chain"]} >= {"labels", "poses"}
    assert waylog("status")["digest"] == waylog("rebuild")["digest"]
