"""Milvus as the index of caption vectors. It is never the record: if it is lost, it is filled again."""

import logging
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from threading import RLock
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from waylog.errors import WaylogError, needs_extra
from waylog.projections.views import RULES_VERSION, ScopeView
from waylog.schemas.fields import DEFAULT_DIMENSIONS
from waylog.schemas.identity import short_hash

COLLECTION = "waylog_captions"
ROWS_PER_WRITE = 500
MAX_MILVUS_RESULTS = 16_384
"""Milvus's own limit on one search."""
TIMEOUT_SECONDS = 10
WRITE_SECONDS = 120
"""Milvus Lite holds up a write while it merges its files, for 20 s at 80,000 rows."""


class MilvusUnavailable(WaylogError):
    """Milvus gave no answer. Searches go on without it."""


class MilvusIndex:
    """A row is a caption's number in its scope, with its vector and what filters need. No user's text is in
    a row or a filter, so none has to be quoted."""

    def __init__(self, uri: str, token: str | None, log_name: str) -> None:
        with needs_extra("milvus", "A caption index in Milvus"):
            import pymilvus
        for noisy in ("pymilvus", "milvus_lite"):  # They print a traceback for each error that they raise.
            logging.getLogger(noisy).setLevel(logging.CRITICAL)
        self._is_file = "://" not in uri
        if "@" in urlsplit(uri).netloc:
            raise WaylogError("Milvus's URI must hold no password. Set WAYLOG_MILVUS_TOKEN instead.")
        if self._is_file and not uri.endswith(".db"):
            raise WaylogError(
                f"Milvus is a URI such as http://127.0.0.1:19530, or a file ending in .db, unlike {uri!r}."
            )
        self._uri = str(Path(uri).expanduser().absolute()) if self._is_file else uri
        self._pymilvus, self._token, self._log_name = pymilvus, token or "", log_name
        self._client: Any = None
        self._lock = RLock()

    def catch_up(self, scope: str, view: ScopeView) -> str:
        """Add the captions that Milvus lacks. Returns the filter that selects the scope's."""
        captions = view.captions
        # Two logs of one name, such as two machines' SQLite files, differ in their first caption.
        first = captions.numbered(0)
        owner = short_hash(self._log_name, scope) + short_hash(RULES_VERSION, first.time, first.text)[:12]
        owned = f'owner == "{owner}"'
        with self._connected() as client:
            collection = self._collection(client, *view.vectors([first.text]))

            @cache
            def history(number: int) -> str | None:
                rows = client.get(collection, [f"{owner}-{number}"], ["history"], timeout=TIMEOUT_SECONDS)
                return next((str(row["history"]) for row in rows), None)

            # Rows are added in order. Milvus Lite finds one by its id at once, but counts them very slowly.
            held = len(captions)
            if history(held - 1) is None:
                held = bisect_left(range(held), True, key=lambda number: history(number) is None)
            if held and history(held - 1) != captions.history(held - 1):
                # The log has been replaced, or a trajectory corrected.
                client.delete(collection, filter=owned, timeout=WRITE_SECONDS)
                held = 0
            for start in range(held, len(captions), ROWS_PER_WRITE):
                numbers = range(start, min(start + ROWS_PER_WRITE, len(captions)))
                client.upsert(collection, [_row(owner, n, view) for n in numbers], timeout=WRITE_SECONDS)
        return f"{owned} and number < {len(captions)}"

    def forget(self, scope: str) -> None:
        with self._connected() as client:
            for collection in (name for name in client.list_collections() if name.startswith(COLLECTION)):
                client.load_collection(collection, timeout=TIMEOUT_SECONDS)
                owned = f'owner like "{short_hash(self._log_name, scope)}%"'
                client.delete(collection, filter=owned, timeout=WRITE_SECONDS)

    def nearest(self, vector: bytes, filters: list[str], limit: int) -> list[tuple[int, float]]:
        """Caption numbers with their cosines, the nearest first."""
        with self._connected() as client:
            [found] = client.search(
                self._collection(client, vector),
                [_floats(vector)],
                " and ".join(filters),
                limit,
                ["number"],
                timeout=TIMEOUT_SECONDS,
            )
        return [(each["entity"]["number"], each["distance"]) for each in found]

    def close(self) -> None:
        with self._lock:
            client, self._client = self._client, None
            if client is not None:
                client.close()
                if self._is_file:  # Otherwise the file stays locked until this process ends.
                    from milvus_lite.server_manager import server_manager_instance

                    server_manager_instance.release_server(self._uri)

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        import grpc

        with self._lock:
            try:
                self._client = self._client or self._connect()
                yield self._client
            except (self._pymilvus.MilvusException, grpc.RpcError, grpc.FutureTimeoutError) as error:
                self.close()
                hint = " A Milvus Lite file serves one process at a time." if self._is_file else ""
                cause = getattr(error, "message", type(error).__name__)
                raise MilvusUnavailable(f"Milvus at {self._uri} is unavailable ({cause}).{hint}") from None

    def _connect(self) -> Any:
        self._loaded: set[str] = set()
        return self._pymilvus.MilvusClient(self._uri, token=self._token, timeout=TIMEOUT_SECONDS / 3)

    def _collection(self, client: Any, vector: bytes) -> str:
        """One for each length of vector."""
        if (
            name := COLLECTION if len(vector) == DEFAULT_DIMENSIONS else f"{COLLECTION}_{len(vector)}"
        ) in self._loaded:
            return name
        if not client.has_collection(name, timeout=TIMEOUT_SECONDS):
            kinds, schema = self._pymilvus.DataType, client.create_schema()
            schema.add_field("id", kinds.VARCHAR, is_primary=True, max_length=64)
            schema.add_field("vector", kinds.FLOAT_VECTOR, dim=len(vector))
            schema.add_field("number", kinds.INT64)
            for field in ("owner", "history", "robot"):
                schema.add_field(field, kinds.VARCHAR, max_length=64)
            for field in ("time", "x", "y"):
                schema.add_field(field, kinds.DOUBLE)
            index = client.prepare_index_params()
            index.add_index(
                "vector", index_type="FLAT", metric_type="COSINE"
            )  # Exact, like the search in process.
            client.create_collection(name, schema=schema, index_params=index, consistency_level="Strong")
        client.load_collection(name, timeout=TIMEOUT_SECONDS)
        self._loaded.add(name)
        return name


def _row(owner: str, number: int, view: ScopeView) -> dict[str, object]:
    caption = view.captions.numbered(number)
    return {
        "id": f"{owner}-{number}",
        "vector": _floats(*view.vectors([caption.text])),
        "number": number,
        "owner": owner,
        "history": view.captions.history(number),
        "robot": short_hash(caption.robot),
        "time": caption.time,
        "x": caption.position[0],
        "y": caption.position[1],
    }


def _floats(vector: bytes) -> list[float]:
    values: list[float] = np.frombuffer(vector, np.int8).astype(float).tolist()
    return values
