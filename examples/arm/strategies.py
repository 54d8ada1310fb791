"""Three ways to direct the arm through a task. Each returns whether it claims success."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

MAX_SECONDS, QUIET_FRAMES = 60, 8
"""An episode ends at this simulated time, or once no goal has been open or in doubt for so many frames."""
ATTEMPTS, SETTLE_SECONDS = 3, 5
"""The baselines have Waylog's default limits."""


@contextmanager
def running(memory, executor=None, **options):
    """Keep Waylog's processors going in a thread, and with them the connector of an executor."""
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        service = pool.submit(memory.run, executor, stop=stop, **options)
        try:
            yield service
        finally:
            stop.set()
        service.result()


def waylog(memory, arm, task):
    """Waylog instructs the arm, and has what was undone repaired."""
    memory.start_task(task)
    with running(memory, arm, clock=lambda: arm.time) as service:
        quiet_frames = 0
        while not service.done():
            with arm.lock:  # While the arm works, it runs the simulator itself.
                [state] = memory.tasks().tasks
                if arm.time >= MAX_SECONDS:
                    break
                if not state.active:
                    is_quiet = all(goal.status == "failed" or is_sure(goal) for goal in state.goals)
                    quiet_frames = quiet_frames + 1 if is_quiet else 0
                    if quiet_frames > QUIET_FRAMES:
                        break
                    arm.tick()
            time.sleep(0.01)
    return all(goal.status == "satisfied" for goal in memory.tasks().tasks[0].goals)


def is_sure(goal):
    """Return whether a goal is satisfied. One that evidence has put in doubt gives that as its reason."""
    return goal.status == "satisfied" and not goal.reason


def direct_update(memory, arm, task):
    """REMM's baseline: evidence updates the facts, but a goal that was reached stays reached."""
    reached = set()

    def is_reached(fact):
        beliefs = memory.tasks().facts
        reached.update(belief.fact for belief in beliefs if belief.value and belief.status == "active")
        return fact in reached

    facts = [tuple(goal["fact"]) for goal in task["goals"]]
    memory.start_task({**task, "waits": True})  # It only watches.
    with running(memory):
        for fact in facts:
            for _ in range(ATTEMPTS):
                if not is_reached(fact) and arm.put(*fact[1:]):
                    deadline = arm.time + SETTLE_SECONDS
                    while not is_reached(fact) and arm.time < deadline:
                        arm.tick()
        return all(map(is_reached, facts))


def no_memory(memory, arm, task):
    """The other baseline: a goal is reached when the arm says so. Waylog's tracks only aim the arm."""
    memory.start_task({**task, "waits": True})
    with running(memory):
        finished = [any(arm.put(*goal["fact"][1:]) for _ in range(ATTEMPTS)) for goal in task["goals"]]
    return all(finished)


STRATEGIES = {"waylog": waylog, "direct update": direct_update, "no memory": no_memory}
