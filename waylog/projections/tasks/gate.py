"""The evidence gates: what an observation needs before it may change a belief."""

from waylog.projections.outputs import Refused
from waylog.projections.tasks.conflicts import conflict
from waylog.projections.tasks.things import Candidate, Evidence, Observed, Thing, Things
from waylog.schemas.settings import Settings
from waylog.schemas.task_events import RelationObserved, spelled
from waylog.schemas.times import apart

REMEMBERED = 256
"""The most observations of one thing that are kept to be paired."""


def admit(
    things: Things, event: RelationObserved, offset: int, ledger_time: float, settings: Settings
) -> Evidence | None:
    """The evidence that this observation completes, if any. Otherwise it stays visible as a candidate."""
    things.predicates.check(event.fact)
    for name in things.predicates.entities(event.fact):
        if name not in things:
            raise Refused(
                f"unknown entity {name!r} in {spelled(event.fact)}; a task's `entities` must name it"
            )
    thing = things[event.fact[1]]
    observation = event.observation or event.id or ""
    seen = Observed(
        event.fact,
        event.value,
        event.source,
        ledger_time,
        ledger_time,
        event.confidence,
        (observation,),
        (offset,),
        event.time,
    )
    setting, least = {
        "vision": ("gate.confidence", settings.gate_confidence),
        "gripper": ("gate.gripper", settings.gate_gripper),
        "operator": ("gate.operator", settings.gate_operator),
    }[seen.source]
    if seen.confidence < least:
        reason = f"confidence {seen.confidence:g} is under {setting} ({least:g})"
        _note(things, thing, seen, reason)
        raise Refused(f"{spelled(seen.fact)}: {reason}")

    verdict = _judge(things, thing, seen, settings)
    kept = [each for each in thing.recent if each.time >= seen.time - settings.gate_window]
    thing.recent = [*kept, seen][-REMEMBERED:]
    _note(things, thing, seen, verdict if isinstance(verdict, str) else None)
    return None if isinstance(verdict, str) else verdict


def _judge(things: Things, thing: Thing, seen: Observed, settings: Settings) -> Evidence | str:
    """The evidence, or the reason why there is none yet."""
    if seen.source != "vision":
        return seen.evidence
    belief = thing.find(seen.fact, seen.value)
    if belief and seen.time < belief.barrier:
        return f"older than the evidence that ended this fact, at {belief.barrier}"
    partners = [
        other
        for other in thing.recent
        if other.fact == seen.fact
        and (other.value, other.source) == (seen.value, seen.source)
        and other.observations != seen.observations
        and settings.gate_spacing <= apart(seen.stamp, other.stamp) <= settings.gate_window
        and not (belief and other.time < belief.barrier)
    ]
    if not partners:
        span = f"{settings.gate_spacing:g} to {settings.gate_window:g} s"
        return f"needs a second observation, {span} from this one"
    for partner in sorted(partners, key=lambda other: abs(seen.stamp - other.stamp)):
        first, last = sorted((partner, seen), key=lambda each: each.time)
        between = (each for each in thing.recent if first.time < each.time < last.time)
        if not any(conflict(things, first, each) and conflict(things, last, each) for each in between):
            return Evidence(
                seen.fact,
                seen.value,
                seen.source,
                since=first.time,
                time=last.time,
                confidence=min(first.confidence, last.confidence),
                observations=first.observations + last.observations,
                offsets=first.offsets + last.offsets,
            )
    return "a contrary observation lies between this one and the last that agreed"


def _note(things: Things, thing: Thing, seen: Observed, reason: str | None) -> None:
    thing.candidates = [
        each for each in thing.candidates if (each.fact, each.value) != (seen.fact, seen.value)
    ]
    belief = thing.find(seen.fact, seen.value)
    if reason and not (belief and belief.observed):
        thing.candidates.append(Candidate(seen.fact, seen.value, seen.stamp, reason))
    things.save(thing)
