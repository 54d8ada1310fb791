"""Drafts a task from a request in words, by a language model. The caller must check it."""

from typing import Any

import msgspec

from waylog.errors import InvalidInputError, UnavailableError
from waylog.models.completions import ChatSettings, open_completer
from waylog.models.endpoint import json_response_format

PROMPT = """Turn a request to a robot into goals, in the order in which they are to be reached.
A goal is a predicate, a thing, and a target, which is null if the predicate's example has none.
A thing or a target is one of the entities or places given, or the robot. If any thing of a kind will do, as
in "a cup" or "two crates from the store", describe it instead: {"find": "crate", "in": "store", "count": 2}.
`value` is false if the fact is to be made false.
`after` has the numbers of the goals that must be reached first. The first goal is number 1.
`once` is true for a step that may be undone later, such as opening a door that is then closed. It is true for
every goal of a job that is to be done and then forgotten, or that has a schedule. Otherwise it is false.
Each of these is null unless the request asks for it:
`priority`: 0 to wait for the robot's other jobs, more if it is urgent, less if it can wait.
`deadline`: a local date and time, such as "2030-01-31T17:00".
`schedule`: when it repeats, such as "every 2 hours", "07:00,19:00" or "mon-fri 07:00".
`repair_window`: the hours in which the robot may restore what was undone, such as "18:00-06:00".
Use only the predicates, entities and places given. If the request needs any other, or is unclear, give no
goals, and say why in `problem`, which is otherwise null.
Reply in JSON: {"goals": [{"predicate": "...", "thing": "...", "target": null, "value": true, "once": false,
"after": []}], "priority": null, "deadline": null, "schedule": null, "repair_window": null,
"problem": null}"""


class DraftContext(msgspec.Struct):
    """What the language model is told besides the request."""

    predicates: dict[str, str]
    """The wording of each predicate, by name."""
    entities: list[str]
    places: list[str]
    robot: str
    now: str
    """The day of the week, the date and the time of day."""

    @property
    def names(self) -> list[str]:
        """All that a goal may name."""
        return list(dict.fromkeys([*self.entities, *self.places, self.robot]))


class Description(msgspec.Struct, frozen=True):
    """A thing that the language model describes, as any of its kind will do."""

    find: str
    place: str | None = msgspec.field(default=None, name="in")
    count: int | None = None


class DraftedGoal(msgspec.Struct):
    """One goal as the language model wrote it."""

    predicate: str
    thing: str | Description
    target: str | Description | None = None
    value: bool | None = None
    once: bool | None = None
    after: list[int] | None = None
    """The numbers of the goals that it waits for, from 1."""

    @property
    def fact(self) -> list[str]:
        """Its fact, in which a described thing is called by the words that find it."""
        parts = filter(None, (self.predicate, self.thing, self.target))
        return [part if isinstance(part, str) else part.find for part in parts]


class DraftedTask(msgspec.Struct):
    """The language model's reply: the goals in order and when to work on them, or why it gives none."""

    goals: list[DraftedGoal]
    priority: int | None = None
    deadline: str | None = None
    schedule: str | None = None
    repair_window: str | None = None
    problem: str | None = None

    @property
    def descriptions(self) -> list[Description]:
        """The things that its goals describe, each once."""
        parts = (part for goal in self.goals for part in (goal.thing, goal.target))
        return list(dict.fromkeys(part for part in parts if isinstance(part, Description)))


def request_draft(request: str, context: DraftContext, settings: ChatSettings) -> DraftedTask:
    """Ask a language model to turn a request into a task, and return that unchecked."""
    messages = [
        {"role": "system", "content": f"{PROMPT}\n{msgspec.json.encode(context).decode()}"},
        {"role": "user", "content": request},
    ]
    with open_completer(settings) as completer:
        message = completer.complete(messages, response_format=_response_format(context))
    text = str(message.get("content") or "")
    try:
        reply = msgspec.json.decode(text[text.find("{") : text.rfind("}") + 1], type=DraftedTask)
    except msgspec.DecodeError:
        raise UnavailableError(f"The model was asked for goals, and said: {text!r:.200}") from None
    if reply.problem or not reply.goals:
        problem = reply.problem or "it gave no goals"
        raise InvalidInputError(f"The model made no task of that: {problem!r:.300}")
    return reply


def _response_format(context: DraftContext) -> Any:
    """Return the `response_format` that limits the model's goals to the predicates and names given."""
    text, number, flag, null = ({"type": name} for name in ("string", "integer", "boolean", "null"))
    entity = {**text, "enum": context.names}
    place = _any_of({**text, "enum": context.places}, null) if context.places else null
    description = _object_schema(find=text, **{"in": place}, count=number)
    goal = _object_schema(
        predicate={**text, "enum": list(context.predicates)},
        thing=_any_of(entity, description),
        target=_any_of(entity, description, null),
        value=flag,
        once=flag,
        after={"type": "array", "items": number},
    )
    texts = dict.fromkeys(("deadline", "schedule", "repair_window", "problem"), _any_of(text, null))
    task = _object_schema(goals={"type": "array", "items": goal}, priority=_any_of(number, null), **texts)
    return json_response_format("goals", task)


def _any_of(*schemas: object) -> dict[str, object]:
    return {"anyOf": list(schemas)}


def _object_schema(**properties: object) -> dict[str, object]:
    """Return the JSON schema of an object that has exactly these properties."""
    required = list(properties)
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
