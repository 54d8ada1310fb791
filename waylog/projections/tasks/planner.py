"""What one ledger record does to the tasks: reports, dispatch at stationary boundaries, and the outputs."""

from collections.abc import Callable
from itertools import chain
from typing import cast

from waylog.projections.clocks import Clocks
from waylog.projections.outputs import Cause
from waylog.projections.step import Step
from waylog.projections.task_map import FinishedSkill, TaskMap
from waylog.projections.tasks import gate, navigation, progress, repair_window
from waylog.projections.tasks.journal import TaskJournal
from waylog.projections.tasks.revision import BeliefRevision
from waylog.projections.tasks.rivals import Rivals
from waylog.projections.tasks.skill_queue import update_queue
from waylog.projections.tasks.skills import compile_skill
from waylog.projections.tasks.tasks import (
    EvidenceWait,
    Goal,
    RobotState,
    RunningSkill,
    Skill,
    Task,
    TaskTable,
)
from waylog.schemas.identity import short_hash
from waylog.schemas.records import Output
from waylog.schemas.task_events import SkillReported
from waylog.schemas.task_records import InstructionIssued, RepairQueued

ROUNDS_PER_GOAL = 20
"""Planning that takes more rounds than this for each goal is in a loop. A goal needs a few at most."""


class Planner(TaskJournal):
    """The planner for one ledger record, which updates goals and queues and dispatches skills.

    `open` each task before changing it. `finish` then brings them all up to date, and says what changed.
    """

    def __init__(
        self,
        revision: BeliefRevision,
        tasks: TaskTable,
        map: TaskMap,
        clocks: Clocks,
        step: Step,
        cause: Cause,
    ) -> None:
        super().__init__(tasks, cause)
        self.revision, self.entities, self.step = revision, revision.entities, step
        self.map, self._clocks, self._settings = map, clocks, step.settings
        self._due_robots: dict[str, None] = {}

    def open(self, task: Task, rule: str | None = None) -> RobotState:
        """Open a task as the journal does, and bring its goals up to date if it was shelved."""
        robot = super().open(task, rule)
        if task.is_shelved:
            progress.catch_up(self.entities, task, robot)
        return robot

    def now(self, robot: str) -> float:
        """Return the time on the clock by which a robot's tasks run."""
        return self._clocks.task_time(robot)

    def report(self, report: SkillReported) -> None:
        """Apply an executor's report on the running skill. It may end a skill, but satisfies no goal."""
        task = self.tasks[report.task]
        goal, running = task.goal(report.goal), self.tasks.robots[task.robot].running_for(task)
        if not running or running.skill.goal != goal.name:
            return  # Stale.
        if report.instruction not in (None, running.instruction.id):
            return  # It is about an earlier attempt.
        robot = self.open(task)
        running.problem = report.reason if report.status == "unreachable" else None
        if report.status == "started" and running.started is None:
            running.started = self.step.entry.received
        elif report.status in ("finished", "failed") and report.stationary and not running.stopping:
            self.open(task, f"skill.{report.status}")
            self._end_skill(task, robot, running)
            if report.status == "finished" and not task.drive:
                gate.note_put_down(self.entities, running.skill.steps, self.step.offset)
            if report.status == "finished" and running.serves(goal):
                task.stale_until.pop(goal.name, None)
                if task.things:
                    finished = FinishedSkill(running.instruction.offset, self.step.offset)
                    task.finished.setdefault(goal.name, finished)
            is_working = robot.task == task.name and self.tasks.is_current(task)
            if report.status == "finished" and goal.is_wanted and is_working:
                needs_care = not task.drive and self.entities[goal.fact[1]].needs_care
                deadline = self.now(robot.name) + self._settings.task_settle
                deadline += self._settings.gate_dwell if needs_care else 0
                robot.settling = EvidenceWait(goal.name, deadline)
        elif report.status not in ("started", "unreachable") and report.stationary:
            self.withdraw_instruction(task)
            if report.status == "expired" and task.status == "open":
                task.status, task.reason = "paused", "an instruction expired before the executor began it"
        self.open(self.tasks[robot.task])

    def stop(self, task: Task, running: RunningSkill) -> None:
        """Withdraw a skill that has not started, or ask the executor to stop one that has."""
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

    def finish(self, review: Callable[[list[Task]], bool]) -> list[Output]:
        """Bring every opened or overdue task up to date, and return all the mutations and instructions.

        `review` consults the map for a task before it gets an instruction, and says if that changed anything.
        """
        for task in self.tasks.due(self._clocks):
            self.open(task)
        self._due_robots = dict.fromkeys(task.robot for task in self.opened())
        rounds = 0
        while self._due_robots:
            robot = self.tasks.robots[next(iter(self._due_robots))]
            self._update(robot)
            while self._end_drive(robot) or self._work(robot, review):
                if (rounds := rounds + 1) > ROUNDS_PER_GOAL * self._goal_count():
                    raise RuntimeError(f"the planning for task {robot.task!r} does not settle")
                self._update(robot)
            del self._due_robots[robot.name]
        for task in self.opened():
            self._file(task)
        return self.outputs()

    def _goal_count(self) -> int:
        """Return how many goals the opened tasks have. A task that has none yet counts as one."""
        return sum(len(task.goals) or 1 for task in self.opened())

    def _end_skill(self, task: Task, robot: RobotState, running: RunningSkill) -> None:
        """Clear the robot's running skill, and queue it again at the front if its goal is still wanted."""
        robot.running, goal = None, task.goals[running.skill.goal]
        if goal.is_ready and self.tasks.is_current(task):
            queued = task.dequeue(goal.name)
            repair = running.skill.repair or bool(queued and queued.repair)
            task.queue.insert(0, compile_skill(self.entities, task, goal, repair=repair))

    def _update(self, robot: RobotState) -> None:
        """Update the goals and queues of a robot's opened tasks, and of those that they bear on."""
        rivals = Rivals(self.entities, self.tasks, robot)
        for task in self._opened_for(robot):
            self._begin_run(task)
        for other in rivals.neighbours(self._opened_for(robot)):
            self.open(other)
        tasks = self._opened_for(robot)
        lost = [self._update_goals(task, robot) for task in tasks]
        for task in tasks:
            self._check_attempts(task, robot)
            self._check_end(task, robot)
        # The task at work comes first, as others give way to it only while it has something to do.
        for task, withdrawn in sorted(
            zip(tasks, lost, strict=True), key=lambda pair: pair[0].name != robot.task
        ):
            self._update_turns(task, robot, withdrawn, rivals)
        for task in tasks:
            repair_window.end_repair(task, robot)
            task.protected = rivals.protected(task) if self.tasks.is_current(task) else []
            self._update_queue(task, robot)

    def _opened_for(self, robot: RobotState) -> list[Task]:
        """Return a robot's tasks that have been opened, in that order."""
        return [task for task in self.opened() if task.robot == robot.name]

    def _begin_run(self, task: Task) -> None:
        """Start a repeating task afresh if its run is due. It is late if its last run is still under way."""
        if task.has_ended or not (task.timing and task.timing.take_run(self.now(task.robot))):
            return
        is_busy = self.tasks.robots[task.robot].goal_in_hand(task) or any(
            goal.is_ready for goal in task.goals.values()
        )
        task.timing.is_late = task.status != "scheduled" and (task.status == "paused" or bool(is_busy))
        self.open(task, "task.late" if task.is_late else "task.repeat")
        if not task.is_late:
            task.begin_run(self.now(task.robot))

    def _update_goals(self, task: Task, robot: RobotState) -> list[Goal]:
        """Set the statuses of a task's goals from the facts, and return the goals that this has withdrawn."""
        if not task.follows_facts:
            return []
        goals = progress.TaskProgress(self.entities, task, robot)
        withdrawn = goals.update()
        if self.tasks.is_current(task):
            goals.fail_contradicted()
        return withdrawn

    def _check_attempts(self, task: Task, robot: RobotState) -> None:
        """End a wait for evidence that is over, and fail the goals that have used up their attempts."""
        if robot.task != task.name or not self.tasks.is_current(task):
            return
        if (settling := robot.settling) and (
            settling.until <= self.now(robot.name)
            or not task.goals[settling.goal].is_wanted
            or (settling.is_for_doubt and not self.tasks.doubt_about(task, settling.goal))
        ):
            robot.settling = None
        for goal in task.goals.values() if robot.is_idle else ():
            is_spent = goal.is_wanted and goal.fruitless >= self._settings.task_attempts
            if is_spent and not self.tasks.doubt_about(task, goal.name):
                goal.status, goal.reason = "failed", f"{goal.fruitless} attempts did not reach it"
        if settling and not robot.settling:  # The step before that goal may be needed again.
            self._update_goals(task, robot)

    def _check_end(self, task: Task, robot: RobotState) -> None:
        """Note that a task is late, or end it if its goals are all steps and all reached."""
        if task.has_ended or task.status == "scheduled":
            return
        goals = [goal for goal in task.goals.values() if not goal.cancelled]
        is_met = bool(goals) and all(goal.is_met for goal in goals)
        if (timing := task.timing) and timing.miss_deadline(self.now(robot.name), is_met):
            self.open(task, "task.late")
        if not (is_met and all(goal.once for goal in goals)) or robot.running_for(task):
            return
        repeats = timing and timing.schedule
        if not (repeats and task.status == "paused"):  # Only an operator lets it run again.
            self.open(task, "task.done")
            task.status, task.reason = "scheduled" if repeats else "done", None

    def _update_turns(self, task: Task, robot: RobotState, withdrawn: list[Goal], rivals: Rivals) -> None:
        """Work out what a task's goals wait for, and count the withdrawals that the plan does not explain."""
        if task.drive or task.status in ("done", "scheduled"):
            return
        is_current = self.tasks.is_current(task)
        giving_way = rivals.giving_way(task) if is_current else {}
        goals = progress.TaskProgress(self.entities, task, robot)
        goals.mark_waiting(giving_way)
        for goal in withdrawn if is_current else ():
            goal.withdrawals += not (goal.cancelled or goal.name in giving_way)
            if goal.withdrawals > self._settings.task_repairs:
                goal.status, goal.reason = "failed", f"withdrawn {goal.withdrawals} times"

    def _work(self, robot: RobotState, review: Callable[[list[Task]], bool]) -> bool:
        """Set an idle robot to work on its first task that has some. Return whether to plan again."""
        if not robot.is_idle:
            return False
        carrying = [self.tasks[robot.task]] if self._is_carrying(self.tasks[robot.task]) else []
        task = next(filter(self._wants_robot, chain(carrying, self.tasks.in_force(robot))), None)
        if task is None or task.status != "open":  # A paused task keeps its turn.
            return False
        if task.name == robot.task and task.name in self._before:
            if not review([task]):
                return self._dispatch(task, robot)
            self._due_robots |= dict.fromkeys(other.robot for other in self.opened())
            return True
        self.open(task)
        previous, robot.task = self.tasks[robot.task], task.name
        if previous is not task and previous.status != "done":
            self.open(previous)
            for goal in previous.goals.values():
                goal.is_approached = False
        return True

    def _is_carrying(self, task: Task) -> bool:
        """Return whether a step of a task in force must keep something in the gripper, for a later goal."""
        kind, steps = self.entities.predicates.kind, (goal for goal in task.goals.values() if goal.once)
        is_gripping = any(step.value and step.is_kept and kind(step.fact) == "grip" for step in steps)
        return is_gripping and self.tasks.is_current(task)

    def _wants_robot(self, task: Task) -> bool:
        """Return whether a task has a skill to begin, or has taken over and keeps the robot still."""
        if task.status == "watching":
            return task.priority is None
        return repair_window.next_skill(task, self.now(task.robot)) is not None

    def _file(self, task: Task) -> None:
        """Set a task's alarm, and shelve it if no evidence could give it work, so that it costs nothing."""
        robot, is_current = self.tasks.robots[task.robot], self.tasks.is_current(task)
        robot.alarms.pop(task.name, None)
        if task.timing and not task.has_ended:
            has_repair = any(skill.repair for skill in task.queue)
            if (alarm := task.timing.next_alarm(self.now(robot.name), has_repair)) is not None:
                robot.alarms[task.name] = alarm
        if task.has_ended and task.priority is not None and task.name in robot.jobs:
            robot.jobs.remove(task.name)
        if not (robot.running_for(task) or (is_current and task.needs_evidence)):
            progress.shelve(self.entities, task)
        self.tasks.index_entities(task, is_followed=not task.is_shelved)

    def _end_drive(self, robot: RobotState) -> bool:
        """Resume the interrupted task if the robot's drive is over or of no use. Return whether it did."""
        task = self.tasks[robot.task]
        if not task.interrupts:
            return False
        interrupted = self.tasks[task.interrupts]
        if navigation.is_obsolete(task, interrupted):
            self.open(task, "task.cancel")
            task.status, task.queue = "cancelled", []
            if running := robot.running_for(task):
                self.stop(task, running)
        if robot.running_for(task) or navigation.is_under_way(task):
            return False
        self.open(interrupted, "task.resume")
        navigation.resume_interrupted_task(task, interrupted, robot)
        return True

    def _update_queue(self, task: Task, robot: RobotState) -> None:
        """Update the task's queue, note the rules that changed it, and emit each new repair."""
        if not self.tasks.is_current(task) or task.status == "scheduled":
            task.queue = []
            return
        if robot.task != task.name:  # The robot's skill and its settling are another task's.
            robot = RobotState(robot.name, task.name, robot.running_for(task))
        for rule, skill in update_queue(self.entities, task, robot):
            self._rules[task.name].append(rule)
            if rule == "repair.queue":
                goal, cause = task.goals[skill.goal], self.cause.output()
                repair = RepairQueued(
                    task.robot, task.name, goal.name, goal.fact, skill.text, task.live, goal.value, **cause
                )
                self._issued.append(repair)

    def _dispatch(self, task: Task, robot: RobotState) -> bool:
        """Take a task's next skill: skip it, put it off, start a drive for it, or issue its instruction.

        Returns whether the robot is still idle.
        """
        skill = cast(Skill, repair_window.next_skill(task, self.now(robot.name)))
        goal = task.goals[skill.goal]
        task.queue = [skill, *(other for other in task.queue if other is not skill)]
        if goal.once and progress.is_shown(self.entities, task, goal):
            goal.status, goal.is_reached = "satisfied", True
        if not goal.is_wanted:
            self._rules[task.name].append("skill.skip")
            del task.queue[0]
            return True
        if doubt := self.tasks.doubt_about(task, goal.name):  # The goal may be reached already.
            robot.settling = EvidenceWait(goal.name, doubt.due, is_for_doubt=True)
            return False
        drive = navigation.approach_task(self.entities, self.tasks, self.map, task, self._settings)
        if drive:
            drive.resumed_at = task.resumed_at
            self.open(drive, "task.start")
            goal.is_approached, robot.task = True, drive.name
            return True
        self._issue(task, robot, task.queue.pop(0))
        return False

    def _issue(self, task: Task, robot: RobotState, skill: Skill) -> None:
        """Give the robot the instruction for a skill, which costs its goal an attempt."""
        goal = task.goals[skill.goal]
        goal.is_approached = False
        if skill.repair:
            repair_window.begin_repair(task, goal)
        if not goal.fruitless:
            task.finished.pop(goal.name, None)
        goal.attempts += 1
        goal.fruitless += 1
        # A live event's own time may be a simulator's, or from a clock that was never set.
        now = self.step.entry.received if task.live else self.now(robot.name)
        instruction = InstructionIssued(
            id=short_hash(task.id, task.name, goal.name, goal.attempts),
            robot=robot.name,
            task=task.name,
            goal=goal.name,
            attempt=goal.attempts,
            text=skill.text,
            expires=now + self._settings.task_expiry,
            steps=list(skill.steps),
            repair=skill.repair,
            live=task.live,
            undo=list(skill.undo),
            destination=navigation.destination(self.map, task, skill),
            positions=navigation.positions(self.entities, self.map, skill),
            **self.cause.output(),
        )
        robot.running = RunningSkill(skill, instruction, goal.fact, value=goal.value)
        self._rules[task.name].append("skill.dispatch")
        self._issued.append(instruction)
