"""The viewer's routes for its crops, its search box and its list of changes."""

from fastapi import APIRouter, Response

from waylog.api.picture_views import PictureViews
from waylog.server.routes import INTERNAL


def add_picture_views(api: APIRouter, views: PictureViews) -> None:
    """Add the routes."""

    @api.get("/viewer/crop", response_class=Response, **INTERNAL)
    def thumbnail(object: str, at: str | None = None) -> Response:
        """An object's best picture up to a time, as a small JPEG. If it has none, the status is 204."""
        jpeg = views.thumbnail(object, at)
        return Response(jpeg, media_type="image/jpeg") if jpeg else Response(status_code=204)
