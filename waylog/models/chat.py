"""One conversation with a model that calls tools, behind an OpenAI-compatible endpoint."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from waylog.errors import UnavailableError
from waylog.models.endpoint import open_endpoint, translate_errors

if TYPE_CHECKING:
    from openai import OpenAI

MAX_HISTORY_TEXT = 4000


class ToolCall(NamedTuple):
    """A model's request to run a tool, with the arguments as JSON text that is not yet checked."""

    id: str
    name: str
    arguments: str


class _Function(msgspec.Struct):
    """The name and arguments in a tool call, as the endpoint sent them."""

    name: str | None = None
    arguments: object = None


class _RawToolCall(msgspec.Struct):
    """A tool call as the endpoint sent it, in which any field may be missing."""

    id: str | None = None
    function: _Function = msgspec.field(default_factory=_Function)


class _ChatMessage(msgspec.Struct):
    """The model's message in a chat completion."""

    content: object = None
    tool_calls: list[_RawToolCall] | None = None


class _CompletionChoice(msgspec.Struct):
    """One of the alternative replies in a chat completion."""

    message: _ChatMessage | None = None


class _Completion(msgspec.Struct):
    """The body of an endpoint's reply to a chat request.

    The SDK checks nothing that it reads, and compatible servers leave out much.
    """

    choices: list[_CompletionChoice] | None = None
    error: object = None
    """Some gateways report a failure here, under status 200."""


class Chat:
    """A conversation with a model that calls tools, and the history of its messages."""

    def __init__(self, client: "OpenAI", model: str) -> None:
        self._client, self._model = client, model
        self._messages: list[Any] = []

    def add_message(self, role: str, text: str) -> None:
        """Add a system or user message to the history, without sending it."""
        self._messages.append({"role": role, "content": text})

    def add_tool_result(self, call: ToolCall, result: str) -> None:
        """Add a tool call's result to the history, without sending it."""
        self._messages.append({"role": "tool", "tool_call_id": call.id, "content": result})

    def request_tool_calls(
        self, tools: Sequence[tuple[str, str, dict[str, Any]]], max_calls: int
    ) -> list[ToolCall]:
        """Send the history to the model, and return the tool calls in its reply.

        Each tool is a name, a description and a schema. Pass the result of every returned call to `add_tool_result`.
        """
        offered: list[Any] = [
            {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}
            for name, description, schema in tools
        ]
        with translate_errors(self._client):
            reply = self._client.chat.completions.with_raw_response.create(
                model=self._model, messages=self._messages, tools=offered, tool_choice="required"
            )
            completion = msgspec.json.decode(reply.content, type=_Completion)
        if not (choices := completion.choices) and completion.error:
            raise UnavailableError(f"The endpoint answered with an error: {completion.error!r:.300}")
        message = (choices[0].message if choices else None) or _ChatMessage()
        raw_calls = (message.tool_calls or [])[:max_calls]
        calls = [self._parse_call(call, index) for index, call in enumerate(raw_calls)]
        entry = {"role": "assistant", "content": str(message.content or "")[:MAX_HISTORY_TEXT]}
        tool_calls = [_call_for_history(call) for call in calls]
        self._messages.append({**entry, "tool_calls": tool_calls} if calls else entry)
        return calls

    def _parse_call(self, call: _RawToolCall, index: int) -> ToolCall:
        """Return the endpoint's tool call as a `ToolCall`, with any missing field filled in."""
        arguments = call.function.arguments or "{}"
        text = arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()
        return ToolCall(call.id or f"call_{len(self._messages)}_{index}", call.function.name or "", text)


def _call_for_history(call: ToolCall) -> dict[str, Any]:
    """Return a tool call as an entry of the history, with `{}` for arguments that do not parse.

    llama.cpp parses the calls in a history, and fails the whole request on one that is not JSON.
    """
    try:
        arguments = call.arguments[:MAX_HISTORY_TEXT]
        msgspec.json.decode(arguments, type=dict)
    except (msgspec.MsgspecError, RecursionError):
        arguments = "{}"
    function = {"name": call.name[:64] or "unnamed", "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}


@contextmanager
def open_chat(model: str, timeout: float) -> Iterator[Chat]:
    """Open an empty conversation with a model at the configured endpoint, and close its client after."""
    with open_endpoint(timeout) as client:
        yield Chat(client, model)
