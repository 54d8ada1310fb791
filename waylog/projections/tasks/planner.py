"""What one ledger record does to the tasks: reports, dispatch at stationary boundaries, and the outputs."""

from waylog.projections.clocks import Clocks
from waylog.projections.outputs import Cause
from waylog.projections.step import Step
from waylog.projections.task_map import TaskMap
from waylog.projections.tasks import navigation
from waylog.projections.tasks.journal import TaskJournal
from waylog.projections.tasks.revision import BeliefRevision
from waylog.projections.tasks.skill_queue import update_goals, update_queue
from waylog.projections.tasks.skills import compile_skill
from waylog.projections.tasks.tasks import EvidenceWait, RobotState, RunningSkill, Task, TaskTable
from waylog.schemas.identity import short_hash
from waylog.schemas.records import Output
from waylog.schemas.task_events import SkillReported
from waylog.schemas.task_records import InstructionIssued, RepairQueued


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
            is_working = robot.task == task.name and self.tasks.is_current(task)
            if report.status == "finished" and goal.is_wanted and is_working:
                deadline = self._clocks.task_time(robot.name) + self._settings.task_settle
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

    def finish(self) -> list[Output]:
        """Bring every opened or overdue task up to date, and return all the mutations and instructions."""
        for task in self.tasks.due(self._clocks):
            self.open(task)
        for task in self._opened():
            self._advance(task)
        for robot in self.tasks.robots.values():
            while self._end_drive(robot):
                self._advance(self.tasks[robot.task])
        return self.outputs()

    def _end_skill(self, task: Task, robot: RobotState, running: RunningSkill) -> None:
        """Clear the robot's running skill, and queue it again at the front if its goal is still wanted."""
        robot.running, goal = None, task.goals[running.skill.goal]
        if goal.is_wanted and self.tasks.is_current(task):
            queued = task.dequeue(goal.name)
            repair = running.skill.repair or bool(queued and queued.repair)
            task.queue.insert(0, compile_skill(self.entities, task, goal, repair=repair))

    def _advance(self, task: Task) -> None:
        """Update a task's goals and queue from the facts, and dispatch a skill if the robot is idle."""
        robot = self.tasks.robots[task.robot]
        is_current = self.tasks.is_current(task)
        if task.status != "watching":  # What is shown meanwhile is neither progress nor a disturbance.
            update_goals(self.entities, task, is_current, self._settings)
        if not is_current:
            task.queue = []
            return
        if robot.task != task.name:  # It waits for a drive, whose skill and whose settling are not its own.
            self._update_queue(task, RobotState(robot.name, task.name, robot.running_for(task)))
            return
        if (settling := robot.settling) and (
            settling.until <= self._clocks.task_time(robot.name) or not task.goals[settling.goal].is_wanted
        ):
            robot.settling = None
        is_idle = not (robot.running or robot.settling)
        if is_idle:
            for goal in task.goals.values():
                if goal.is_wanted and goal.fruitless >= self._settings.task_attempts:
                    goal.status, goal.reason = "failed", f"{goal.fruitless} attempts did not reach it"
        self._update_queue(task, robot)
        if is_idle and task.status == "open":
            self._dispatch(task, robot)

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
        for rule, skill in update_queue(self.entities, task, robot):
            self._rules[task.name].append(rule)
            if rule == "repair.queue":
                fact, cause = task.goals[skill.goal].fact, self.cause.output()
                repair = RepairQueued(task.robot, task.name, skill.goal, fact, skill.text, task.live, **cause)
                self._issued.append(repair)

    def _dispatch(self, task: Task, robot: RobotState) -> None:
        """Issue the instruction for the task's next wanted skill, or first start a drive that it needs."""
        while task.queue and not task.goals[task.queue[0].goal].is_wanted:
            self._rules[task.name].append("skill.skip")
            del task.queue[0]
        if not task.queue:
            return
        drive = navigation.approach_task(self.entities, self.tasks, self.map, task, self._settings)
        if drive:
            drive.resumed_at = task.resumed_at
            self.open(drive, "task.start")
            task.goals[task.queue[0].goal].is_approached, robot.task = True, drive.name
            self._advance(drive)
            return
        skill = task.queue.pop(0)
        goal = task.goals[skill.goal]
        goal.is_approached = False
        goal.attempts += 1
        goal.fruitless += 1
        # A live event's own time may be a simulator's, or from a clock that was never set.
        now = self.step.entry.received if task.live else self._clocks.task_time(robot.name)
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
            destination=navigation.destination(self.map, task, skill),
            positions=navigation.positions(self.entities, self.map, skill),
            **self.cause.output(),
        )
        robot.running = RunningSkill(skill, instruction, goal.fact)
        self._rules[task.name].append("skill.dispatch")
        self._issued.append(instruction)
