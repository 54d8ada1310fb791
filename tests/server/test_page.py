"""The manual's pages on the viewer, HTTP and exports, against the server."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
PAGE = "".join((DOCS / f"{name}.md").read_text() for name in ("viewer", "http", "export"))


@pytest.mark.slow
def test_every_command_runs(demo, local, tmp_path):
    lines = re.findall(r"^\$ (.*)\n([^$`]*)", PAGE.replace("http://127.0.0.1:8750", demo.url), re.MULTILINE)
    assert lines.pop(0)[0] == "waylog serve"
    programs = {
        "curl": ["curl", "--silent", "--fail", "--noproxy", "*"],
        "waylog": [sys.executable, "-m", "waylog", "--home", local.home],
    }
    for line, shown in lines:
        program, *arguments = shlex.split(line)
        printed = subprocess.check_output([*programs[program], *arguments], cwd=tmp_path, text=True)
        assert len(printed) > 20, line
        assert shown.strip() in printed


def test_every_route_is_listed_with_its_parameters(server):
    for path, methods in server.client.get("/openapi.json").json()["paths"].items():
        if path.startswith("/api/viewer/") or path in ("/api/events", "/api/stream"):
            continue
        rows, names = re.findall(rf"^\|.*`{path}`.*", PAGE, re.MULTILINE), set()
        for route in methods.values():
            names |= {each["name"] for each in route.get("parameters", [])}
            if body := route.get("requestBody", {}).get("content", {}).get("application/json"):
                names |= body["schema"]["properties"].keys()
        assert 1 <= len(rows) <= len(methods), path
        assert names == set(re.findall(r"`(\w+)`", " ".join(rows))) - {"mutations"}, path
