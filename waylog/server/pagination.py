"""Long lists, a page at a time. A page has the command's own JSON, so the way to the next is a header."""

from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from fastapi import Request, Response
from typing_extensions import Self

from waylog.errors import InvalidInputError
from waylog.replay.audit import DecodedRecord
from waylog.server.bodies import JSON_LINES, MAX_BODY_BYTES, json_response

MAX_PAGE_ROWS = 10_000
PAGED_COMMANDS = {
    "objects",
    "changes",
    "edits",
    "places",
    "ignored",
    "synonyms",
    "alerts",
    "history",
    "tasks",
    "diff",
    "log",
}
PAGE_PARAMETERS: dict[str, dict[str, Any]] = {
    "limit": {"type": "integer", "minimum": 1, "maximum": MAX_PAGE_ROWS, "description": "Rows to a page."},
    "skip": {"type": "integer", "minimum": 0, "maximum": 2**31, "description": "Rows before the page."},
}
MULTI_PARTITION_TOPICS = {"frames", "rejects"}
"""Topics whose records lie in several partitions, so that no one offset marks a position."""


class Page(NamedTuple):
    """The rows that a client asks for: `limit` of them, after the first `skip`."""

    limit: int = MAX_PAGE_ROWS
    skip: int = 0

    @classmethod
    def of(cls, given: dict[str, str]) -> Self:
        """Read and check the page in a request's query parameters."""
        numbers = {name: given[name] for name in PAGE_PARAMETERS if name in given}
        for name, text in numbers.items():
            least, most = PAGE_PARAMETERS[name]["minimum"], PAGE_PARAMETERS[name]["maximum"]
            if not (text.isdecimal() and len(text) < 12 and least <= int(text) <= most):
                raise InvalidInputError(
                    f"The {name} is a whole number from {least} to {most}, unlike {text!r:.40}."
                )
        return cls(**{name: int(text) for name, text in numbers.items()})

    def json_reply(self, request: Request, data: Any) -> Response:
        """Return a reply with each of its lists cut to this page."""
        whole, stop = data if isinstance(data, dict) else msgspec.structs.asdict(data), self.skip + self.limit
        lists = {name: value for name, value in whole.items() if isinstance(value, list)}
        total = max(map(len, lists.values()))
        headers = {"X-Total-Count": str(total)} | (_next_link(request, skip=stop) if total > stop else {})
        return json_response(whole | {name: rows[self.skip : stop] for name, rows in lists.items()}, headers)

    def json_lines_reply(self, request: Request, records: Iterable[DecodedRecord]) -> Response:
        """Return this page of records as JSON Lines. It ends early if the body grows too large."""
        body, headers = bytearray(), {}
        for count, record in enumerate(islice(records, self.skip, None)):
            if count == self.limit or len(body) >= MAX_BODY_BYTES:
                is_spread = record.topic in MULTI_PARTITION_TOPICS
                start = {"skip": self.skip + count} if is_spread else {"start": record.offset}
                headers = _next_link(request, **start)
                break
            body += msgspec.json.encode(record) + b"\n"
        return Response(bytes(body), media_type=JSON_LINES, headers=headers)


def _next_link(request: Request, **moved: int) -> dict[str, str]:
    """Return the header that links to this request again, with some parameters changed."""
    url = request.url.remove_query_params("skip").include_query_params(**moved)
    return {"Link": f'<{url.path}?{url.query}>; rel="next"'}
