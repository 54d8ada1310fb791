"""One conversation with a model that calls tools, behind an OpenAI-compatible endpoint."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import msgspec

from waylog.errors import UnavailableError
from waylog.models.completions import ChatSettings, Completer, Message, open_completer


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


class Chat:
    """A conversation with a model that calls tools, and the history of its messages."""

    def __init__(self, completer: Completer) -> None:
        self._completer = completer
        self._messages: list[Message] = []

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

        Each tool is a name, a description and a schema. Give every call's result to `add_tool_result`.
        The reply joins the history with all its fields, because Gemini and DeepSeek refuse a history that
        has lost their reasoning.
        """
        offered = [
            {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}
            for name, description, schema in tools
        ]
        message = self._completer.complete(self._messages, tools=offered, tool_choice="required")
        sent_calls = message.pop("tool_calls", None) or []
        try:
            raw_calls = msgspec.convert(sent_calls, list[_RawToolCall])[:max_calls]
        except msgspec.ValidationError as error:
            raise UnavailableError(f"The model's tool calls cannot be read: {error!s:.300}") from None
        calls = [self._parse_call(call, index) for index, call in enumerate(raw_calls)]
        if calls:
            message["tool_calls"] = list(map(_call_for_history, calls, sent_calls))
        self._messages.append({**message, "role": "assistant", "content": message.get("content") or ""})
        return calls

    def _parse_call(self, call: _RawToolCall, index: int) -> ToolCall:
        """Return the endpoint's tool call as a `ToolCall`, with any missing field filled in."""
        arguments = call.function.arguments or "{}"
        text = arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()
        return ToolCall(call.id or f"call_{len(self._messages)}_{index}", call.function.name or "", text)


def _call_for_history(call: ToolCall, sent: dict[str, Any]) -> dict[str, Any]:
    """Return a tool call as it was sent, with its gaps filled and `{}` for arguments that do not parse.

    llama.cpp parses the calls in a history, and fails the whole request on one that is not JSON.
    """
    try:
        arguments = call.arguments
        msgspec.json.decode(arguments, type=dict)
    except (msgspec.MsgspecError, RecursionError):
        arguments = "{}"
    function = {**sent.get("function", {}), "name": call.name[:64] or "unnamed", "arguments": arguments}
    return {**sent, "id": call.id, "type": "function", "function": function}


@contextmanager
def open_chat(settings: ChatSettings) -> Iterator[Chat]:
    """Open an empty conversation with a model at the configured endpoint, and close its client after."""
    with open_completer(settings) as completer:
        yield Chat(completer)
