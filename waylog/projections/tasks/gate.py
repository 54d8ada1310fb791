"""The evidence gates: what an observation needs before it may change a belief."""

from collections.abc import Iterable

from waylog.projections.outputs import EventRefused
from waylog.projections.tasks.conflicts import in_conflict
from waylog.projections.tasks.entities import Entity, EntityTable, Evidence, GateObservation, UnacceptedFact
from waylog.schemas.settings import Settings
from waylog.schemas.task_events import Fact, RelationObserved, format_fact
from waylog.schemas.times import seconds_apart

MAX_RECENT_OBSERVATIONS = 256
"""The most observations of one entity that are kept to be paired."""


def observation_of(
    entities: EntityTable, event: RelationObserved, offset: int, ledger_time: float
) -> GateObservation:
    """Return a `relation` event as the gates take it. Refuses one with a bad fact or an unknown entity."""
    entities.predicates.check(event.fact)
    for name in entities.predicates.entities(event.fact):
        if name not in entities:
            raise EventRefused(
                f"unknown entity {name!r} in {format_fact(event.fact)}; a task's `entities` must name it"
            )
    return GateObservation(
        event.fact,
        event.value,
        event.source,
        since=ledger_time,
        time=ledger_time,
        confidence=event.confidence,
        observations=(event.observation or event.id or "",),
        offsets=(offset,),
        stamp=event.time,
    )


def admit(
    entities: EntityTable, observed: GateObservation, settings: Settings, *, is_careful: bool = False
) -> Evidence | None:
    """Put an observation through the gates, and return the evidence that it completes, or None.

    One that completes none stays visible as a candidate. One with too little confidence is also refused.
    """
    entity = entities[observed.fact[1]]
    setting, threshold = {
        "gripper": ("gate.gripper", settings.gate_gripper),
        "operator": ("gate.operator", settings.gate_operator),
    }.get(observed.source, ("gate.confidence", settings.gate_confidence))
    if observed.confidence < threshold:
        reason = f"confidence {observed.confidence:g} is under {setting} ({threshold:g})"
        _record_candidate(entities, entity, observed, reason)
        raise EventRefused(f"{format_fact(observed.fact)}: {reason}")
    if is_careful and _is_still_held(entities, entity, observed):
        # It pairs with none, as the entity may yet be carried on.
        _record_candidate(entities, entity, observed, "the gripper had not reported that it let go")
        return None

    verdict = _evidence_or_reason(entities, entity, observed, settings)
    kept = [other for other in entity.recent if other.time >= observed.time - settings.gate_window]
    entity.recent = [*kept, observed][-MAX_RECENT_OBSERVATIONS:]
    _record_candidate(entities, entity, observed, verdict if isinstance(verdict, str) else None)
    return None if isinstance(verdict, str) else verdict


def note_put_down(entities: EntityTable, steps: Iterable[Fact], offset: int) -> None:
    """Take a finished skill's word that it has let go of what it placed, as a gripper may never say so."""
    for step in steps:
        if _is_placement(entities, step) and entities.is_held(entity := entities[step[1]]):
            entity.put_down = offset
            entities.save(entity)


def _is_placement(entities: EntityTable, fact: Fact) -> bool:
    return entities.predicates.kind(fact) in ("hold", "place")


def _is_still_held(entities: EntityTable, entity: Entity, observed: GateObservation) -> bool:
    """Return whether a camera shows an entity as placed while the gripper reports that it holds it."""
    if not (observed.value and observed.source == "vision" and _is_placement(entities, observed.fact)):
        return False
    return any(
        max(grip.evidence.offsets) > entity.put_down if grip.active else observed.time < grip.barrier
        for grip in entity.beliefs
        if grip.value and entities.predicates.kind(grip.fact) == "grip" and grip.began <= observed.time
        if grip.evidence and grip.evidence.source == "gripper"
    )


def _evidence_or_reason(
    entities: EntityTable, entity: Entity, observed: GateObservation, settings: Settings
) -> Evidence | str:
    """Return the evidence that an observation completes, or the reason why there is none yet.

    A gripper's or an operator's observation is enough by itself, as is a pose. A camera's needs a second that
    agrees, between `gate.spacing` and `gate.window` away, with no contrary one between the two.
    """
    if observed.source not in ("vision", "map"):
        return observed.evidence
    belief = entity.find(observed.fact, observed.value)
    if belief and observed.time < belief.barrier:
        return f"older than the evidence that ended this fact, at {belief.barrier}"
    partners = [
        other
        for other in entity.recent
        if other.fact == observed.fact
        and (other.value, other.source) == (observed.value, observed.source)
        and other.observations != observed.observations
        and settings.gate_spacing <= seconds_apart(observed.stamp, other.stamp) <= settings.gate_window
        and not (belief and other.time < belief.barrier)
    ]
    if not partners:
        span = f"{settings.gate_spacing:g} to {settings.gate_window:g} s"
        return f"needs a second observation, {span} from this one"
    for partner in sorted(partners, key=lambda other: abs(observed.stamp - other.stamp)):
        first, last = sorted((partner, observed), key=lambda observation: observation.time)
        between = (other for other in entity.recent if first.time < other.time < last.time)
        if not any(
            in_conflict(entities, first, other) and in_conflict(entities, last, other) for other in between
        ):
            return Evidence(
                observed.fact,
                observed.value,
                observed.source,
                since=first.time,
                time=last.time,
                confidence=min(first.confidence, last.confidence),
                observations=first.observations + last.observations,
                offsets=first.offsets + last.offsets,
            )
    return "a contrary observation lies between this one and the last that agreed"


def _record_candidate(
    entities: EntityTable, entity: Entity, observed: GateObservation, reason: str | None
) -> None:
    """List an observation as a candidate with the reason it was held back, or unlist it if none."""
    claim = observed.fact, observed.value
    entity.candidates = [other for other in entity.candidates if (other.fact, other.value) != claim]
    belief = entity.find(*claim)
    if reason and not (belief and belief.observed):
        entity.candidates.append(UnacceptedFact(observed.fact, observed.value, observed.stamp, reason))
    entities.save(entity)
