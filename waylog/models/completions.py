"""Requests for chat completions, fitted to the endpoint that gets them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from waylog.errors import InvalidInputError, UnavailableError
from waylog.models.endpoint import EndpointLookup, endpoint_of_sdk, open_endpoint, translate_errors
from waylog.models.outages import wait_while_loading

if TYPE_CHECKING:
    from openai import OpenAI

ExtraBody = Mapping[str, Any] | str
"""Fields to add to a request, as a mapping or as JSON text. A null removes its field."""
Message = dict[str, Any]

RESERVED_FIELDS = ("model", "messages", "tools", "stream")
TOOL_FIELDS = ("tool_choice", "parallel_tool_calls")
"""Endpoints refuse these in a request that has no tools."""
TOOL_FALLBACKS = {"reasoning_effort": "none", "tool_choice": None}
"""What to send for a field that an endpoint names when it refuses a request with tools.

GPT-5.6 takes tools only without reasoning, and DeepSeek's thinking mode cannot be made to call one.
"""


class ChatSettings(NamedTuple):
    """Which language model to ask, and how."""

    model: str
    extra_body: Mapping[str, Any]
    timeout: float
    """The seconds that one request may take."""
    loading_wait: float
    """The most seconds to wait for a model that is loading."""
    endpoint: EndpointLookup = endpoint_of_sdk


class _CompletionChoice(msgspec.Struct):
    """One of the alternative replies in a chat completion."""

    message: Message | None = None


class _Completion(msgspec.Struct):
    """The body of an endpoint's reply to a chat request.

    The SDK checks nothing that it reads, and compatible servers leave out much.
    """

    choices: list[_CompletionChoice] | None = None
    error: object = None
    """Some gateways report a failure here, under status 200."""


class Completer:
    """A client that gets a model's next message. It keeps any fallback that the endpoint proved to need."""

    def __init__(self, client: "OpenAI", settings: ChatSettings) -> None:
        self._client, self._settings = client, settings
        self._fallbacks: dict[str, Any] = {}

    def complete(self, messages: Sequence[Message], **fields: Any) -> Message:
        """Send the messages with these fields of the request, and return the model's reply as it came."""
        completion = wait_while_loading(lambda: self._request(messages, fields), self._settings.loading_wait)
        if not (choices := completion.choices) and completion.error:
            raise UnavailableError(f"The endpoint answered with an error: {completion.error!r:.300}")
        return (choices[0].message if choices else None) or {}

    def _request(self, messages: Any, fields: Mapping[str, Any]) -> _Completion:
        """Make the request, and again for each of the `TOOL_FALLBACKS` that a refusal calls for."""
        from openai import BadRequestError

        create = self._client.chat.completions.with_raw_response.create
        with translate_errors(self._client):
            while True:
                try:
                    reply = create(
                        model=self._settings.model, messages=messages, extra_body=self._body(fields)
                    )
                    return msgspec.json.decode(reply.content, type=_Completion)
                except BadRequestError as refusal:
                    if not ("tools" in fields and self._fall_back(refusal)):
                        raise

    def _body(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Return a request's fields, overridden by the fallbacks and then by the user's."""
        merged = {**fields, **self._fallbacks, **self._settings.extra_body}
        unusable = () if "tools" in fields else TOOL_FIELDS
        return {name: value for name, value in merged.items() if value is not None and name not in unusable}

    def _fall_back(self, refusal: Any) -> bool:
        """Take up the fallback for a field that the refusal names, and return whether there was a new one.

        A field that the user set is never overridden. The error then says what to set it to.
        """
        named = [name for name in TOOL_FALLBACKS if name in refusal.response.text]
        chosen = {**self._fallbacks, **self._settings.extra_body}
        if untried := [name for name in named if name not in chosen]:
            self._fallbacks[untried[0]] = TOOL_FALLBACKS[untried[0]]
            return True
        if fix := {name: TOOL_FALLBACKS[name] for name in named if chosen[name] != TOOL_FALLBACKS[name]}:
            raise UnavailableError(
                f"The endpoint answered 400: {refusal.message:.300}\n"
                f"Try {msgspec.json.encode(fix).decode()} in the extra body."
            )
        return False


@contextmanager
def open_completer(settings: ChatSettings) -> Iterator[Completer]:
    """Open a client of the configured endpoint, and close it after."""
    with open_endpoint(settings.timeout, settings.endpoint) as client:
        yield Completer(client, settings)


def parse_extra_body(given: ExtraBody, source: str) -> dict[str, Any]:
    """Check a user's extra request fields. `source` is what an error calls them."""
    try:
        text = given if isinstance(given, str) else msgspec.json.encode(dict(given))
        fields = msgspec.json.decode(text, type=dict[str, Any])
    except (msgspec.MsgspecError, TypeError, ValueError, RecursionError) as error:
        raise InvalidInputError(
            f'{source} must be a JSON object, such as {{"reasoning_effort": "none"}}: {error!s:.200}'
        ) from None
    if reserved := [name for name in RESERVED_FIELDS if name in fields]:
        raise InvalidInputError(f"{source} cannot set `{reserved[0]}`, which Waylog chooses.")
    return fields
