"""Executors that die, forget or hang, and reports that the fold leaves out."""

import dataclasses
import socket
import subprocess
import sys
import time
from threading import Event
from types import SimpleNamespace

import pytest

from tests.support import eventually, running, task, values
from tests.tasks.robot import HttpRobot
from tests.tasks.test_executors import IN_BOWL, view
from waylog.cli.task_display import format_overview
from waylog.connectors.executors import connector, function, http
from waylog.connectors.executors.connector import OVERDUE_REASON
from waylog.connectors.executors.executor import LOST_OUTCOME
from waylog.projections.fold import HANDLERS
from waylog.projections.tasks.planner import Planner
from waylog.schemas.task_events import SkillReported


@pytest.fixture
def robot():
    robot = HttpRobot()
    with robot.serving() as robot.url:
        yield robot


def reports(memory, status):
    return [report for report in values(memory, "reports") if report["status"] == status]


def await_looks(robot, count=3):
    requests = len(robot.requests)
    eventually(lambda: len(robot.requests) >= requests + count)


def assert_three_attempts_were_lost(memory, given):
    assert [attempt for attempt, _ in given] == ["1", "2", "3"]
    assert len({id for _, id in given}) == 3
    assert view(memory).goals[0].reason == "3 attempts did not reach it"
    assert [(report["instruction"], report["reason"]) for report in reports(memory, "failed")] == [
        (id, LOST_OUTCOME.reason) for _, id in given
    ]


@pytest.mark.slow
@pytest.mark.parametrize("behaviour", ["die", "hang"])
def test_a_function_whose_process_dies_in_each_attempt_fails_its_goal(local, memory, behaviour):
    memory.start_task(task(IN_BOWL))
    given = []
    for _ in range(3):
        process = local.start("run", "--executor", f"tests.tasks.fatal:{behaviour}")
        given.append(process.stdout.readline().split())
        if behaviour == "hang":
            process.kill()
        assert process.wait() == -9
    calls = []
    with running(memory, calls.append):
        eventually(lambda: calls or view(memory).goals[0].status == "failed")
    assert_three_attempts_were_lost(memory, given)
    assert calls == []


@pytest.mark.slow
@pytest.mark.parametrize("behaviour", ["die", "hang"])
def test_an_http_executor_that_dies_in_each_attempt_fails_its_goal(local, memory, behaviour, monkeypatch):
    monkeypatch.setattr(http, "TIMEOUT_SECONDS", 2)
    memory.start_task(task(IN_BOWL))
    listener = local.stack.enter_context(socket.create_server(("127.0.0.1", 0)))

    def start():
        command = [sys.executable, "-m", "tests.tasks.fatal", str(listener.fileno()), behaviour]
        process = subprocess.Popen(command, pass_fds=[listener.fileno()], stdout=subprocess.PIPE, text=True)
        local.stack.enter_context(process)
        local.stack.callback(process.kill)
        return process

    given = []
    with running(memory, f"http://127.0.0.1:{listener.getsockname()[1]}"):
        for _ in range(3):
            process = start()
            given.append(process.stdout.readline().split())
            if behaviour == "hang":
                process.kill()
            assert process.wait() == -9
        start()
        eventually(lambda: view(memory).goals[0].status == "failed")
    assert_three_attempts_were_lost(memory, given)


@pytest.mark.slow
def test_a_skill_that_an_earlier_connector_began_costs_an_attempt_when_it_is_forgotten(memory, robot):
    memory.start_task(task(IN_BOWL))
    with running(memory, robot.url):
        eventually(lambda: robot.executed)
    with running(memory, robot.url):
        await_looks(robot, 2)
        robot.outcomes.clear()
        eventually(lambda: len(robot.executed) == 2)
    assert [instruction["attempt"] for instruction in robot.executed] == [1, 2]


@pytest.mark.slow
def test_a_put_that_is_answered_with_an_error_costs_no_attempt(memory, robot):
    robot.failing = lambda method: 503 if method == "PUT" and robot.requests.count("PUT") < 3 else None
    memory.start_task(task(IN_BOWL))
    with running(memory, robot.url):
        assert eventually(lambda: robot.executed)[0]["attempt"] == 1


@pytest.mark.slow
def test_the_wait_for_an_executor_to_take_a_skill_is_no_part_of_its_timeout(memory, robot, monkeypatch):
    memory.settings({"task.timeout": 100})
    memory.start_task(task(IN_BOWL))
    robot.failing = lambda method: 503 if method == "PUT" else None
    with running(memory, robot.url):
        eventually(lambda: reports(memory, "unreachable"))
        later = SimpleNamespace(time=lambda: time.time() + 150, monotonic=time.monotonic)
        monkeypatch.setattr(connector, "time", later)
        await_looks(robot, 2)
        robot.failing = lambda method: None
        eventually(lambda: robot.executed)
        await_looks(robot)
    assert robot.cancelled == []


def test_a_function_that_hangs_shows_as_the_reason_until_it_returns(memory):
    memory.settings({"task.timeout": 0.1, "task.attempts": 1})
    memory.start_task(task(IN_BOWL))
    released = Event()
    with running(memory, lambda instruction: released.wait(60)):
        assert eventually(lambda: view(memory).reason) == OVERDUE_REASON
        assert f"open, live ({OVERDUE_REASON})" in format_overview(memory.tasks())
        released.set()
        eventually(lambda: view(memory).goals[0].status == "failed")
    assert view(memory).reason is None


@pytest.mark.slow
def test_the_reason_follows_an_http_executor_that_hangs_goes_down_and_comes_back(memory, robot):
    memory.settings({"task.timeout": 0.1})
    memory.start_task(task(IN_BOWL))
    with running(memory, robot.url):
        eventually(lambda: view(memory).reason == OVERDUE_REASON)
        robot.failing = lambda method: 503 if method == "DELETE" else None
        eventually(lambda: "503" in view(memory).reason)
        robot.failing = lambda method: None
        eventually(lambda: view(memory).reason == OVERDUE_REASON)
        await_looks(robot, 14)
    assert [report["status"] for report in values(memory, "reports")] == ["started", *["unreachable"] * 3]


def pause_at(monkeypatch, status, *, is_folded):
    """Pause the task at its first report of that status: just after it is folded, or by its fault."""
    fold, offsets = Planner.report, []

    def pausing(planner, report):
        if report.status == status and not offsets:
            offsets.append(planner.cause.offset)
        fold(planner, report)
        if planner.cause.offset in offsets:
            if not is_folded:
                raise ZeroDivisionError("made to raise")
            planner.open(paused := planner.tasks[report.task])
            paused.status, paused.reason = "paused", "a fault"

    monkeypatch.setitem(HANDLERS, SkillReported, dataclasses.replace(HANDLERS[SkillReported], tasks=pausing))


@pytest.mark.slow
@pytest.mark.parametrize("is_folded", [True, False])
def test_an_instruction_is_held_back_while_its_task_is_paused(memory, robot, monkeypatch, is_folded):
    monkeypatch.setattr(connector, "IDLE_SECONDS", 0.05)
    pause_at(monkeypatch, "started", is_folded=is_folded)
    memory.start_task(task(IN_BOWL))
    with running(memory, robot.url):
        eventually(lambda: view(memory).status == "paused")
        await_looks(robot)
        assert robot.executed == []
        memory.resume_task("tidy")
        eventually(lambda: robot.executed)
    assert reports(memory, "failed") == []


def test_a_clean_stop_before_the_function_was_called_costs_no_attempt(memory, monkeypatch):
    pause_at(monkeypatch, "started", is_folded=True)
    memory.settings({"task.attempts": 1})
    memory.start_task(task(IN_BOWL))
    calls = []
    with running(memory, calls.append):
        eventually(lambda: view(memory).status == "paused")
    assert calls == []
    memory.resume_task("tidy")
    with running(memory, calls.append):
        eventually(lambda: calls or view(memory).goals[0].status == "failed")
    assert len(calls) == 1


@pytest.mark.slow
@pytest.mark.parametrize("is_pause_seen", [True, False])
def test_a_report_that_was_set_aside_is_sent_again_after_a_resume(memory, robot, monkeypatch, is_pause_seen):
    pause_at(monkeypatch, "failed", is_folded=False)
    robot.behave = lambda instruction: "failed" if instruction["attempt"] == 1 else None
    if not is_pause_seen:
        monkeypatch.setattr(connector, "BUSY_SECONDS", 1.5)
    memory.start_task(task(IN_BOWL))
    with running(memory, robot.url):
        eventually(lambda: view(memory).status == "paused")
        if is_pause_seen:
            await_looks(robot, 8)
        assert len(reports(memory, "failed")) == 1
        memory.resume_task("tidy")
        eventually(lambda: len(robot.executed) == 2)
    assert len(reports(memory, "failed")) == 2


def test_a_function_that_outlives_its_run_is_not_called_again_beside_itself(memory, monkeypatch):
    monkeypatch.setattr(function, "CLOSE_SECONDS", 0.01)
    memory.start_task(task(IN_BOWL))
    released, calls = Event(), []

    def hang(instruction):
        calls.append(released.is_set())
        released.wait(60)

    with running(memory, hang):
        eventually(lambda: calls)
    monkeypatch.setattr(connector, "BUSY_SECONDS", 0.01)
    looks, outcome = [], function.FunctionExecutor.outcome
    monkeypatch.setattr(function.FunctionExecutor, "outcome", lambda *it: looks.append(1) or outcome(*it))
    with running(memory, hang):
        eventually(lambda: len(looks) > 5)
        assert len(reports(memory, "started")) == 1
        released.set()
        eventually(lambda: len(calls) > 1)
    assert calls[:2] == [False, True]


@pytest.mark.slow
def test_reports_are_dated_by_the_clock_that_run_is_given(memory):
    memory.start_task({"task": "air", "time": 0, "goals": [{"goal": "g1", "fact": ["open", "door"]}]})
    with running(memory, lambda instruction: False, clock=lambda: 7.0):
        eventually(lambda: memory.tasks().tasks[0].goals[0].status == "failed")
    assert {record.value["time"] for record in memory.log("reports")} == {7.0}
