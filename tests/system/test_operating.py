"""The list of scopes, disk use, and the service that systemd runs."""

import os
import re
import shlex
import signal
from itertools import takewhile
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.support import caption, frame, pose
from waylog.cli import main
from waylog.processors.counters import Counters
from waylog.processors.disk_use import DAY, HOUR, DiskMeter, folder_bytes
from waylog.processors.metrics import Metrics
from waylog.topics.sqlite import SqliteLog

SYSTEMD = Path(__file__).parents[2] / "systemd"


def test_scopes_are_listed_with_their_counts_but_not_the_purged_or_the_merely_asked_of(place):
    place.memory(scope="lab").append(*frame(5, 0, 0, "cup", "sofa"))
    place.memory(scope="lab 2").append(pose(7), caption(7, "A hall."))
    (gone := place.memory(scope="gone")).append(pose(1))
    gone.purge()
    (memory := place.memory(scope="unused")).status()
    listed = [(each.scope, each.objects, each.captions, each.newest) for each in memory.scopes()]
    assert listed == [("lab", 2, 0, 5), ("lab 2", 0, 1, 7)]


def test_scopes_and_disk_use_read_no_more_of_a_longer_log(local, monkeypatch):
    local.memory().append(*map(pose, range(300)))
    read, records = SqliteLog.read, []

    def counted(*arguments):
        for record in read(*arguments):
            records.append(record)
            yield record

    monkeypatch.setattr(SqliteLog, "read", counted)
    assert (len(local.memory().scopes()), local.memory().disk().bytes_per_day > 0) == (1, True)
    assert len(records) < 10


def test_the_rate_is_that_of_the_last_day(local):
    log, now = local.log(), 0
    meter, file = DiskMeter(local.home, log, lambda: now), local.home / "projections/file"
    file.parent.mkdir()
    for hour in range(49):
        now = hour * HOUR
        with file.open("ab") as growing:
            growing.write(os.urandom(5000 if hour <= 24 else 1000))
        use = meter.measure()
    assert (use.bytes_per_day, use.bytes) == (24_000, use.log + 149_000)
    assert use.days_left == pytest.approx(use.free / 24_000, rel=0.01)
    file.unlink()
    now += DAY
    assert (meter.measure().bytes_per_day, meter.measure().days_left) == (-149_000, None)


def test_a_file_that_a_snapshot_shares_counts_once(tmp_path):
    (tmp_path / "table").write_bytes(os.urandom(5000))
    (tmp_path / "link").hardlink_to(tmp_path / "table")
    assert folder_bytes(tmp_path) == 5000


def test_the_metrics_give_the_disk_use(local):
    log = local.log()
    (metrics := Metrics(Counters(), log, (), DiskMeter(local.home, log))).step()
    samples = [sample for family in metrics.collect() for sample in family.samples]
    got = {(sample.name, *sample.labels.values()): sample.value for sample in samples}
    assert got["waylog_disk_bytes", "log"] == log.disk_bytes()
    assert got["waylog_disk_free_bytes",] > got["waylog_disk_growth_bytes_per_day",] == 0


def test_a_backup_is_as_private_as_its_log_and_an_empty_one_is_warned_of(local, tmp_path, caplog):
    (memory := local.memory()).backup(tmp_path / "empty")
    assert "Is that the right home?" in caplog.text
    caplog.clear()
    memory.append(pose(1))
    (local.home / "log.sqlite").chmod(0o600)
    memory.backup(tmp_path / "copy")
    assert ((tmp_path / "copy/log.sqlite").stat().st_mode & 0o777, caplog.text) == (0o600, "")


@pytest.mark.parametrize(("age", "seconds"), [("30", None), ("0.5", None), ("30s", 30), ("0", 0)])
def test_an_age_on_the_command_line_needs_its_unit(local, age, seconds):
    result = CliRunner().invoke(main, ["retention", "--home", str(local.home), "--frames", age])
    assert (local.memory().retention().frames, "a unit" in result.stderr) == (seconds, seconds is None)


@pytest.mark.slow
def test_the_units_command_runs_with_the_sample_file_and_stops_cleanly(local):
    [command] = re.findall(r"^ExecStart=\S+ (.*)", (SYSTEMD / "waylog.service").read_text(), re.MULTILINE)
    arguments = [word.replace("/etc/waylog", str(SYSTEMD)) for word in shlex.split(command)]
    env = {"WAYLOG_METRICS": "0", "WAYLOG_DETECTOR": "none", "WAYLOG_CAPTIONER": "none"}
    process = local.start(*arguments, env=env)
    start = "".join(takewhile(lambda line: "Running" not in line, process.stderr))
    assert re.search(r"metrics on 127\.0\.0\.1:[1-9]", start)
    process.send_signal(signal.SIGTERM)
    _, errors = process.communicate(timeout=60)
    assert (process.returncode, "Stopped." in errors) == (0, True)
