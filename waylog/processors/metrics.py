"""The processors' counters and consumer lag, and the home's disk use, served for Prometheus."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from waylog.errors import InvalidInputError, UnavailableError
from waylog.processors.counters import Counters, Processor, lag
from waylog.processors.disk_use import DiskMeter, DiskUse
from waylog.topics.log import Log

LAG_SECONDS, DISK_SECONDS = 5, 30
COUNTERS = {
    "records_read": ("role", "Input records committed"),
    "records_written": ("topic", "Output records committed"),
    "commits": ("role", "Transactions committed"),
    "commit_seconds": ("role", "Time spent committing"),
    "faults": ("role", "Ledger records that were set aside because a fold raised"),
    "restarts": ("role", "Times that a worker started again from its last commit"),
}
"""By counter, the name of its label and its help text."""

logger = logging.getLogger(__name__)


class Metrics(Collector):
    """A Prometheus collector of the processors' counters and consumer lag, and of the home's disk use.

    It is also a worker, which measures those two, so that a scrape never waits for the log.
    """

    def __init__(
        self, counters: Counters, log: Log, processors: Sequence[type[Processor]], meter: DiskMeter
    ) -> None:
        self._counters, self._log, self._processors = counters, log, processors
        self._lags: dict[tuple[str, int], int] = {}
        self._next_measure = self._next_disk_measure = 0.0
        self._meter = meter
        self._disk: DiskUse | None = None

    def step(self) -> int:
        """Measure the disk and every processor's lag, if they are due. Return 0, as that is not work."""
        if time.monotonic() >= self._next_disk_measure:
            self._disk, self._next_disk_measure = self._meter.measure(), time.monotonic() + DISK_SECONDS
        if time.monotonic() >= self._next_measure:
            partitions = range(self._log.partitions)
            self._lags = {
                (processor.role, partition): lag(self._log, processor, partition)
                for processor in self._processors
                for partition in partitions
            }
            self._next_measure = time.monotonic() + LAG_SECONDS
        return 0

    def close(self) -> None:
        self._lags = {}  # With the log out of reach, no figure is better than an old one.

    def collect(self) -> Iterator[Metric]:
        """Yield the counters and the last measurements, for one scrape."""
        for name, (label, help) in COUNTERS.items():
            counter = CounterMetricFamily(f"waylog_{name}", help, labels=[label])
            for value, total in self._counters.totals(name).items():
                counter.add_metric([value], total)
            yield counter
        gauge = GaugeMetricFamily(
            "waylog_lag_records", "Input not yet committed", labels=["role", "partition"]
        )
        for (role, partition), records in self._lags.items():
            gauge.add_metric([role, str(partition)], records)
        yield gauge
        if disk := self._disk:
            used = GaugeMetricFamily("waylog_disk_bytes", "Room that the home takes", labels=["part"])
            for part in ("log", "projections", "spool"):
                if (size := getattr(disk, part)) is not None:
                    used.add_metric([part], size)
            yield used
            yield GaugeMetricFamily(
                "waylog_disk_growth_bytes_per_day", "Growth of the home", disk.bytes_per_day
            )
            yield GaugeMetricFamily(
                "waylog_disk_free_bytes", "Room left on the home's file system", disk.free
            )


@contextmanager
def serve_metrics(metrics: Metrics, address: str) -> Iterator[None]:
    """Serve the metrics over HTTP during a block. `address` is HOST:PORT, or PORT for loopback."""
    host, _, port = address.rpartition(":")
    registry = CollectorRegistry()
    registry.register(metrics)
    ProcessCollector(registry=registry)
    try:
        server, _ = start_http_server(int(port), host.strip("[]") or "127.0.0.1", registry)
    except (OSError, OverflowError, ValueError) as error:
        error_type = UnavailableError if isinstance(error, OSError) else InvalidInputError
        raise error_type(
            f"Cannot serve metrics at {address!r}, which is PORT or HOST:PORT: {error}"
        ) from None
    logger.info("Serving metrics on %s:%d.", host or "127.0.0.1", server.server_port)
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
