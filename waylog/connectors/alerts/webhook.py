"""A webhook: the one URL, set by the operator, to which alerts are posted."""

import http.client
import logging
import re
from contextlib import closing, suppress
from urllib.parse import SplitResult, urlsplit

from waylog.connectors.notifier import Unreachable
from waylog.errors import InvalidInputError

TIMEOUT_SECONDS = 5
DECLINED_STATUSES = (400, 409, 413, 422)
"""These are about the one alert, which would be declined for ever and hold up those after it."""
CONNECTIONS = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}
VISIBLE_ASCII = re.compile(r"[!-~]+")

logger = logging.getLogger(__name__)


class Webhook:
    """A receiver of JSON over HTTP. What is posted goes into the body alone, and no redirect is followed.

    A URL's path is often a secret, so messages name only its host.
    """

    def __init__(self, url: str, token: str | None) -> None:
        self._url, self._headers = _checked_url(url), {"Content-Type": "application/json"}
        if token:
            if not VISIBLE_ASCII.fullmatch(token):
                raise InvalidInputError("WAYLOG_WEBHOOK_TOKEN must be ASCII, without spaces.")
            self._headers["Authorization"] = f"Bearer {token}"

    def post(self, body: bytes) -> None:
        """Post a body. Raise `Unreachable` unless it was taken, or was declined for good."""
        url = self._url
        target = (url.path or "/") + (f"?{url.query}" if url.query else "")
        try:
            with closing(CONNECTIONS[url.scheme](url.netloc, timeout=TIMEOUT_SECONDS)) as connection:
                connection.request("POST", target, body, self._headers)
                with connection.getresponse() as response:
                    status = response.status
        except (OSError, UnicodeError, http.client.HTTPException) as error:
            raise Unreachable(f"The webhook at {url.netloc} failed: {error!r:.200}") from None
        if status in DECLINED_STATUSES:
            logger.warning("The webhook at %s declined an alert with %d. It is dropped.", url.netloc, status)
        elif not 200 <= status < 300:
            raise Unreachable(f"The webhook at {url.netloc} answered {status}.")


def _checked_url(text: str) -> SplitResult:
    """Return the parts of a webhook's URL, or raise `InvalidInputError`."""
    with suppress(ValueError):
        url = urlsplit(text)
        if "@" in url.netloc:
            raise InvalidInputError(
                "The webhook's URL must hold no password. Set WAYLOG_WEBHOOK_TOKEN instead."
            )
        if url.scheme in CONNECTIONS and url.hostname and url.port != 0 and VISIBLE_ASCII.fullmatch(text):
            return url
    raise InvalidInputError("The webhook must be an http:// or https:// URL, in ASCII and without spaces.")
