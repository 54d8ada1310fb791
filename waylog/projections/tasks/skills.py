"""From a goal to the steps that reach it from what holds now, without undoing another goal."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from waylog.projections.tasks.entities import Entity, EntityTable
from waylog.projections.tasks.feasibility import contradiction_among
from waylog.projections.tasks.predicates import AT
from waylog.projections.tasks.tasks import Goal, Skill, Task
from waylog.projections.tasks.watches import search_skill_if_lost, uncover_skill
from waylog.projections.tasks.wording import reword
from waylog.schemas.positions import format_position
from waylog.schemas.task_events import FOUND, Fact

ELSEWHERE = ""
"""The place to which a plan takes an entity in order to make its hold or its place false."""


def compile_skill(entities: EntityTable, task: Task, goal: Goal, *, repair: bool) -> Skill:
    """Return the skill that reaches a goal from what is believed now, without undoing a kept goal."""
    if task.drive:
        return Skill(goal.name, False, goal.wording or "")
    if goal.value and goal.fact[0] == FOUND and (lift := uncover_skill(entities, task, goal, repair)):
        return lift
    predicates, plan = entities.predicates, CarefulPlan(entities, _goals_to_keep(entities, task, goal))
    last = (AT, plan.outermost(goal.fact[1]), goal.fact[2]) if goal.fact[0] == AT else goal.fact
    move = last if goal.value or predicates.kind(last) == "state" else (AT, last[1], ELSEWHERE)
    steps = plan.steps_before(move)
    undo = plan.undo_before([*steps, move])
    put_back = [step for step in steps if not goal.value and step[1] == last[1]]  # Once it is taken out.
    first = [step for step in steps if step not in put_back]
    text = [*map(predicates.undo_wording, undo), *map(predicates.wording, first)]
    own_wording = goal.wording if last == goal.fact else None
    if goal.value:
        text.append(own_wording or _step_text(entities, last, repair and not text))
        steps.append(last)
    else:
        text += [own_wording or predicates.undo_wording(last), *map(predicates.wording, put_back)]
        steps += filter(None, [predicates.opposite(last)])
        undo.append(last)
    skill = Skill(goal.name, repair, " ".join(text), tuple(steps), tuple(undo))
    skill = search_skill_if_lost(entities, task, goal, skill) or skill
    return replace(skill, text=reword(task, skill.text + _last_seen_text(entity_to_fetch(entities, skill))))


def _goals_to_keep(entities: EntityTable, task: Task, goal: Goal) -> list[Goal]:
    """Return the kept goals that a skill must leave standing: all but those that give way to its goal.

    A step gives way to the goal that follows it, and a later goal or another task's gives way to a step.
    """
    own = [other for other in task.goals.values() if other.is_kept and not goal.moves_on_from(other)]
    kept = [other for other in (*own, *task.protected) if other is not goal]
    may_give_way = task.protected or any(other.once for other in task.goals.values())
    if not (may_give_way and contradiction_among(entities, [goal, *kept])):
        return kept
    compatible: list[Goal] = []
    for other in kept:
        if not contradiction_among(entities, [goal, *compatible, other]):
            compatible.append(other)
    return compatible


class CarefulPlan:
    """What has to be done before a move, so that it undoes none of the goals that are kept."""

    def __init__(self, entities: EntityTable, kept: list[Goal]) -> None:
        self._entities, true = entities, [goal.fact for goal in kept if goal.value]
        self._holders = {fact[1]: fact[2] for fact in true if entities.predicates.kind(fact) == "hold"}
        self._places = [fact for fact in true if fact[0] == AT]
        self._barred = [goal.fact for goal in kept if goal.fact[0] == AT and not goal.value]

    def outermost(self, name: str) -> str:
        """Return the entity to move so that this one comes along, going by the holds of kept goals."""
        while name in self._holders and not self._entities[self._holders[name]].is_place:
            name = self._holders[name]
        return name

    def steps_before(self, move: Fact) -> list[Fact]:
        """Return the facts to make true first, so that the move is possible and carries nothing off."""
        entities, holder = self._entities, self._entities.holder(move)
        set_down: dict[Fact, None] = {}
        brought: dict[Fact, None] = {}
        # A holder that is within the entity has to come out first.
        if holder and (place := entities[move[1]].place) and move[1] in _holders(entities, holder):
            set_down[AT, self.outermost(holder.name), place] = None
        # A step may carry off what a goal wants left. Bring its new holder to it, or else set it down first.
        for _ in self._places:
            planned = [*set_down, *brought, move]
            if not (undone := [fact for fact in self._places if not would_hold(entities, fact, planned)]):
                break
            _, entity, place = undone[0]
            if holder and self.outermost(entity) == move[1]:
                brought[AT, self.outermost(holder.name), place] = None
            else:
                set_down[AT, self.outermost(entity), place] = None
        return [*set_down, *brought]

    def undo_before(self, steps: list[Fact]) -> list[Fact]:
        """Return the facts to make false first, so that the steps bring nothing where it must not be."""
        entities, holder = self._entities, self._entities.holder(steps[-1])
        undo: dict[Fact, None] = {}
        for _, name, place in (fact for fact in self._barred if would_hold(entities, fact, steps)):
            if holder and self.outermost(name) == steps[-1][1]:
                undo[AT, self.outermost(holder.name), place] = None
            elif hold := entities.hold(entities[self.outermost(name)]):
                undo[hold.fact] = None
        return list(undo)


def _last_seen_text(entity: Entity | None) -> str:
    """Return a sentence that says where an entity was last seen, or nothing if that is not known."""
    if not (entity and entity.last_seen):
        return ""
    (x, y, _), places = entity.last_seen.position, entity.last_seen.places
    in_place = f" in the {places[0]}," if places else ""
    return f" The {entity.name} was last seen{in_place} at ({format_position((x, y), 1)})."


def entity_to_fetch(entities: EntityTable, skill: Skill) -> Entity | None:
    """Return the entity that a repair has to fetch, if the map knows where it was last seen."""
    moved = (entities[step[1]] for step in skill.steps if skill.repair)
    return next((entity for entity in moved if entity.last_seen and not entities.is_held(entity)), None)


def would_hold(entities: EntityTable, fact: Fact, steps: list[Fact]) -> bool:
    """Return whether carrying out the steps would make the fact true."""
    return place_after(entities, fact[1], steps) == fact[2] if fact[0] == AT else fact in steps


def place_after(entities: EntityTable, name: str, steps: Iterable[Fact]) -> str | None:
    """Return the place at which an entity would be after the steps, or None if that is not known."""
    moves = {step[1]: step for step in steps if entities.predicates.kind(step) != "state"}
    entity = entities[name]
    place, visited = entity.place, set()
    while entity.name not in visited:
        visited.add(entity.name)
        hold = entities.hold(entity)
        fact = moves.get(entity.name) or (hold and hold.fact)
        holder = entities.holder(fact) if fact else None
        if fact and entity.name in moves:
            place = holder.location if holder else fact[2] if fact[0] == AT else None
        if holder is None or holder.is_place:
            break
        entity = holder
    return place


def skills_overlap(entities: EntityTable, a: Skill, b: Skill) -> bool:
    """Return whether two skills handle a movable entity in common."""
    first, second = (
        {name for fact in (*skill.steps, *skill.undo) for name in entities.predicates.entities(fact)}
        for skill in (a, b)
    )
    return any(not entities[name].is_place for name in first & second)


def _holders(entities: EntityTable, entity: Entity) -> Iterator[str]:
    """Yield the names of an entity's holder, that holder's holder, and so on."""
    while (hold := entities.hold(entity)) and (holder := entities.holder(hold.fact)):
        yield holder.name
        entity = holder


def _step_text(entities: EntityTable, fact: Fact, say_where: bool) -> str:
    """Return the instruction for one step, with its holder's place if `say_where` is set.

    A repair says where its holder now is, since something has changed that the executor has not seen.
    """
    holder = entities.holder(fact)
    if say_where and holder and not holder.is_place and holder.place:
        return entities.predicates.wording(fact, f"{holder.name} at the {holder.place}")
    return entities.predicates.wording(fact)
