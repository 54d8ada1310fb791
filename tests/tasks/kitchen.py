"""A simulated robot in a kitchen, which carries out instructions and reports all that changes."""

from tests.support import relation
from tests.tasks import invariants
from tests.tasks.bench import Bench


class Kitchen:
    """Things stand at places or lie in containers. Nothing goes into the fridge while it is shut."""

    def __init__(self):
        self.bench, self.is_open = Bench(), False
        self.support = {name: ("at", name, "table") for name in ("cup", "milk", "block", "bowl")}
        self._checked, self._overtaken = 0, None

    @property
    def running(self):
        robot = self.bench.fold.state.tasks.robots.get("robot")
        return robot and robot.running and robot.running.instruction

    def holds(self, fact, value=True):
        predicate, thing, *target = fact
        if predicate in ("open", "closed"):
            return value == (self.is_open == (predicate == "open"))
        support = self.support[thing]
        if predicate == "at" and support[2] == "bowl":
            support = self.support["bowl"]
        return value == ([support[0], support[2]] == [predicate, *target])

    def make(self, fact):
        """Make a fact true, and show it."""
        if fact[0] in ("open", "closed"):
            self.is_open = fact[0] == "open"
        else:
            if (old := self.support[fact[1]])[0] == "inside" and fact[0] == "at":
                self._show(old, False)
            self.support[fact[1]] = fact
        self._show(fact, True)

    def disturb(self, fact):
        """Make a fact true behind the robot's back. An instruction that is already given cannot know."""
        self.make(fact)
        self._overtaken = self.running

    def look(self):
        for fact in (*self.support.values(), ("open" if self.is_open else "closed", "fridge")):
            self._show(fact, True)

    def work(self, succeeds=True):
        """Carry out the running instruction, or let time pass if there is none."""
        if not (instruction := self.running):
            self.bench.then("wait")
            self.check()
            return
        kept = [] if instruction is self._overtaken else self._goals_to_keep(instruction)
        for fact in instruction.undo if succeeds else ():
            if fact[0] in ("at", "inside") and self.holds(fact):
                self.make(("at", fact[1], "floor"))
            elif fact[0] == "inside":
                self._show(fact, False)
        for fact in instruction.steps if succeeds else ():
            if fact[2:] != ("fridge",) or self.is_open:
                self.make(fact)
        assert all(self.holds(goal.fact, goal.value) for goal in kept), f"{instruction.text} undid a goal"
        self.bench.then("finished" if succeeds else "failed")
        self.check()

    def send(self, event):
        self.bench.send({**event, "time": self.bench.time})
        self.check()

    def check(self):
        """Check the invariants, and that each new instruction comes in its turn."""
        invariants.check(self.bench.fold.projection)
        instructions = self.bench.instructions
        for instruction in instructions[self._checked :]:
            goals = {goal.goal: goal for goal in self.bench.task(instruction.task).goals}
            for earlier in (goals[name] for name in goals[instruction.goal].after):
                assert earlier.status == "satisfied", f"{instruction.text} came before {earlier}"
            assert self.is_open or ("inside", "milk", "fridge") not in instruction.steps
        self._checked = len(instructions)

    def _goals_to_keep(self, instruction):
        """The lasting goals of the instruction's task that hold, but for those that come after its goal."""
        goals, later = self.bench.task(instruction.task).goals, {instruction.goal}
        for _ in goals:
            later |= {goal.goal for goal in goals if later & set(goal.after)}
        kept = (goal for goal in goals if goal.status == "satisfied" and not goal.once)
        return [goal for goal in kept if goal.goal not in later]

    def _show(self, fact, value):
        self.bench.time += 0.01
        self.bench.send(relation(self.bench.time, " ".join(fact), value, "operator"))
        self.check()
