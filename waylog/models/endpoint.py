"""The client of an OpenAI-compatible endpoint."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from waylog.errors import InvalidInputError, UnavailableError, needs_extra

if TYPE_CHECKING:
    from openai import OpenAI

TIMEOUT_SECONDS = 120.0
OUTAGE_STATUSES = (401, 402, 403, 404, 407, 408, 429)
"""Besides 5xx. A wrong key, an unpaid bill or a model that is not served says nothing about the request."""
BUSY_STATUSES = (429, 503)


class EndpointError(UnavailableError):
    """A request failed in a way that time or an operator may mend, so the same request may yet succeed."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_busy(self) -> bool:
        """Whether the endpoint is shedding load, so that one request may fail while the next succeeds."""
        return self.status in BUSY_STATUSES


class Endpoint(NamedTuple):
    """The base URL of an endpoint, or None for OpenAI's, and its key."""

    url: str | None
    key: str | None


EndpointLookup = Callable[[], Endpoint]
"""It is called only when a remote model is used, as the key may be in a file that few can read."""


def endpoint_of_sdk() -> Endpoint:
    """Return the endpoint that the SDK's own variables name."""
    return Endpoint(os.environ.get("OPENAI_BASE_URL"), os.environ.get("OPENAI_API_KEY"))


def open_endpoint(timeout: float = TIMEOUT_SECONDS, endpoint: EndpointLookup = endpoint_of_sdk) -> "OpenAI":
    """Return a client for an endpoint.

    The SDK tries a request three times if it times out or gets 429 or a 5xx.
    """
    with needs_extra("agent", "A model behind an endpoint"):
        from openai import OpenAI

    url, key = endpoint()
    if not (url or key):
        raise UnavailableError(
            "No endpoint is set. Set OPENAI_API_KEY for OpenAI, or OPENAI_BASE_URL for a compatible server, "
            "as in http://127.0.0.1:8080/v1."
        )
    if url and not _is_http_url(url):
        raise InvalidInputError("OPENAI_BASE_URL must be a whole URL, as in http://127.0.0.1:8080/v1.")
    # A local server needs no key, but the SDK insists on one.
    return OpenAI(base_url=url or "https://api.openai.com/v1", api_key=key or "none", timeout=timeout)


def _is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_address = bool(parts.hostname) and parts.port != 0
        return url.isprintable() and parts.scheme in ("http", "https") and has_address
    except ValueError:
        return False


@contextmanager
def translate_errors(client: "OpenAI") -> Iterator[None]:
    """Turn the SDK's errors in a request into an `UnavailableError` that names the endpoint and cause.

    It is an `EndpointError` unless the request itself was refused, or its reply cannot be read.
    """
    import openai

    server = f"The endpoint at {client.base_url.netloc.decode()}"
    status: int | None = None
    try:
        yield
    except openai.APITimeoutError:
        problem = "did not answer in time."
    except openai.APIConnectionError:
        problem = "cannot be reached. Check OPENAI_BASE_URL, and that it runs."
    except (openai.AuthenticationError, openai.PermissionDeniedError) as error:
        status, problem = error.status_code, f"answered {error.status_code}. Check OPENAI_API_KEY."
    except openai.APIStatusError as error:
        status, problem = error.status_code, f"answered {error.status_code}: {error.message:.300}"
    except (openai.OpenAIError, ValueError) as error:
        raise UnavailableError(f"{server} gave a reply that cannot be read: {error!s:.300}") from None
    else:
        return
    if status is None or status >= 500 or status in OUTAGE_STATUSES:
        raise EndpointError(f"{server} {problem}", status) from None
    raise UnavailableError(f"{server} {problem}") from None


def check_is_no_web_page(client: "OpenAI", media_type: str, body: bytes) -> None:
    """Raise `EndpointError` if a reply is HTML. It then comes from something in the way, not from a model."""
    if "html" in media_type.lower() or body.lstrip().startswith(b"<"):
        raise EndpointError(
            f"The endpoint at {client.base_url.netloc.decode()} answered with a web page. "
            "Check OPENAI_BASE_URL, and whether the network wants a login."
        )


def json_response_format(name: str, schema: dict[str, Any]) -> Any:
    """Return the `response_format` of a request whose reply must follow a JSON schema."""
    return {"type": "json_schema", "json_schema": {"name": name, "strict": True, "schema": schema}}
