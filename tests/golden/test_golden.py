import json

from tests.golden.digests import RECORDED, digests
from tests.support import frame, task
from waylog.processors import follower
from waylog.projections.outputs import RULES_VERSION
from waylog.projections.tasks import tasks


def test_the_rules_change_only_with_their_version():
    recorded = json.loads(RECORDED.read_text())
    assert recorded["rules_version"] == RULES_VERSION, "run `python -m tests.golden.digests`"
    assert digests() == recorded["digests"], "the fold computes something else, so raise RULES_VERSION"


def test_a_new_layout_leaves_a_live_task_open_and_new_rules_pause_it(local, monkeypatch):
    with local.memory() as memory:
        memory.append(task("on cup tray"), *frame(1, 0, 0, "cup"))
        status = memory.status()

    monkeypatch.setattr(follower, "LAYOUT_VERSION", follower.LAYOUT_VERSION + 1)
    memory = local.memory()
    assert (memory.status(), memory.tasks().tasks[0].status) == (status, "open")

    for module in (follower, tasks):
        monkeypatch.setattr(module, "RULES_VERSION", RULES_VERSION + 1)
    assert local.memory().tasks().tasks[0].status == "paused"
