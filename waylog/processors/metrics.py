"""The tally and the lag, served for Prometheus."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from waylog.errors import WaylogError
from waylog.processors.counters import Counters, Processor, lag
from waylog.topics.log import Log

LAG_SECONDS = 5
COUNTERS = {
    "records_read": ("role", "Input records committed"),
    "records_written": ("topic", "Output records committed"),
    "commits": ("role", "Transactions committed"),
    "commit_seconds": ("role", "Time spent committing"),
    "faults": ("role", "Ledger records that were set aside because a fold raised"),
    "restarts": ("role", "Times that a worker started again from its last commit"),
}


class Metrics(Collector):
    """Lag is measured by a worker of its own, so that a scrape never waits for the log."""

    def __init__(self, tally: Counters, log: Log, processors: Sequence[type[Processor]]) -> None:
        self._tally, self._log, self._processors = tally, log, processors
        self._lags: dict[tuple[str, int], int] = {}
        self._next_measure = 0.0

    def step(self) -> int:
        if time.monotonic() >= self._next_measure:
            partitions = range(self._log.partitions)
            self._lags = {
                (kind.role, n): lag(self._log, kind, n) for kind in self._processors for n in partitions
            }
            self._next_measure = time.monotonic() + LAG_SECONDS
        return 0

    def close(self) -> None:
        self._lags = {}  # With the log out of reach, no figure is better than an old one.

    def collect(self) -> Iterator[Metric]:
        for name, (label, help) in COUNTERS.items():
            counter = CounterMetricFamily(f"waylog_{name}", help, labels=[label])
            for value, total in self._tally.totals(name).items():
                counter.add_metric([value], total)
            yield counter
        behind = GaugeMetricFamily(
            "waylog_lag_records", "Input not yet committed", labels=["role", "partition"]
        )
        for (role, partition), records in self._lags.items():
            behind.add_metric([role, str(partition)], records)
        yield behind


@contextmanager
def serve_metrics(metrics: Metrics, address: str) -> Iterator[None]:
    """`address` is PORT, which binds to loopback, or HOST:PORT."""
    host, _, port = address.rpartition(":")
    registry = CollectorRegistry()
    registry.register(metrics)
    ProcessCollector(registry=registry)
    try:
        server, _ = start_http_server(int(port), host.strip("[]") or "127.0.0.1", registry)
    except (OSError, OverflowError, ValueError) as error:
        raise WaylogError(
            f"Cannot serve metrics at {address!r}, which is PORT or HOST:PORT: {error}"
        ) from None
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
