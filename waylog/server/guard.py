"""Access control by host name, origin and bearer token. Every request passes here first."""

import hmac
import ipaddress
import re
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from fastapi import HTTPException, Request

from waylog.errors import InvalidInputError

SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}
PUBLIC_PATHS = re.compile(r"/|/healthz|/openapi\.json|/viewer/[\w.]+")
"""The paths that tell nothing of the memory, and so need no token."""


PICTURE_SEARCH = "/api/find"
"""The one path at which a POST only reads."""


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


@dataclass(frozen=True)
class AccessGuard:
    """The rules for who may read and write. An address that other machines can reach needs a token."""

    host: str = "127.0.0.1"
    token: str | None = None
    read_token: str | None = None
    names: tuple[str, ...] = ()
    """The host names under which the server may be reached, beside loopback's."""

    def __post_init__(self) -> None:
        tokens = [token for token in (self.token, self.read_token) if token]
        if not tokens and (self.names or not is_loopback(self.host)):
            raise InvalidInputError(
                f"Other machines could reach {(*self.names, self.host)[0] or 'every address'}, so it needs a "
                "token. Set WAYLOG_TOKEN, or WAYLOG_READ_TOKEN, to a long random text."
            )
        if not all(token.isascii() and token.isprintable() and " " not in token for token in tokens):
            raise InvalidInputError("A token goes in a header, so it must be ASCII without spaces.")
        if len(set(tokens)) < len(tokens):
            raise InvalidInputError("WAYLOG_READ_TOKEN is the same as WAYLOG_TOKEN, so it could write.")

    def check(self, request: Request) -> None:
        """Raise an HTTPException unless the request's host, origin and token allow it."""
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        if not self._answers_to(host):  # A page can point a name of its own at loopback.
            raise HTTPException(403, f"This server is not {host!r:.80}. --allow-host adds a name.")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            raise HTTPException(403, "A page from another origin may not use this memory.")
        if (self.token or self.read_token) and not PUBLIC_PATHS.fullmatch(request.scope["path"]):
            if self.may_write(request):
                return
            if not _has_token(request, self.read_token):
                raise HTTPException(401, "Send a valid bearer token.", {"WWW-Authenticate": "Bearer"})
            if request.method not in ("GET", "HEAD") and request.scope["path"] != PICTURE_SEARCH:
                raise HTTPException(403, "This token can only read.")

    def may_write(self, request: Request) -> bool:
        return not (self.token or self.read_token) or _has_token(request, self.token)

    def _answers_to(self, host: str) -> bool:
        """Tell whether a Host header names this server.

        On an open address any name may be right, and the token protects it.
        """
        if not self.names and not is_loopback(self.host):
            return True
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            return is_loopback(name) or name in map(str.lower, (self.host, *self.names))
        return False


def _has_token(request: Request, token: str | None) -> bool:
    """Tell, in constant time, whether a request carries this bearer token."""
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    matches = hmac.compare_digest(given.strip().encode(), (token or "").encode())
    return bool(token) and scheme.lower() == "bearer" and matches
