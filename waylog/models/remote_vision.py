"""A vision model behind an OpenAI-compatible endpoint. It is not asked for boxes, which few such can give."""

import base64
import io
import random
from contextlib import suppress
from typing import Any

import msgspec
from PIL.Image import Image
from PIL.Image import new as new_image

from waylog.errors import NotFoundError, UnavailableError
from waylog.models.endpoint import (
    EndpointError,
    EndpointLookup,
    check_is_no_web_page,
    json_response_format,
    open_endpoint,
    translate_errors,
)
from waylog.models.outages import outlast_outage
from waylog.models.vision_types import CAPTION_PROMPT, ModelDetection

MAX_IMAGE_SIDE = 1024
CONTROL_SIZE = (640, 480)
LIST_TIMEOUT_SECONDS = 5
LABELS_PROMPT = (
    'List each object that you see, in a few words each, as JSON: {"objects": ["red cup", "chair"]}'
)


# The model's reply to LABELS_PROMPT. Its name is sent in the schema, as a docstring would be.
class Listed(msgspec.Struct):
    objects: list[str]


LABELS_SCHEMA = {**msgspec.json.schema(Listed)["$defs"]["Listed"], "additionalProperties": False}
LABELS_FORMAT = json_response_format("objects", LABELS_SCHEMA)


class RemoteVision:
    """A vision-language model behind an endpoint, which serves as a detector and a captioner."""

    def __init__(self, model: str, endpoint: EndpointLookup) -> None:
        self._client, self._model = open_endpoint(endpoint=endpoint), model
        self._control_size = CONTROL_SIZE
        """The size of the last picture that the model answered for."""

    def detect(self, pictures: list[Image]) -> list[list[ModelDetection]]:
        """Return the objects that the model lists in each picture, without scores or boxes."""
        replies = (self.ask(picture, LABELS_PROMPT, response_format=LABELS_FORMAT) for picture in pictures)
        return [_parse_object_list(reply) for reply in replies]

    def caption(self, pictures: list[Image]) -> list[str]:
        return [self.ask(picture, CAPTION_PROMPT) for picture in pictures]

    def check_name(self) -> None:
        """Raise `NotFoundError` if the endpoint is up, lists other models, and answers 404 for this one.

        The list alone settles nothing, as some servers take any name.
        """
        client, listed = self._client.with_options(max_retries=0, timeout=LIST_TIMEOUT_SECONDS), []
        with suppress(Exception):  # An endpoint need not have such a list, and the SDK checks none.
            listed = sorted(str(model.id) for model in client.models.list().data)
        try:
            if listed and self._model not in listed:
                self._request(new_image("RGB", CONTROL_SIZE), CAPTION_PROMPT, {})
        except UnavailableError as error:
            if isinstance(error, EndpointError) and error.status == 404:
                others = ", ".join(listed)
                raise NotFoundError(
                    f"The endpoint has no model {self._model}. It has {others:.300}."
                ) from None

    def ask(self, picture: Image, prompt: str, **options: Any) -> str:
        """Send a picture and a prompt to the model, and return the text of its reply."""

        def control() -> None:
            """Ask the same of a blank picture, in a colour that no cache has an answer for."""
            self._request(new_image("RGB", self._control_size, tuple(random.randbytes(3))), prompt, options)

        reply = outlast_outage(lambda: self._request(picture, prompt, options), control)
        self._control_size = picture.size
        return reply

    def _request(self, picture: Image, prompt: str, options: dict[str, Any]) -> str:
        (small := picture.copy()).thumbnail((MAX_IMAGE_SIDE, MAX_IMAGE_SIDE))
        small.save(buffer := io.BytesIO(), "JPEG", quality=90)
        url = f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
        content: Any = [{"type": "text", "text": prompt}, {"type": "image_url", "image_url": {"url": url}}]
        with translate_errors(self._client):
            raw = self._client.chat.completions.with_raw_response.create(
                model=self._model, messages=[{"role": "user", "content": content}], **options
            )
            check_is_no_web_page(self._client, raw.headers.get("content-type", ""), raw.content)
            reply = raw.parse()
        if not (getattr(reply, "choices", None) and (text := reply.choices[0].message.content)):
            raise UnavailableError(f"The model {self._model} gave an empty reply.")
        return str(text)


def _parse_object_list(reply: str) -> list[ModelDetection]:
    """Return a detection for each object in a reply's JSON, ignoring any text around the JSON."""
    try:
        listed = msgspec.json.decode(reply[reply.find("{") : reply.rfind("}") + 1], type=Listed)
    except msgspec.DecodeError:
        raise UnavailableError(f"The model was asked for a list of objects, and said: {reply:.200}") from None
    return [ModelDetection(text) for text in listed.objects]
