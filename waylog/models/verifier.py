"""A vision-language model's second opinion on a relation that boxes suggest."""

import re
from typing import TYPE_CHECKING

from waylog.errors import InvalidInputError
from waylog.models.endpoint import EndpointLookup
from waylog.models.vision import ENDPOINT_PREFIX

if TYPE_CHECKING:
    from PIL.Image import Image


class RelationVerifier:
    """A vision-language model behind an endpoint, which confirms or denies a relation in a picture."""

    def __init__(self, name: str, endpoint: EndpointLookup) -> None:
        if not name.startswith(ENDPOINT_PREFIX):
            form = f"{ENDPOINT_PREFIX}NAME"
            raise InvalidInputError(f"WAYLOG_VERIFIER names a model as {form}, unlike {name!r:.60}.")
        from waylog.models.remote_vision import RemoteVision

        self._model = RemoteVision(name.removeprefix(ENDPOINT_PREFIX), endpoint)

    def __call__(self, picture: "Image", entity: str, relation: str, holder: str) -> bool:
        """Return whether the model says that the entity is inside, or on, the holder."""
        reply = self._model.ask(picture, f"Is the {entity} {relation} the {holder}? Answer yes or no.")
        return re.match(r"\W*yes\b", reply, re.IGNORECASE) is not None
