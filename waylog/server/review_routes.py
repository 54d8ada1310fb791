"""The route behind the viewer's review."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from waylog.api.memory import Memory
from waylog.api.viewer import read_review_page
from waylog.queries.review_page import Pile
from waylog.server.bodies import json_response
from waylog.server.routes import INTERNAL


def add_review(api: APIRouter, memory: Memory) -> None:
    """Add the route that gives the cards to review."""

    @api.get("/viewer/review", **INTERNAL)
    def review_cards(
        pile: Pile = "queue",
        skip: Annotated[int, Query(ge=0, le=2**31)] = 0,
        keep: Annotated[str, Query(pattern=r"^[0-9a-f,]*$", max_length=2000)] = "",
        at: str | None = None,
    ) -> Response:
        """A page of objects to review. Those to `keep`, with commas between their ids, stay in place."""
        kept = list(filter(None, keep.split(",")))
        return json_response(read_review_page(memory.at(at) if at else memory, pile, skip, kept))
