"""Drafts a task's goals from a request in words, by a language model. The caller must check them."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from waylog.errors import InvalidInputError, UnavailableError
from waylog.models.completions import ChatSettings, open_completer
from waylog.models.endpoint import json_response_format

PROMPT = """Turn a request to a robot into goals, in the order in which they are to be reached.
A goal is a predicate, a thing, and a target, which is null if the predicate's example has none.
Use only the predicates and entities given. If the request needs any other, or is unclear, give no goals,
and say why in `problem`, which is otherwise null.
Reply in JSON: {"goals": [{"predicate": "...", "thing": "...", "target": null}], "problem": null}"""


class DraftedGoal(msgspec.Struct):
    """One goal as the language model wrote it."""

    predicate: str
    thing: str
    target: str | None = None


class GoalsReply(msgspec.Struct):
    """The language model's reply: the goals in order, or the reason that it gives none."""

    goals: list[DraftedGoal]
    problem: str | None = None


def draft_goal_facts(
    request: str, predicates: Mapping[str, str], entities: Sequence[str], settings: ChatSettings
) -> list[tuple[str, ...]]:
    """Ask a language model to turn a request into goal facts, and return them in order, unchecked.

    `predicates` gives the wording of each predicate, by name.
    """
    vocabulary = msgspec.json.encode({"predicates": predicates, "entities": entities}).decode()
    messages = [
        {"role": "system", "content": f"{PROMPT}\n{vocabulary}"},
        {"role": "user", "content": request},
    ]
    schema = _response_format(list(predicates), list(entities))
    with open_completer(settings) as completer:
        text = str(completer.complete(messages, response_format=schema).get("content") or "")
    try:
        reply = msgspec.json.decode(text[text.find("{") : text.rfind("}") + 1], type=GoalsReply)
    except msgspec.DecodeError:
        raise UnavailableError(f"The model was asked for goals, and said: {text!r:.200}") from None
    if reply.problem or not reply.goals:
        problem = reply.problem or "it gave no goals"
        raise InvalidInputError(f"The model made no task of that: {problem!r:.300}")
    return [tuple(filter(None, (goal.predicate, goal.thing, goal.target))) for goal in reply.goals]


def _response_format(predicates: list[str], entities: list[str]) -> Any:
    """Return the `response_format` that limits the model's goals to these predicates and entities."""
    predicate, entity = {"type": "string", "enum": predicates}, {"type": "string", "enum": entities}
    goal = _object_schema(predicate=predicate, thing=entity, target={"anyOf": [entity, {"type": "null"}]})
    goals, problem = {"type": "array", "items": goal}, {"anyOf": [{"type": "string"}, {"type": "null"}]}
    return json_response_format("goals", _object_schema(goals=goals, problem=problem))


def _object_schema(**properties: object) -> dict[str, object]:
    """Return the JSON schema of an object that has exactly these properties."""
    required = list(properties)
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
