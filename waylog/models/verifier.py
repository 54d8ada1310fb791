"""A vision-language model's second opinion on a relation that boxes suggest."""

import re
from typing import TYPE_CHECKING

from waylog.errors import WaylogError
from waylog.models.vision import ENDPOINT_PREFIX

if TYPE_CHECKING:
    from PIL.Image import Image


class RelationVerifier:
    def __init__(self, name: str) -> None:
        if not name.startswith(ENDPOINT_PREFIX):
            raise WaylogError(f"WAYLOG_VERIFIER names a model as {ENDPOINT_PREFIX}NAME, unlike {name!r:.60}.")
        from waylog.models.remote_vision import RemoteVision

        self._model = RemoteVision(name.removeprefix(ENDPOINT_PREFIX))

    def __call__(self, picture: "Image", thing: str, relation: str, holder: str) -> bool:
        reply = self._model.ask(picture, f"Is the {thing} {relation} the {holder}? Answer yes or no.")
        return re.match(r"\W*yes\b", reply, re.IGNORECASE) is not None
