"""What one ledger record does to the tasks: reports, dispatch at stationary boundaries, and the outputs."""

from itertools import count

from waylog.projections.outputs import Cause
from waylog.projections.tasks import errands
from waylog.projections.tasks.queueing import update_goals, update_queue
from waylog.projections.tasks.skills import compile_skill, sought
from waylog.projections.tasks.tasks import Errand, Robot, Running, Task, Tasks
from waylog.projections.tasks.things import Things
from waylog.projections.trajectory import Trajectories
from waylog.schemas.events import PoseMeasured
from waylog.schemas.identity import short_hash
from waylog.schemas.records import Output
from waylog.schemas.settings import Settings
from waylog.schemas.task_events import SkillReported
from waylog.schemas.task_records import (
    GoalChanged,
    GoalState,
    InstructionIssued,
    PlanChanged,
    PlanState,
    RepairQueued,
)


def plan_state(task: Task, robot: Robot) -> PlanState:
    running = robot.running_for(task)
    return PlanState(
        task.name, task.status, running.skill.state if running else None, [s.state for s in task.queue]
    )


class Planner:
    """`open` each task before changing it. `finish` then brings them all to rest, and says what changed."""

    def __init__(
        self,
        things: Things,
        tasks: Tasks,
        trajectories: Trajectories,
        settings: Settings,
        cause: Cause,
        now: float,
        received: float,
    ) -> None:
        self.things, self.tasks, self._settings = things, tasks, settings
        self._trajectories = trajectories
        self._cause, self._now, self._received = cause, now, received
        self._before: dict[str, tuple[PlanState | None, dict[str, GoalState]]] = {}
        self._rules: dict[str, list[str]] = {}
        self._issued: list[Output] = []

    def open(self, task: Task, rule: str | None = None) -> Robot:
        is_new = task.name not in self.tasks
        robot = self.tasks.robots.get(task.robot) or Robot(task.robot, task.name)
        if task.name not in self._before:
            goals = {goal.goal: goal for goal in task.goal_states()}
            self._before[task.name] = (None, {}) if is_new else (plan_state(task, robot), goals)
        self._rules.setdefault(task.name, []).extend([rule] if rule else [])
        self.tasks.save(task, robot)
        return robot

    def report(self, report: SkillReported) -> None:
        """An executor's word ends a skill, and never satisfies a goal."""
        task = self.tasks[report.task]
        goal, running = task.goal(report.goal), self.tasks.robots[task.robot].running_for(task)
        if (
            not running
            or running.skill.goal != goal.name
            or report.instruction not in (None, running.instruction.id)
        ):
            return  # Stale.
        robot = self.open(task)
        running.problem = report.reason if report.status == "unreachable" else None
        if report.status == "started" and running.started is None:
            running.started = self._received
        elif report.status in ("finished", "failed") and report.stationary and not running.stopping:
            self.open(task, f"skill.{report.status}")
            self._end_skill(task, robot, running)
            if (
                report.status == "finished"
                and goal.is_wanted
                and robot.task == task.name
                and self.tasks.is_current(task)
            ):
                robot.settles = self._now + self._settings.task_settle
        elif report.status not in ("started", "unreachable") and report.stationary:
            self.withdraw_instruction(task)
            if report.status == "expired" and task.status == "open":
                task.status, task.reason = "paused", "an instruction expired before the executor began it"
        self.open(self.tasks[robot.task])

    def arrive(self, pose: PoseMeasured) -> None:
        """Only a pose that comes after an errand has begun can end it: an older one may be out of date."""
        if (robot := self.tasks.robots.get(pose.robot)) and (
            errand := (task := self.tasks[robot.task]).errand
        ):
            goal = task.goals[errands.GOAL]
            if goal.is_wanted and errands.is_within(
                (pose.x, pose.y), errand.destination, self._settings.task_arrival
            ):
                self.open(task)
                goal.status = "satisfied"

    def stop(self, task: Task, running: Running) -> None:
        if running.started is None or task.recording_ended:
            self.withdraw_instruction(task)
        else:
            running.stopping = True  # The robot may be moving. Only a stationary report ends the skill.

    def withdraw_instruction(self, task: Task) -> None:
        """End the active skill for a cause that is not the robot's, so that it costs its goal no attempt."""
        robot = self.open(task, "skill.withdraw")
        if running := robot.running_for(task):
            goal = task.goals[running.skill.goal]
            goal.fruitless = max(0, goal.fruitless - 1)
            self._end_skill(task, robot, running)

    def finish(self) -> list[Output]:
        for robot in self.tasks.robots.values():
            if robot.settles is not None and robot.settles <= self._now:
                self.open(self.tasks[robot.task])
        for name in list(self._before):
            self._advance(self.tasks[name])
        for robot in self.tasks.robots.values():
            while self._end_errand(robot):
                self._advance(self.tasks[robot.task])
        return [
            *(change for name in self._before for change in self._changes(self.tasks[name])),
            *self._issued,
        ]

    def _end_skill(self, task: Task, robot: Robot, running: Running) -> None:
        robot.running, goal = None, task.goals[running.skill.goal]
        if goal.is_wanted and self.tasks.is_current(task):
            queued = task.take(goal.name)
            repair = running.skill.repair or bool(queued and queued.repair)
            task.queue.insert(0, compile_skill(self.things, task, goal, repair=repair))

    def _advance(self, task: Task) -> None:
        robot = self.tasks.robots[task.robot]
        is_current = self.tasks.is_current(task)
        is_newest = robot.task == task.name
        settling = task.goals[task.queue[0].goal] if robot.settles is not None and task.queue else None
        if task.status != "watching":  # What is shown meanwhile is neither progress nor a disturbance.
            update_goals(self.things, task, is_current, self._settings)
        if not is_current:
            task.queue = []
            return
        if not is_newest:  # It waits for an errand, whose skill and whose settling are not its own.
            self._update_queue(task, Robot(robot.name, task.name, robot.running_for(task)))
            return
        if robot.settles is not None and (
            robot.settles <= self._now or not (settling and settling.is_wanted)
        ):
            robot.settles = None
        if robot.settles is None and not robot.running:
            for goal in task.goals.values():
                if goal.is_wanted and goal.fruitless >= self._settings.task_attempts:
                    goal.status, goal.reason = "failed", f"{goal.fruitless} attempts did not reach it"
        self._update_queue(task, robot)
        if robot.settles is None and not robot.running and task.status == "open":
            self._dispatch(task, robot)

    def _end_errand(self, robot: Robot) -> bool:
        """If the robot's errand is over, or is no longer of use, go back to the task that it interrupted."""
        task = self.tasks[robot.task]
        if not (task.errand and task.errand.interrupts):
            return False
        waiting, arrive = self.tasks[task.errand.interrupts], task.goals[errands.GOAL]
        served = waiting.goals[task.errand.serves] if task.errand.serves else None
        if served and task.status != "cancelled" and (waiting.status == "cancelled" or not served.is_wanted):
            self.open(task, "task.cancel")
            task.status, task.queue = "cancelled", []
            if running := robot.running_for(task):
                self.stop(task, running)
        if robot.running_for(task) or (arrive.is_wanted and task.status != "cancelled"):
            return False
        self.open(waiting, "task.resume")
        robot.task, robot.settles = waiting.name, None
        if served and served.is_wanted and arrive.status == "failed":
            served.status, served.reason = "failed", f"the robot did not get to the {arrive.fact[2]}"
        if served and not served.is_wanted:
            served.is_approached = False
        return True

    def _approach(self, task: Task, robot: Robot) -> bool:
        """Start an errand, if the next skill is a repair of a thing that was last seen far off."""
        goal, thing = task.goals[task.queue[0].goal], sought(self.things, task.queue[0])
        if goal.is_approached or not (thing and thing.last_seen and (viewpoint := thing.last_seen.viewpoint)):
            return False
        pose = self._trajectories.latest(robot.name)
        if pose is None or errands.is_within(pose.position, viewpoint, self._settings.task_reach):
            return False
        names = (f"goto-{short_hash(task.name, goal.name, n)[:8]}" for n in count())
        name = next(name for name in names if name not in self.tasks)
        errand = errands.errand_task(name, task, thing.name, Errand(viewpoint, task.name, goal.name))
        self.open(errand, "task.start")
        goal.is_approached, robot.task = True, name
        self._advance(errand)
        return True

    def _update_queue(self, task: Task, robot: Robot) -> None:
        for rule, skill in update_queue(self.things, task, robot):
            self._rules[task.name].append(rule)
            if rule == "repair.queue":
                fact = task.goals[skill.goal].fact
                self._issued.append(
                    RepairQueued(
                        task.robot, task.name, skill.goal, fact, skill.text, task.live, **self._cause.output()
                    )
                )

    def _dispatch(self, task: Task, robot: Robot) -> None:
        while task.queue and not task.goals[task.queue[0].goal].is_wanted:
            self._rules[task.name].append("skill.skip")
            del task.queue[0]
        if not task.queue or self._approach(task, robot):
            return
        skill = task.queue.pop(0)
        goal = task.goals[skill.goal]
        goal.is_approached = False
        goal.attempts += 1
        goal.fruitless += 1
        instruction = InstructionIssued(
            id=short_hash(task.id, task.name, goal.name, goal.attempts),
            robot=robot.name,
            task=task.name,
            goal=goal.name,
            attempt=goal.attempts,
            text=skill.text,
            # A live event's own time may be a simulator's, or from a clock that was never set.
            expires=(self._received if task.live else self._now) + self._settings.task_expiry,
            steps=list(skill.steps),
            repair=skill.repair,
            live=task.live,
            destination=task.errand.destination if task.errand else None,
            **self._cause.output(),
        )
        robot.running = Running(skill, instruction, goal.fact)
        self._rules[task.name].append("skill.dispatch")
        self._issued.append(instruction)

    def _changes(self, task: Task) -> list[Output]:
        plan, goals = self._before[task.name]
        changes: list[Output] = [
            GoalChanged(goals.get(goal.goal), goal, **self._cause.mutation(f"goal.{goal.status}"))
            for goal in task.goal_states()
            if goal != goals.get(goal.goal)
        ]
        if (after := plan_state(task, self.tasks.robots[task.robot])) != plan:
            rule = ", ".join(dict.fromkeys(self._rules[task.name])) or "skill.recompile"
            changes.append(PlanChanged(plan, after, **self._cause.mutation(rule)))
        return changes
