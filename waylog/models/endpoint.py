"""The client of an OpenAI-compatible endpoint, set up by the SDK's own variables."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from waylog.errors import WaylogError, needs_extra

if TYPE_CHECKING:
    from openai import OpenAI

TIMEOUT_SECONDS = 120.0


def open_endpoint(timeout: float = TIMEOUT_SECONDS) -> "OpenAI":
    """The SDK tries a request three times if it times out or gets 429 or a 5xx."""
    with needs_extra("agent", "A model behind an endpoint"):
        from openai import OpenAI

    url, key = os.environ.get("OPENAI_BASE_URL"), os.environ.get("OPENAI_API_KEY")
    if not (url or key):
        raise WaylogError(
            "No endpoint is set. Set OPENAI_API_KEY for OpenAI, or OPENAI_BASE_URL for a compatible server, "
            "as in http://127.0.0.1:8080/v1."
        )
    if url and not _is_http_url(url):
        raise WaylogError("OPENAI_BASE_URL must be a whole URL, as in http://127.0.0.1:8080/v1.")
    # A local server needs no key, but the SDK insists on one.
    return OpenAI(base_url=url or "https://api.openai.com/v1", api_key=key or "none", timeout=timeout)


def _is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return (
            url.isprintable()
            and parts.scheme in ("http", "https")
            and bool(parts.hostname)
            and parts.port != 0
        )
    except ValueError:
        return False


@contextmanager
def translate_errors(client: "OpenAI") -> Iterator[None]:
    """Round a request."""
    import openai

    where = f"The endpoint at {client.base_url.netloc.decode()}"
    try:
        yield
    except openai.APITimeoutError:
        raise WaylogError(f"{where} did not answer in time.") from None
    except openai.APIConnectionError:
        raise WaylogError(f"{where} cannot be reached. Check OPENAI_BASE_URL, and that it runs.") from None
    except (openai.AuthenticationError, openai.PermissionDeniedError) as error:
        raise WaylogError(f"{where} answered {error.status_code}. Check OPENAI_API_KEY.") from None
    except openai.APIStatusError as error:
        raise WaylogError(f"{where} answered {error.status_code}: {error.message:.300}") from None
    except (openai.OpenAIError, ValueError) as error:
        raise WaylogError(f"{where} gave a reply that cannot be read: {error!s:.300}") from None
