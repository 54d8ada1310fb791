"""The requests that the command line and HTTP both take, and the tools that MCP serves.

A request's type is the signature of a method of `Memory`, whose annotations come from `parameters`. A shell
only turns text into values. The method checks them, so a mistake gets the same message in every shell.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from msgspec.structs import asdict

from waylog.api import parameters as params
from waylog.api import questions
from waylog.api.memory import Memory
from waylog.api.parameters import Parameter
from waylog.api.results import Status
from waylog.processors.perceiver import Perceiver
from waylog.processors.projector import Projector
from waylog.queries.agent.toolbox import Toolbox

PAST_PARAMETERS = {
    "at": Parameter("The world as it was then.", "TIME", name="at"),
    "as_of": Parameter("What was believed after that ledger record.", "OFFSET|TIME", name="as_of"),
}


@dataclass(frozen=True)
class Operation:
    """A kind of request that is both a command and a route: a method, its help, and the shape of its JSON."""

    method: Callable[..., Any]
    help: str
    key: str | None = None
    """The field that holds the result in the JSON reply, if the result is a list."""
    past: bool = True
    """Whether it can be asked of an earlier time, with PAST_PARAMETERS."""

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """The arguments that the shells offer, by their names in Python.

        HTTP takes no others. So one that saves a file, calls a model or drives a robot has no `Parameter`.
        """
        offered = {}
        for name, argument in inspect.signature(self.method).parameters.items():
            for parameter in getattr(argument.annotation, "__metadata__", ()):
                required, default = argument.default is argument.empty, argument.default
                offered[name] = replace(
                    parameter, name=parameter.name or name, required=required, default=default
                )
        return offered

    def run(self, memory: Memory, values: Mapping[str, Any]) -> Any:
        """Call the method with a shell's values. One that is None or has no items takes its default."""
        given = {name: value for name, value in values.items() if value not in (None, ())}
        for name, parameter in self.parameters.items():
            if name in given and parameter.count != 1:
                given[name] = parameter.combine(given[name])
        return self.method(memory, **given)

    def reply(self, result: Any) -> Any:
        """Return the method's result in the shape that `--json` and HTTP give it."""
        return {self.key: result} if self.key else result


def take_past(memory: Memory, values: dict[str, Any]) -> Memory:
    """Remove `as_of` and `at` from a shell's values, and return the memory of the time that they name."""
    if (offset := values.pop("as_of", None)) is not None:
        memory = memory.as_of(offset)
    return memory if (time := values.pop("at", None)) is None else memory.at(time)


def status_with_lag(memory: Memory, status: Status | None = None, scope: str | None = None) -> dict[str, Any]:
    """Return the fields of a scope's status with its `lag` beside them; by default, the memory's own.

    `waiting_frames` are those of any scope that are yet to be perceived. `outage` is the cause, if known.
    """
    lag = memory.lag(scope)
    frames = lag.get(Perceiver.role, 0)
    outage = memory._handle.components.outage_note.read() if frames else None
    waits = {"waiting_frames": frames, "outage": asdict(outage) if outage else None}
    return {**asdict(status or memory.status()), "lag": lag, **waits}


def current_status(memory: Memory, disk: params.WithDisk = False) -> dict[str, Any]:
    """Return the scope's status and lag, and how far any `rebuilding` is.

    The home's `disk` use is added only on request. It changes by itself, and scripts compare statuses.
    """
    status, progress = memory._handle.status_at_once()
    fields = status_with_lag(memory, status)
    if disk:
        fields["disk"] = asdict(memory.disk())
    if progress:
        fields["lag"][Projector.role] += progress.total - progress.folded
        fields["rebuilding"] = asdict(progress)
    return fields


def ignored(memory: Memory) -> list[str]:
    """Return the ignored kinds. Unlike `Memory.ignore`, it takes nothing that could change them."""
    return memory.ignore()


def ignore(
    memory: Memory,
    text: params.Kinds = (),
    forget: params.Forget = False,
    by: params.Author = None,
    reason: params.Reason = None,
) -> list[str]:
    """Call `Memory.ignore` with its texts as one named argument, which is how a shell gives them."""
    return memory.ignore(*text, forget=forget, by=by, reason=reason)


def synonyms(memory: Memory) -> list[list[str]]:
    """Return the groups of synonyms. Unlike `Memory.synonyms`, it takes nothing that could change them."""
    return memory.synonyms()


def declare_synonyms(
    memory: Memory,
    words: params.SynonymWords = (),
    forget: params.ForgetSynonyms = False,
    by: params.Author = None,
    reason: params.Reason = None,
) -> list[list[str]]:
    """Call `Memory.synonyms` with its words as one named argument, which is how a shell gives them."""
    return memory.synonyms(*words, forget=forget, by=by, reason=reason)


def agent_tools(memory: Memory, mode: str, robot: str | None, allow_navigation: bool) -> Toolbox:
    """Return the tools that `Memory.ask` gives its agent, for a client that brings its own model."""
    bounds = questions.query_bounds(memory._handle, mode, robot=robot)
    return questions.toolbox(memory._handle, bounds, memory.goto if allow_navigation else None)


QUERIES = {
    "status": Operation(
        current_status, "Count what the scope holds, and give its digest, the lag and the disk use."
    ),
    "scopes": Operation(Memory.scopes, "List the scopes, with what each holds.", "scopes", past=False),
    "objects": Operation(
        Memory.objects, "List the objects: what is present first, and then the most often seen.", "objects"
    ),
    "find": Operation(Memory.find, "Find the objects that were seen as TEXT, or that look like it."),
    "near": Operation(Memory.near, "Find the objects nearest to a point of the map.", "objects"),
    "when": Operation(
        Memory.when,
        "Find the objects seen nearest to a time.\n\nTIME is Unix seconds, or ISO 8601 with a zone.",
        "objects",
    ),
    "captions": Operation(Memory.captions, "Search the scene captions by text, position and time."),
    "ask": Operation(
        Memory.ask,
        "Answer a QUESTION in plain English: where, when, what, how many, how long, how far, or whether.",
    ),
    "show": Operation(Memory.show, "Show an object, and those near it, like it and seen with it."),
    "history": Operation(Memory.history, "Tell an object's story: its changes, its edits and its sightings."),
    "changes": Operation(Memory.changes, "List what appeared, moved, went missing or returned.", "changes"),
    "review": Operation(Memory.review, "List the objects that most need a look.", "review"),
    "edits": Operation(Memory.edits, "List the edits that people have made.", "edits"),
    "places": Operation(Memory.places, "List the named places.", "places"),
    "ignored": Operation(ignored, "List the kinds of thing that are ignored.", "ignored"),
    "synonyms": Operation(synonyms, "List the groups of words that were declared synonyms.", "synonyms"),
    "tasks": Operation(Memory.tasks, "Show the tasks, their goals and queues, and the facts."),
    "alerts": Operation(Memory.alerts, "List the alert rules with their states.", "alerts"),
    "why": Operation(
        Memory.why,
        "Show what supports a fact, down to the observations.\n\n"
        'FACT is written as "at(block, shelf)", or as three words.',
    ),
    "predicates": Operation(
        Memory.predicates,
        "List the predicates, or add or reword one.\n\n"
        'INSTRUCTION is a template, as in "Hang the {thing} on the {target}."',
        "predicates",
        past=False,
    ),
    "settings": Operation(
        Memory.settings, "Show the scope's settings, or change some from now on.", past=False
    ),
    "log": Operation(Memory.log, "Print the scope's records of a topic, one to a line.", past=False),
    "audit": Operation(
        Memory.audit,
        "Trace a mutation back to the inputs that caused it.\n\n`waylog log mutations` lists the offsets. "
        "With an object's id, it traces the sighting that shows the object best.",
        past=False,
    ),
    "diff": Operation(
        Memory.diff,
        "List the objects, facts and repairs by which the second scope differs from the first.",
        past=False,
    ),
    "verify": Operation(
        Memory.verify, "Check the projection against a fresh fold of the ledger.", past=False
    ),
}
"""The operations that only read, by the name of their command and route."""

EDITS = {
    name: Operation(method, help, past=False)
    for name, method, help in (
        ("confirm", Memory.confirm, "Say that objects are right, which takes them off the review list."),
        ("relabel", Memory.relabel, "Give objects another label. Put commas between their ids."),
        ("missing", Memory.mark_missing, "Say that objects are gone, until they are seen again."),
        ("retract", Memory.retract, "Say that objects were never there."),
        ("merge", Memory.merge, "Say that two objects are one. The second keeps its id and label."),
        ("split", Memory.split, "Make a new object of some sightings, which `waylog history` lists."),
        ("undo", Memory.undo, "Undo an edit, or the last one."),
    )
} | {
    "ignore": Operation(
        ignore,
        "Leave kinds of thing out of lists, counts and answers.\n\n"
        "Each TEXT is one kind, so quote one of several words. With none, it lists the ignored kinds.",
        "ignored",
        past=False,
    ),
    "synonyms": Operation(
        declare_synonyms,
        "Say that words name the same kind of thing.\n\n"
        "Quote a phrase, or put commas between the names. With none, it lists the groups of synonyms.",
        "synonyms",
        past=False,
    ),
    "alert": Operation(
        Memory.alert,
        "Raise an alert when a kind of thing stays in a place, or stays away.\n\n"
        "`waylog log alerts` lists each time that one was raised or cleared.",
        "alerts",
        past=False,
    ),
}
"""The operations that edit the map, or what it is watched for."""
