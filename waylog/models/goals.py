"""A request in words as facts, from a language model's structured output. Nothing here is trusted yet."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from waylog.errors import WaylogError
from waylog.models.endpoint import open_endpoint, translate_errors

PROMPT = """Turn a request to a robot into goals, in the order in which they are to be reached.
A goal is a predicate, a thing, and a target, which is null if the predicate's example has none.
Use only the predicates and entities given. If the request needs any other, or is unclear, give no goals,
and say why in `problem`, which is otherwise null."""


class DraftedGoal(msgspec.Struct):
    predicate: str
    thing: str
    target: str | None = None


class GoalsReply(msgspec.Struct):
    goals: list[DraftedGoal]
    problem: str | None = None


def draft_goal_facts(
    words: str, predicates: Mapping[str, str], entities: Sequence[str], model: str
) -> list[tuple[str, ...]]:
    """`predicates` gives the wording of each, by name."""
    known = msgspec.json.encode({"predicates": predicates, "entities": entities}).decode()
    messages: Any = [{"role": "system", "content": f"{PROMPT}\n{known}"}, {"role": "user", "content": words}]
    with open_endpoint() as client, translate_errors(client):
        completion = client.chat.completions.create(
            model=model, messages=messages, response_format=_response_format(list(predicates), list(entities))
        )
    choices = getattr(completion, "choices", None)
    text = str(getattr(choices[0].message, "content", None) or "") if choices else ""
    try:
        reply = msgspec.json.decode(text[text.find("{") : text.rfind("}") + 1], type=GoalsReply)
    except msgspec.DecodeError:
        raise WaylogError(f"The model was asked for goals, and said: {text!r:.200}") from None
    if reply.problem or not reply.goals:
        raise WaylogError(f"The model made no task of that: {reply.problem or 'it gave no goals'!r:.300}")
    return [tuple(filter(None, (each.predicate, each.thing, each.target))) for each in reply.goals]


def _response_format(predicates: list[str], entities: list[str]) -> Any:
    entity, null = {"type": "string", "enum": entities}, {"type": "null"}
    goal = _object_schema(
        predicate={"type": "string", "enum": predicates}, thing=entity, target={"anyOf": [entity, null]}
    )
    schema = _object_schema(
        goals={"type": "array", "items": goal}, problem={"anyOf": [{"type": "string"}, null]}
    )
    return {"type": "json_schema", "json_schema": {"name": "goals", "strict": True, "schema": schema}}


def _object_schema(**properties: object) -> dict[str, object]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
