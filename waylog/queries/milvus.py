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

from waylog.errors import InvalidInputError, UnavailableError, needs_extra
from waylog.projections.views import RULES_VERSION, ScopeView
from waylog.schemas.fields import DEFAULT_DIMENSIONS
from waylog.schemas.identity import short_hash

COLLECTION = "waylog_captions"
ROWS_PER_WRITE = 500
MAX_MILVUS_RESULTS = 16_384
"""Milvus's own limit on one search."""
TIMEOUT_SECONDS = 10
WRITE_TIMEOUT_SECONDS = 120
"""Milvus Lite holds up a write while it merges its files, for 20 s at 80,000 rows."""


class MilvusUnavailable(UnavailableError):
    """The error for a Milvus that gave no answer. Searches go on without it."""


class MilvusIndex:
    """An index of caption vectors in a Milvus server or a Milvus Lite file.

    A row is a caption's number in its scope, with its vector and what filters need. No user's text is in a
    row or a filter, so none has to be quoted.
    """

    def __init__(self, uri: str, token: str | None, log_name: str) -> None:
        with needs_extra("milvus", "A caption index in Milvus"):
            import pymilvus
        for library in ("pymilvus", "milvus_lite"):  # They print a traceback for each error that they raise.
            logging.getLogger(library).setLevel(logging.CRITICAL)
        self._is_file = "://" not in uri
        if "@" in urlsplit(uri).netloc:
            raise InvalidInputError("Milvus's URI must hold no password. Set WAYLOG_MILVUS_TOKEN instead.")
        if self._is_file and not uri.endswith(".db"):
            raise InvalidInputError(
                f"Milvus is a URI such as http://127.0.0.1:19530, or a file ending in .db, unlike {uri!r}."
            )
        self._uri = str(Path(uri).expanduser().absolute()) if self._is_file else uri
        self._pymilvus, self._token, self._log_name = pymilvus, token or "", log_name
        self._client: Any = None
        self._lock = RLock()

    def catch_up(self, scope: str, view: ScopeView) -> str:
        """Add the scope's captions that Milvus lacks, and return the filter that selects the scope's rows."""
        captions = view.captions
        # Two logs of one name, such as two machines' SQLite files, differ in their first caption.
        first = captions.by_number(0)
        owner = short_hash(self._log_name, scope) + short_hash(RULES_VERSION, first.time, first.text)[:12]
        owner_filter = f'owner == "{owner}"'
        with self._connected() as client:
            collection = self._load_collection(client, *view.vectors([first.text]))

            @cache
            def indexed_hash(number: int) -> str | None:
                rows = client.get(collection, [f"{owner}-{number}"], ["history"], timeout=TIMEOUT_SECONDS)
                return next((str(row["history"]) for row in rows), None)

            # Rows are added in order. Milvus Lite finds one by its id at once, but counts them very slowly.
            indexed = len(captions)
            if indexed_hash(indexed - 1) is None:
                indexed = bisect_left(range(indexed), True, key=lambda number: indexed_hash(number) is None)
            if indexed and indexed_hash(indexed - 1) != captions.history_hash(indexed - 1):
                # The log has been replaced, or a trajectory corrected.
                client.delete(collection, filter=owner_filter, timeout=WRITE_TIMEOUT_SECONDS)
                indexed = 0
            for start in range(indexed, len(captions), ROWS_PER_WRITE):
                numbers = range(start, min(start + ROWS_PER_WRITE, len(captions)))
                rows = [_caption_row(owner, number, view) for number in numbers]
                client.upsert(collection, rows, timeout=WRITE_TIMEOUT_SECONDS)
        return f"{owner_filter} and number < {len(captions)}"

    def forget(self, scope: str) -> None:
        """Delete a scope's rows from every caption collection."""
        with self._connected() as client:
            for collection in (name for name in client.list_collections() if name.startswith(COLLECTION)):
                client.load_collection(collection, timeout=TIMEOUT_SECONDS)
                owner_filter = f'owner like "{short_hash(self._log_name, scope)}%"'
                client.delete(collection, filter=owner_filter, timeout=WRITE_TIMEOUT_SECONDS)

    def nearest(self, vector: bytes, filters: list[str], limit: int) -> list[tuple[int, float]]:
        """Return the numbers and cosines of the captions that pass the filters, nearest to `vector` first."""
        with self._connected() as client:
            collection, query = self._load_collection(client, vector), [_to_floats(vector)]
            condition = " and ".join(filters)
            [rows] = client.search(collection, query, condition, limit, ["number"], timeout=TIMEOUT_SECONDS)
        return [(row["entity"]["number"], row["distance"]) for row in rows]

    def close(self) -> None:
        """Close the connection. The next call opens another."""
        with self._lock:
            client, self._client = self._client, None
            if client is not None:
                client.close()
                if self._is_file:  # Otherwise the file stays locked until this process ends.
                    from milvus_lite.server_manager import server_manager_instance

                    server_manager_instance.release_server(self._uri)

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        """Lend the client under the lock, connecting if need be. Its errors become `MilvusUnavailable`."""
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
        """Return a new client, for which no collection has been loaded yet."""
        self._loaded_collections: set[str] = set()
        return self._pymilvus.MilvusClient(self._uri, token=self._token, timeout=TIMEOUT_SECONDS / 3)

    def _load_collection(self, client: Any, vector: bytes) -> str:
        """Return the name of the collection for vectors of this length. Create and load it if need be."""
        name = COLLECTION if len(vector) == DEFAULT_DIMENSIONS else f"{COLLECTION}_{len(vector)}"
        if name in self._loaded_collections:
            return name
        if not client.has_collection(name, timeout=TIMEOUT_SECONDS):
            types, schema = self._pymilvus.DataType, client.create_schema()
            schema.add_field("id", types.VARCHAR, is_primary=True, max_length=64)
            schema.add_field("vector", types.FLOAT_VECTOR, dim=len(vector))
            schema.add_field("number", types.INT64)
            for field in ("owner", "history", "robot"):
                schema.add_field(field, types.VARCHAR, max_length=64)
            for field in ("time", "x", "y"):
                schema.add_field(field, types.DOUBLE)
            index = client.prepare_index_params()
            # FLAT is exact, like the search in process.
            index.add_index("vector", index_type="FLAT", metric_type="COSINE")
            client.create_collection(name, schema=schema, index_params=index, consistency_level="Strong")
        client.load_collection(name, timeout=TIMEOUT_SECONDS)
        self._loaded_collections.add(name)
        return name


def _caption_row(owner: str, number: int, view: ScopeView) -> dict[str, object]:
    """Return the Milvus row for the caption with this number."""
    caption = view.captions.by_number(number)
    return {
        "id": f"{owner}-{number}",
        "vector": _to_floats(*view.vectors([caption.text])),
        "number": number,
        "owner": owner,
        "history": view.captions.history_hash(number),
        "robot": short_hash(caption.robot),
        "time": caption.time,
        "x": caption.position[0],
        "y": caption.position[1],
    }


def _to_floats(vector: bytes) -> list[float]:
    """Return a vector of signed bytes as the list of floats that Milvus takes."""
    values: list[float] = np.frombuffer(vector, np.int8).astype(float).tolist()
    return values
