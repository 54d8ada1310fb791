"""How much room a home takes, how fast that grows, and how much is left."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from waylog.processors.follower import read_entry
from waylog.schemas.fields import Value
from waylog.topics.atomic_file import write_atomically
from waylog.topics.catalogue import Topic
from waylog.topics.log import Log

HOUR, DAY = 3600, 86_400
STAT_BLOCK_BYTES = 512

Sample = tuple[float, int]
"""A Unix time, and the bytes of the home then."""


class DiskUse(Value, frozen=True):
    """The room that a home takes, for all of its scopes, and the room that is left. Sizes are in bytes."""

    bytes: int
    """The log, the projections and the spool together."""
    log: int | None
    """None on Kafka, where the brokers hold it."""
    projections: int
    """With their snapshots."""
    spool: int
    """What a robot's node has yet to send to Kafka."""
    bytes_per_day: int
    """The growth since a measurement of a day ago or more, or in a younger home since its start."""
    free: int
    """What is left on the home's file system, to three digits."""
    days_left: float | None
    """Until that is full at this rate. None if the home does not grow."""


class DiskMeter:
    """A measure of a home's files. For the rate, it keeps a day of hourly samples in the home."""

    def __init__(self, home: Path, log: Log, clock: Callable[[], float] = time.time) -> None:
        self._home, self._log, self._clock = home, log, clock
        self._path = home / f"disk-use-{log.name}.json"

    def measure(self) -> DiskUse:
        """Return the present use. It reads the sizes of files, and at most one record."""
        log = self._log.disk_bytes()
        projections, spool = (folder_bytes(self._home / name) for name in ("projections", "spool"))
        total, now = (log or 0) + projections + spool, self._clock()
        since, before = self._baseline(now, total, has_log=log is not None)
        rate = round((total - before) * DAY / max(now - since, HOUR))  # A first minute says little of a day.
        free = shutil.disk_usage(self._home).free
        free -= free % 10 ** max(0, len(str(free)) - 3)
        return DiskUse(
            total, log, projections, spool, rate, free, float(f"{free / rate:.3g}") if rate > 0 else None
        )

    def _baseline(self, now: float, total: int, *, has_log: bool) -> Sample:
        """Return the newest sample that is a day old, or else the oldest. Add one if an hour has passed."""
        try:
            stored = msgspec.json.decode(self._path.read_bytes(), type=list[Sample])
        except (OSError, msgspec.DecodeError):
            stored = []
        samples = [sample for sample in stored if sample[0] <= now]  # The clock may have been set back.
        if not samples and has_log and (first := self._log.at(Topic.LEDGER, 0, 0)):
            samples = [(min(read_entry(first).received, now), 0)]
        if not samples or now - samples[-1][0] >= HOUR:
            samples.append((now, total))
        samples = samples[max(0, sum(taken <= now - DAY for taken, _ in samples) - 1) :]
        if samples != stored:
            with (
                suppress(OSError),
                write_atomically(self._path) as draft,
            ):  # A full disk must still be measured.
                draft.file.write(msgspec.json.encode(samples))
        return samples[0]


def folder_bytes(folder: Path) -> int:
    """Return the room that a folder's files take. A file with several links, as in snapshots, counts once."""
    return sum(
        {
            stat.st_ino: min(stat.st_size, stat.st_blocks * STAT_BLOCK_BYTES) for stat in _stats(folder)
        }.values()
    )


def _stats(folder: Path) -> Iterator[os.stat_result]:
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # A compaction may have just removed it.
                yield Path(parent, name).lstat()
