import time
from itertools import count
from threading import Event

import pytest

from tests.processors.test_recovery import CRASHING
from tests.support import eventually, frame, pose, relation, report, running, task, values
from tests.tasks.jobs import job
from tests.tasks.robot import HttpRobot
from waylog import WaylogError
from waylog.connectors import feed
from waylog.processors import sequencer
from waylog.projections.tasks import tasks

pytestmark = pytest.mark.slow

IN_BOWL = "inside block bowl"
DISTURBED = [
    task(IN_BOWL),
    relation(1, IN_BOWL, source="operator"),
    report(2, "g1"),
    relation(3, "at block floor", source="operator"),
]


@pytest.fixture
def robot():
    robot = HttpRobot()
    with robot.serving() as robot.url:
        yield robot


def see(memory, *facts):
    memory.append(*(relation(time.time(), " ".join(fact), source="operator") for fact in facts), wait=False)


def view(memory, name="tidy"):
    return next(each for each in memory.tasks().tasks if each.task == name)


def done(memory):
    return view(memory).active is None and all(goal.status == "satisfied" for goal in view(memory).goals)


def prove_attached(memory, robot):
    """Only this instruction, of a robot that had none, reaches the executor."""
    memory.start_task(task("on cup tray", name="probe", robot="other"))
    eventually(lambda: robot.executed)
    requests = len(robot.requests)
    eventually(lambda: len(robot.requests) > requests + 2)
    assert ([each["task"] for each in robot.executed], robot.notices) == (["probe"], [])


def test_a_run_comes_by_the_connectors_clock_when_no_event_moves_the_ledgers(memory):
    calls = []

    def arm(instruction):
        calls.append(instruction.text)
        see(memory, *instruction.steps)

    goals = "a: open fridge once", "b: closed fridge once after a"
    with running(memory, arm):
        memory.start_task(job(*goals, time=time.time(), schedule="every second"))
        eventually(lambda: len(calls) >= 4)
    assert calls[:4] == ["Open the fridge.", "Close the fridge."] * 2


def ticks(memory):
    return [event["time"] for event in values(memory, "reports") if event["type"] == "tick"]


def test_a_simulators_deadline_is_waited_out_and_no_wall_time_reaches_its_clock(memory):
    soon = job("a: open fridge", name="soon", time=102, deadline=102.5, priority=1)
    memory.append(pose(102), soon, job("a: on cup tray", time=102, deadline=5000, priority=0))
    with running(memory, lambda instruction: True):
        eventually(lambda: view(memory, "soon").late and ticks(memory))
    assert ticks(memory)[0] == pytest.approx(102.5)
    assert not view(memory).late


@pytest.mark.parametrize("behind", [3 * 3600, 1e9], ids=["hours old", "a simulator"])
def test_a_wall_time_comes_whatever_the_robots_clock_reads_and_raises_no_alert(memory, behind):
    memory.append(*frame(time.time() - behind, 0, 0, "pallet"))
    memory.alert("blocked", find="pallet", seconds=3600)
    memory.start_task(job("a: open fridge", time=time.time(), deadline=(due := time.time() + 1), waits=True))
    with running(memory, lambda instruction: True):
        eventually(lambda: view(memory).late)
    assert due < ticks(memory)[0] <= time.time()
    assert values(memory, "alerts") == []


def test_a_callable_carries_out_a_task_and_the_repair_that_a_notice_announced(place):
    memory, calls = place.memory(), []

    def arm(instruction):
        calls.append(instruction.text)
        if len(calls) == 1:
            raise RuntimeError("the block slipped")
        see(memory, *instruction.steps)

    arm.notice = lambda repair: calls.append(f"notice of {repair.goal}")
    with running(memory, arm):
        memory.start_task(task(IN_BOWL, "at bowl shelf"))
        eventually(lambda: done(memory))
        see(memory, ["at", "block", "floor"])
        eventually(lambda: len(calls) == 5 and done(memory))
    put, move = "Put the block in the bowl.", "Move the bowl to the shelf."
    assert calls[:3] == [put, put, move]
    assert sorted(calls[3:]) == ["Put the block in the bowl at the shelf.", "notice of g1"]
    assert "slipped" in next(
        each["reason"] for each in values(memory, "reports") if each["status"] == "failed"
    )


def test_a_finished_skill_without_evidence_is_retried_though_no_event_comes(memory):
    memory.settings({"task.settle": 0.1})
    attempts = []
    with running(memory, lambda instruction: attempts.append(instruction.attempt)):
        memory.start_task(task(IN_BOWL))
        eventually(lambda: view(memory).goals[0].status == "failed")
    assert attempts == [1, 2, 3]


def test_an_ingested_recording_never_moves_a_robot(place, robot):
    memory = place.memory()
    with running(memory, robot.url):
        memory.ingest(place.file([*DISTURBED, {"type": "resume", "time": 4, "task": "tidy"}]))
        memory.resume_task("tidy")
        assert view(memory).active.repair
        prove_attached(memory, robot)


def test_a_replay_or_an_export_of_a_live_task_never_moves_a_robot(local, memory, robot):
    memory.append(*DISTURBED)
    memory.export(local.home / "export.jsonl")
    for scope in ("replayed", "imported"):
        copy = local.memory(scope=scope)
        with running(copy, robot.url):
            memory.replay(scope) if scope == "replayed" else copy.ingest(local.home / "export.jsonl")
            assert copy.status() == memory.status()
            prove_attached(copy, robot)
        robot.executed.clear()


def test_a_rebuild_never_moves_a_robot(place, robot):
    memory = place.memory()
    memory.append(*DISTURBED, relation(4, IN_BOWL, source="operator"), report(5, "g1"))
    memory.cancel_task("tidy")
    issued = values(memory, "instructions")
    memory.rebuild()
    assert values(memory, "instructions") == issued
    with running(memory, robot.url):
        prove_attached(memory, robot)


def test_a_cancelled_instruction_never_moves_a_robot_even_if_the_cancel_is_still_on_its_way(local, robot):
    memory = local.memory(batch_size=1)
    ticks = [{"type": "tick", "time": time} for time in range(200)]
    memory.append(task(IN_BOWL), *ticks, {"type": "cancel", "time": 0, "task": "tidy"}, wait=False)
    with running(memory, robot.url):
        prove_attached(memory, robot)


def test_an_expired_instruction_pauses_its_task_until_it_is_resumed(memory, robot):
    memory.settings({"task.expiry": 0})
    memory.start_task(task(IN_BOWL))
    memory.settings({"task.expiry": 600})
    with running(memory, robot.url):
        eventually(lambda: view(memory).status == "paused")
        prove_attached(memory, robot)
        memory.resume_task("tidy")
        eventually(lambda: len(robot.executed) == 2)
    assert (robot.executed[1]["task"], robot.executed[1]["attempt"]) == ("tidy", 2)


def test_new_rules_pause_a_live_task_until_it_is_resumed(memory, robot, monkeypatch):
    memory.start_task(task(IN_BOWL))
    for module in (sequencer, tasks):
        monkeypatch.setattr(module, "RULES_VERSION", module.RULES_VERSION + 1)
    assert view(memory).status == "paused"
    with running(memory, robot.url):
        prove_attached(memory, robot)
        assert memory.resume_task("tidy").tasks[1].status == "open"
        eventually(lambda: len(robot.executed) == 2)


def test_a_scope_with_an_open_live_task_refuses_recordings(local, memory):
    memory.start_task(task(IN_BOWL))
    path = local.file(DISTURBED[1:])
    with pytest.raises(WaylogError, match="live task 'tidy' is open"):
        memory.ingest(path)
    memory.cancel_task("tidy")
    assert memory.ingest(path).rejected == 0


def test_the_fold_refuses_a_recording_that_was_under_way_when_the_task_started(local, memory, monkeypatch):
    real = feed.append

    def racing(log, scope, events):
        memory.start_task(task(IN_BOWL))
        real(log, scope, events)

    monkeypatch.setattr(feed, "append", racing)
    assert memory.ingest(local.file(DISTURBED[1:])).rejected == 3
    assert (memory.tasks().facts, len(values(memory, "instructions"))) == ([], 1)


def test_a_replay_and_an_export_leave_out_what_a_live_task_kept_out(local, memory, monkeypatch):
    memory.start_task(task(IN_BOWL))
    with monkeypatch.context() as patch:
        patch.setattr(
            feed, "_check_recording", lambda *_: None
        )  # As when the task starts during the recording.
        assert memory.ingest(local.file(frame(1, 0, 0, "cup", "sofa"))).rejected == 2
    memory.append(*frame(2, 9, 0, "cup"))
    memory.export(path := local.home / "export.jsonl")
    assert '"vectors":{"cup":' in path.read_text().replace(" ", "")
    restored = local.memory(scope="restored")
    restored.ingest(path)
    assert restored.status().digest == memory.replay("again").digest == memory.status().digest


def test_a_live_task_does_not_wait_for_a_recordings_unfinished_skill(local, memory):
    memory.ingest(local.file(DISTURBED))
    memory.start_task(task("on cup tray", name="now"))
    assert (view(memory).active, view(memory, "now").active.goal) == (None, "g1")


def test_a_recorded_task_cannot_take_the_place_of_a_skill_that_is_moving_the_robot(local, memory):
    memory.ingest(local.file(DISTURBED))
    memory.start_task(task("on cup tray", name="now"))
    memory.append(report(9, "g1", "started", "now"))
    memory.resume_task("tidy")
    assert (view(memory).active, view(memory, "now").active.goal) == (None, "g1")
    with pytest.raises(WaylogError, match="live task 'now'"):
        memory.ingest(local.file(DISTURBED[1:]))
    assert memory.replay("again").digest == memory.status().digest


@pytest.mark.parametrize("how", ["changed", "displaced"])
def test_an_instruction_that_was_replaced_before_it_began_never_moves_a_robot(memory, robot, how):
    memory.start_task(task("at block shelf"))
    if how == "changed":
        memory.change_task("tidy", {"g1": "at block table"})
    else:
        memory.start_task(task("at block table", name="newer"))
    with running(memory, robot.url):
        assert eventually(lambda: robot.executed)[0]["text"] == "Move the block to the table."


def test_a_clean_stop_ends_the_running_call_so_that_its_id_never_comes_again(memory):
    ids = []
    memory.start_task(task(IN_BOWL))
    for runs in range(1, 5):
        with running(
            memory, lambda instruction: (ids.append(instruction.id), instruction.cancelled.wait(60))
        ):
            eventually(lambda runs=runs: len(ids) == runs)
    assert len(set(ids)) == 4


def test_an_executor_that_is_down_is_reported_and_costs_no_attempt(memory, robot, caplog):
    robot.failing = lambda method: 503
    with running(memory, robot.url):
        memory.start_task(task(IN_BOWL))
        assert "503" in eventually(lambda: view(memory).reason)
        robot.failing = lambda method: None
        eventually(lambda: robot.executed and not view(memory).reason)
    assert [each["attempt"] for each in robot.executed] == [1]
    assert "unreachable" in caplog.text


def test_an_instruction_that_the_executor_declines_is_a_failed_attempt(memory, robot):
    robot.failing = lambda method: 422 if method == "PUT" else None
    with running(memory, robot.url):
        memory.start_task(task(IN_BOWL))
        eventually(lambda: view(memory).goals[0].status == "failed")
    assert robot.requests.count("PUT") == 3


def test_a_skill_that_hangs_is_cancelled_and_confirmed_stopped_before_the_next_attempt(memory, robot):
    memory.settings({"task.timeout": 0.2})
    with running(memory, robot.url):
        memory.start_task(task(IN_BOWL))
        eventually(lambda: len(robot.cancelled) >= 2)
        robot.outcomes[robot.cancelled[0]] = {"status": "failed", "stationary": False}
        eventually(lambda: len(robot.cancelled) >= 4)
        assert len(robot.executed) == 1
        robot.stop(robot.cancelled[0], "failed")
        eventually(lambda: len(robot.executed) == 2)


def test_cancelling_a_task_stops_the_callable_that_is_running(memory):
    began, stopped = Event(), []
    with running(memory, lambda instruction: (began.set(), stopped.append(instruction.cancelled.wait(60)))):
        memory.start_task(task(IN_BOWL, "on cup tray"))
        began.wait(60)
        memory.cancel_task("tidy")
        eventually(lambda: view(memory).active is None)
    assert stopped == [True]


def test_of_two_connectors_only_one_acts_and_each_robot_can_have_its_own(place):
    memory, calls = place.memory(), []

    def arm(instruction):
        calls.append(instruction.robot)
        see(memory, *instruction.steps)

    with running(memory, arm, robot="robot"), running(place.memory(), arm, robot="robot"):
        memory.start_task(task("on cup tray", name="other", robot="other"))
        memory.start_task(task(IN_BOWL, "at bowl shelf"))
        eventually(lambda: done(memory))
    assert calls == ["robot", "robot"]


def test_a_connector_killed_at_any_point_loses_no_instruction_and_repeats_none(new_place, robot):
    for moment in count():
        place = new_place()
        memory = place.memory()
        memory.start_task(task(IN_BOWL))
        robot.executed, robot.requests = [], []
        robot.behave = lambda instruction, memory=memory: see(memory, *instruction["steps"]) or "finished"
        process = place.start(moment, "run", "--executor", robot.url, program=CRASHING)
        eventually(lambda p=process, m=memory: p.poll() is not None or done(m))
        if process.poll() is None:
            process.terminate()
            assert process.wait() in (0, -9)
            break
        with running(memory, robot.url):
            eventually(lambda memory=memory: done(memory))
        assert [(each["goal"], each["attempt"]) for each in robot.executed] == [("g1", 1)]
        assert robot.requests.count("PUT") == 1, f"killed at moment {moment}"
    assert moment > 20
