"""A program can tell Waylog's errors apart by class, and name the type of every result."""

import inspect
import typing

import pytest

import waylog
from waylog import InvalidInputError, Memory, NotFoundError, RefusedError, UnavailableError, WaylogError


def _undo_twice(memory, cup):
    edit = memory.confirm(cup).edit
    memory.undo(edit)
    memory.undo(edit)


def _start(memory, *fact):
    goals = [{"goal": "g", "fact": fact or ("on", "cup", "tray")}]
    memory.start_task({"type": "task", "task": "tidy", "entities": ["cup", "tray"], "goals": goals})


def _change_to_an_unknown_entity(memory, cup):
    _start(memory)
    memory.change_task("tidy", {"g": "on(cup, moon)"})


MISTAKES = {
    "no object": (NotFoundError, lambda memory, cup: memory.show("nothing")),
    "no object to edit": (NotFoundError, lambda memory, cup: memory.confirm("nothing")),
    "no object to drive to": (NotFoundError, lambda memory, cup: memory.goto("nothing")),
    "no place": (NotFoundError, lambda memory, cup: memory.objects(place="attic")),
    "no task": (NotFoundError, lambda memory, cup: memory.cancel_task("nothing")),
    "no edit": (NotFoundError, lambda memory, cup: memory.undo("nothing")),
    "no offset": (NotFoundError, lambda memory, cup: memory.audit(10_000)),
    "no file": (NotFoundError, lambda memory, cup: memory.ingest("nothing.jsonl")),
    "no robot": (NotFoundError, lambda memory, cup: memory.ask("Where is the cup?", robot="nobody")),
    "no entity to explain": (NotFoundError, lambda memory, cup: memory.why("on(cup, moon)")),
    "no entity to bind": (NotFoundError, lambda memory, cup: memory.bind("moon", cup)),
    "no entity for a new goal": (NotFoundError, lambda memory, cup: _start(memory, "on", "cup", "moon")),
    "no entity for a changed goal": (NotFoundError, _change_to_an_unknown_entity),
    "no folder": (NotFoundError, lambda memory, cup: memory.export("nothing/scope.jsonl")),
    "export to a folder": (InvalidInputError, lambda memory, cup: memory.export(".")),
    "object shown": (InvalidInputError, lambda memory, cup: memory.show(memory.objects()[0])),
    "object edited": (InvalidInputError, lambda memory, cup: memory.confirm(memory.objects()[0])),
    "limit": (InvalidInputError, lambda memory, cup: memory.find("cup", limit=0)),
    "time": (InvalidInputError, lambda memory, cup: memory.when("teatime")),
    "event": (InvalidInputError, lambda memory, cup: memory.append({"type": "labels"})),
    "setting": (InvalidInputError, lambda memory, cup: memory.settings({"graph.radius": -1})),
    "goals": (InvalidInputError, lambda memory, cup: memory.change_task("tidy", ["g"])),
    "template": (RefusedError, lambda memory, cup: memory.define_predicate("on", "Put the {cup} down.")),
    "arity": (RefusedError, lambda memory, cup: _start(memory, "on", "cup")),
    "predicate": (RefusedError, lambda memory, cup: _start(memory, "under", "cup", "tray")),
    "undone already": (RefusedError, _undo_twice),
    "edit of the past": (RefusedError, lambda memory, cup: memory.at(0).confirm(cup)),
}


@pytest.mark.parametrize(("kind", "mistake"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_raises_the_error_of_its_kind(local, kind, mistake):
    memory = local.memory()
    memory.append(
        {"type": "pose", "time": 0, "x": 1, "y": 2}, {"type": "labels", "time": 0, "labels": ["cup"]}
    )
    with pytest.raises(WaylogError) as caught:
        mistake(memory, memory.objects()[0].id)
    assert isinstance(caught.value, kind), repr(caught.value)


def test_a_home_that_cannot_be_opened_is_unavailable(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UnavailableError):
        Memory(tmp_path / "file" / "home")


def test_a_backup_onto_a_file_is_unavailable(local, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UnavailableError, match="Cannot write"):
        local.memory().backup(tmp_path / "file")


def test_a_closed_memory_says_that_it_is_closed(tmp_path):
    memory = Memory(tmp_path / "home")
    memory.close()
    with pytest.raises(UnavailableError, match="is closed"):
        memory.objects()


def _types_in(annotation):
    yield annotation
    for argument in typing.get_args(annotation):
        yield from _types_in(argument)


def test_the_type_of_every_result_is_exported():
    results = {
        kind
        for name, method in inspect.getmembers(Memory, inspect.isfunction)
        if not name.startswith("_")
        for kind in _types_in(inspect.signature(method).return_annotation)
        if getattr(kind, "__module__", "").startswith("waylog.")
    }
    assert waylog.Status in results
    assert results <= {getattr(waylog, name) for name in waylog.__all__}
