"""What every part of the API stands on: one scope of one log, opened and closed."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Self

from waylog import arguments
from waylog.errors import WaylogError
from waylog.models.embedding import DEFAULT, Embedder
from waylog.projections.outputs import Refused
from waylog.projections.scope import Projection
from waylog.wiring import Parts, Pathlike, option

LIMIT = 10


@contextmanager
def refusals() -> Iterator[None]:
    """What the fold would refuse of an event, said to a caller."""
    try:
        yield
    except Refused as refused:
        text = str(refused)
        raise WaylogError(f"{text[0].upper()}{text[1:]}.") from None


class Handle:
    def __init__(
        self,
        home: Pathlike | None = None,
        *,
        scope: str | None = None,
        kafka: str | None = None,
        topic_prefix: str | None = None,
        kafka_config: Pathlike | Mapping[str, str] | None = None,
        milvus: str | None = None,
        batch_size: int | None = None,
    ) -> None:
        self.scope = arguments.scope(option(scope, "SCOPE", "default"))
        self._parts = Parts(home, kafka, topic_prefix, kafka_config, milvus, batch_size)
        self._log, self._replica = self._parts.log, self._parts.replica
        self._feed = self._parts.feed(self.scope)

    def close(self) -> None:
        self._parts.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _view(self) -> AbstractContextManager[Projection]:
        return self._replica.view(self.scope)

    def _embedder(self, projection: Projection) -> Embedder:
        return self._parts.embedder(chosen.model if (chosen := projection.vectors.embedder) else DEFAULT)
