import json

import pytest

from tests.support import relation, task, values
from tests.system.test_cli import as_json, waylog

pytestmark = pytest.mark.slow

IN_BOWL = "inside block bowl"


def statuses(state):
    return [goal["status"] for goal in state["tasks"][0]["goals"]]


@pytest.mark.drives
def test_the_transport_example(place, data):
    memory = place.memory()
    assert memory.ingest(data.parent / "examples" / "transport.jsonl").rejected == 0
    state = place.run("tasks")
    [tidy] = state["tasks"]
    assert statuses(state) == ["withdrawn", "satisfied", "withdrawn", "pending"]
    assert (tidy["active"]["goal"], tidy["active"]["repair"]) == ("g4", False)
    assert [(skill["goal"], skill["repair"]) for skill in tidy["queue"]] == [("g1", True)]
    assert {(*each["fact"], each["value"]): each["status"] for each in state["facts"]} == {
        ("inside", "block", "bowl", True): "superseded",
        ("at", "block", "shelf", True): "invalidated",
        ("at", "block", "floor", True): "active",
        ("at", "bowl", "shelf", True): "active",
    }
    [repair] = memory.log("repairs")
    assert (repair.value["task"], repair.value["goal"]) == ("tidy", "g1")
    chain = memory.audit(repair.offset, topic="repairs").chain
    assert [link.value["observation"] for link in chain if link.topic == "relations"] == ["f15-0", "f15-1"]

    before = memory.status()
    assert (memory.rebuild(), place.run("tasks"), len(values(memory, "repairs"))) == (before, state, 1)
    assert [each["goal"] for each in values(memory, "instructions")] == ["g1", "g2", "g4"]


def test_an_operator_starts_changes_cancels_retries_and_resumes(tmp_path):
    path = tmp_path / "task.json"
    path.write_text(
        "\ufeff" + json.dumps({"Task": "tidy", "goals": task(IN_BOWL, "at cup shelf")["goals"]}, indent=2)
    )
    assert as_json("task", "start", path)["tasks"][0]["active"]["instruction"] == "Put the block in the bowl."
    [queued] = as_json("task", "change", "tidy", "g2=On(cup, bowl)")["tasks"][0]["queue"]
    assert queued["instruction"] == "Put the cup on the bowl."
    assert as_json("task", "cancel", "tidy", "g2")["tasks"][0]["queue"] == []
    assert as_json("task", "retry", "tidy", "g2")["tasks"][0]["queue"] == [queued]
    assert as_json("task", "cancel", "tidy")["tasks"][0]["active"] is None
    assert as_json("task", "resume", "tidy")["tasks"][0]["active"]["goal"] == "g1"
    for arguments, cause in [
        (["task", "start", path], "exists"),
        (["task", "start", __file__], "one JSON object"),
        (["task", "cancel", "tdy"], "no task 'tdy'"),
        (["task", "change", "tidy", "g1=inside(block, vase)"], "unknown entity"),
        (["why", "block"], "A fact is"),
        (["why", "at vase shelf"], "'vase'"),
        (["run", "--executor", "no_such_module:arm"], "MODULE:FUNCTION"),
        (["predicates", "hung", "Hang it"], "needs a kind"),
    ]:
        result = waylog(*arguments)
        assert (result.exit_code > 0, cause in result.stderr) == (True, True), result.stderr


def test_why_goes_down_to_the_observations_and_shows_what_was_not_accepted(local):
    events = [task("at block shelf"), relation(1, "at bowl shelf", source="operator", observation="told")]
    events += [relation(time, IN_BOWL, confidence=0.9, observation=f"f{time}") for time in (2, 3)]
    as_json("ingest", local.file([*events, relation(4, "at block shelf", confidence=0.5)]))
    assert waylog("why", "at(block, shelf)").stdout.splitlines()[:6] == [
        "at(block, shelf): active, derived, confidence 0.9",
        "  inside(block, bowl): active, confidence 0.9",
        "    vision f2 at 2.0, ledger offset 2",
        "    vision f3 at 3.0, ledger offset 3",
        "  at(bowl, shelf): active, confidence 1",
        "    operator told at 1.0, ledger offset 1",
    ]
    assert "under gate.confidence" in as_json("why", "at", "block", "shelf")["candidates"][0]["reason"]


def test_a_replay_with_a_looser_gate_accepts_what_was_refused(local, memory):
    memory.ingest(local.file([task(IN_BOWL), *(relation(time, IN_BOWL, confidence=0.7) for time in (1, 2))]))
    memory.replay("loose", {"gate.confidence": 0.6})
    goals = [each.tasks().tasks[0].goals[0].status for each in (memory, local.memory(scope="loose"))]
    assert goals == ["pending", "satisfied"]


def test_a_file_whose_task_was_refused_can_be_mended_and_ingested_again(local, memory):
    seen = relation(1, IN_BOWL, source="operator")
    assert memory.ingest(local.file([task("in block bowl"), seen])).rejected == 2
    assert memory.ingest(local.file([task(IN_BOWL), seen])).rejected == 0
    assert memory.tasks().tasks[0].goals[0].status == "satisfied"


def test_eval_repair_gives_its_counts_for_each_strategy():
    result = as_json("eval", "repair", "--episodes", 3, "--seed", 1)
    assert (result["total"], result["correct"], result["wrong"]) == (3, 3, 0)
    assert result["strategies"]["no memory"]["repair_queued"] == 0 < result["repair_queued"]
