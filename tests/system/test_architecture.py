"""The architecture page's trace is what really runs."""

import inspect
import json
import pkgutil
import re
import sys
import threading
from pathlib import Path

from tests.support import relation, report, task, values

ROOT = Path(__file__).parents[2]


def code_of(path, function):
    module = path.removesuffix(".py").replace("/", ".")
    return inspect.unwrap(pkgutil.resolve_name(f"waylog.{module}:{function}")).__code__


def test_the_traced_record_reaches_its_repair_through_the_listed_functions_in_order(local):
    page = (ROOT / "docs" / "architecture.md").read_text().partition("## One record")[2].partition("\n## ")[0]
    record = json.loads(re.search(r"```text\n(.*)", page)[1])
    listed = [
        (path, function)
        for path, functions in re.findall(r"^\| `(\S+\.py)` \| (.*?) \|", page, re.MULTILINE)
        for function in re.findall(r"[\w.]+", functions)
    ]
    with local.memory() as memory:
        memory.append(task("on cup tray"), relation(1, "on cup tray", source="operator"), report(2, "g1"))
    calls, by_code = [], {code_of(*call): call for call in listed}

    def note(frame, event, argument):
        if event == "call" and (call := by_code.get(frame.f_code)):
            calls.append(call)

    memory = local.memory()
    try:
        threading.setprofile(note)
        sys.setprofile(note)
        memory.append(record)
    finally:
        threading.setprofile(None)
        sys.setprofile(None)
    assert [repair["text"] for repair in values(memory, "repairs")] == ["Put the cup on the tray."]
    assert list(dict.fromkeys(calls)) == listed
    assert len(dict(listed)) == 11
