"""From a goal to the steps that reach it from what holds now, without undoing another goal."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from waylog.projections.tasks.entities import Entity, EntityTable
from waylog.projections.tasks.predicates import AT
from waylog.projections.tasks.tasks import Goal, Skill, Task
from waylog.projections.tasks.watches import search_skill_if_lost, uncover_skill
from waylog.schemas.task_events import FOUND, Fact


def compile_skill(entities: EntityTable, task: Task, goal: Goal, *, repair: bool) -> Skill:
    """Return the skill that reaches a goal from what is believed now, without undoing a kept goal."""
    if task.drive:
        return Skill(goal.name, False, goal.wording or "")
    if goal.fact[0] == FOUND and (lift := uncover_skill(entities, task, goal, repair)):
        return lift
    kept = [other.fact for other in task.goals.values() if other.is_kept and other is not goal]
    kept_holders = {fact[1]: fact[2] for fact in kept if entities.predicates.kind(fact) == "hold"}

    def outermost(name: str) -> str:
        """Return the entity to move so that this one comes along, going by the holds of kept goals."""
        while name in kept_holders and not entities[kept_holders[name]].is_place:
            name = kept_holders[name]
        return name

    last = (AT, outermost(goal.fact[1]), goal.fact[2]) if goal.fact[0] == AT else goal.fact
    holder = entities.holder(last)
    set_down: dict[Fact, None] = {}
    brought: dict[Fact, None] = {}
    # A holder that is within the entity has to come out first.
    if holder and (place := entities[last[1]].place) and last[1] in _holders(entities, holder):
        set_down[AT, outermost(holder.name), place] = None
    # A step may carry off what a goal wants left. Bring its new holder to it, or else set it down first.
    places = [fact for fact in kept if fact[0] == AT]
    for _ in places:
        planned = [*set_down, *brought, last]
        if not (undone := [fact for fact in places if not would_hold(entities, fact, planned)]):
            break
        _, entity, place = undone[0]
        if holder and outermost(entity) == last[1]:
            brought[AT, outermost(holder.name), place] = None
        else:
            set_down[AT, outermost(entity), place] = None
    steps = [*set_down, *brought]
    text = [entities.predicates.wording(step) for step in steps]
    own_wording = goal.wording if last == goal.fact else None
    text.append(own_wording or _step_text(entities, last, repair and not steps))
    skill = Skill(goal.name, repair, " ".join(text), (*steps, last))
    skill = search_skill_if_lost(entities, task, goal, skill) or skill
    return replace(skill, text=skill.text + _last_seen_text(entity_to_fetch(entities, skill)))


def _last_seen_text(entity: Entity | None) -> str:
    """Return a sentence that says where an entity was last seen, or nothing if that is not known."""
    if not (entity and entity.last_seen):
        return ""
    (x, y, _), places = entity.last_seen.position, entity.last_seen.places
    in_place = f" in the {places[0]}," if places else ""
    return f" The {entity.name} was last seen{in_place} at ({x:z.1f}, {y:z.1f})."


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
        {name for step in skill.steps for name in entities.predicates.entities(step)} for skill in (a, b)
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
