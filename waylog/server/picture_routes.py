"""The viewer's routes for its crops, its search box and its list of changes."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from waylog.api.picture_views import PictureViews
from waylog.server.bodies import json_response
from waylog.server.routes import INTERNAL


def add_picture_views(api: APIRouter, views: PictureViews) -> None:
    """Add the routes that give a crop, tell a question from a name, and list changes with their frames."""

    @api.get("/viewer/crop", response_class=Response, **INTERNAL)
    def thumbnail(object: str, at: str | None = None) -> Response:
        """An object's best picture up to a time, as a small JPEG. If it has none, the status is 204."""
        jpeg = views.thumbnail(object, at)
        return Response(jpeg, media_type="image/jpeg") if jpeg else Response(status_code=204)

    @api.get("/viewer/reading", **INTERNAL)
    def reading(text: str) -> Response:
        """Whether a text is a question or a name."""
        return json_response({"reading": "question" if views.is_question(text) else "name"})

    @api.get("/viewer/changes", **INTERNAL)
    def changes_with_frames(
        since: str,
        at: str | None = None,
        kind: Literal["appeared", "moved", "missing", "returned"] | None = None,
        all: bool = False,
        skip: Annotated[int, Query(ge=0, le=2**62)] = 0,
        limit: Annotated[int, Query(ge=1, le=100)] = 10,
    ) -> Response:
        """The changes since a time, newest first, each with a frame from before it and one from after."""
        return json_response(views.changes(since, at, kind, slice(skip, skip + limit), all=all))
