"""goals on the things of a real kitchen, none of which moves: whether they flicker, and what they cost"""

import os
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from benchmarks.timing import medians, processor_seconds, verdict
from waylog import Memory
from waylog.processors.follower import read_entry
from waylog.projections.fold import Projection
from waylog.projections.store.tables import TableStore
from waylog.schemas.edits import BindEntity, NamePlace
from waylog.schemas.ledger import Entry
from waylog.schemas.records import ObjectState, Output
from waylog.schemas.task_events import StartTask, Wanted
from waylog.schemas.task_records import GoalChanged
from waylog.topics.catalogue import Topic
from waylog.topics.sqlite import SqliteLog

RECORDING, BORDER, ROUNDS = "rooms/kitchen/frames.jsonl", 2.6, 7
"""The room is cut in two along y = `BORDER`, between the table and the counter."""
PLACES = [
    NamePlace(name, polygon=[[-3, BORDER], [3, BORDER], [3, y], [-3, y]], time=0)
    for name, y in (("dining area", 0), ("counter", 5))
]


def true_goals(objects: list[ObjectState]) -> Iterator[Wanted]:
    """Each object is in its half of the room, and is on the table or is not. An entity's name is its id."""
    table = next(state for state in objects if state.label == "dining table")
    for state in objects:
        is_near_table = state.position[1] < BORDER
        yield Wanted(f"at {state.id}", ("at", state.id, "dining area" if is_near_table else "counter"))
        if state.label not in ("dining table", "chair"):
            yield Wanted(f"on {state.id}", ("on", state.id, table.id), value=is_near_table)


def script(ledger: list[Entry], objects: list[ObjectState], goals: list[Wanted]) -> list[Entry]:
    """The ledger with the task before it, and with each object bound at its first sighting."""
    commands = [*PLACES, StartTask("kitchen", tuple(goals), time=0)]
    entries, unbound = [Entry(command, None, 0.0) for command in commands], list(objects)
    for entry in ledger:
        entries.append(entry)
        for state in [state for state in unbound if state.first_seen <= entry.event.time]:
            unbound.remove(state)
            binding = BindEntity(
                entity=state.id, object=state.id, unique=False, time=entry.event.time, id=state.id
            )
            entries.append(Entry(binding, None, 0.0))
    return entries


def fold(entries: list[Entry]) -> list[Output]:
    projection = Projection(TableStore(), "kitchen")
    return [output for offset, entry in enumerate(entries) for output in projection.fold(entry, offset)]


def statuses(entries: list[Entry]) -> Counter[str]:
    """How often a goal came to each status."""
    return Counter(output.after.status for output in fold(entries) if isinstance(output, GoalChanged))


def main() -> None:
    path = Path(os.environ.get("WAYLOG_TEST_DATA", "../shared/data"), RECORDING)
    if not path.exists():
        print(f"  not run: set WAYLOG_TEST_DATA to the folder that holds {RECORDING}")
        return
    with tempfile.TemporaryDirectory() as home:
        with Memory(home) as memory:
            memory.ingest(path, every=0, captioner="none")
            objects = memory.objects()
        with closing(SqliteLog(Path(home, "log.sqlite"))) as log:
            ledger = list(map(read_entry, log.read(Topic.LEDGER, 0)))

    goals = list(true_goals(objects))
    untrue = [replace(goal, value=not goal.value) for goal in goals]
    for kind, wanted in (("true", goals), ("untrue", untrue)):
        counts = statuses(script(ledger, objects, wanted))
        print(f"  {len(wanted)} {kind} goals on {len(objects)} objects: {counts['satisfied']} satisfied")
        verdict("withdrawals", counts["withdrawn"], at_most=0)

    scripts = ledger, script(ledger, objects, goals)
    plain, tasked = medians(
        *(lambda entries=entries: processor_seconds(lambda: fold(entries)) for entries in scripts),
        rounds=ROUNDS,
    )
    scale = 1e3 / len(path.read_text().splitlines())
    print(f"  a frame folds in {tasked * scale:.1f} ms, against {plain * scale:.1f} ms with no task")
