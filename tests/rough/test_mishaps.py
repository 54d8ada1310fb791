"""A disk is filled by a limit on the size of files, which needs no right to mount one."""

import signal

import pytest

from tests.rough.conftest import PLACED, capped, complaint, contents
from tests.support import eventually, pose, values
from tools import bags

pytestmark = pytest.mark.slow

LONG = [pose(time, time) for time in range(100, 12_100)]
APPEND_UNTIL_FULL = """import itertools, sys, waylog
with waylog.Memory() as memory:
    for time in itertools.count(100):
        try:
            memory.append({"type": "pose", "time": time, "x": time, "y": 0}, wait=False)
        except waylog.WaylogError as error:
            sys.exit(str(error))
        print(time)
"""
AS_A_USER = """import ctypes, os, sys
ctypes.CDLL(None).prctl(28, 1, 0, 0, 0)  # SECBIT_NOROOT: after exec, root too is held to a file's mode.
os.execv(sys.executable, [sys.executable, "-m", "waylog", *sys.argv[1:]])
"""


def assert_goes_on(place, healthy, new_place):
    """What was there still is, and the ingest into the scope `long` ends as an undisturbed one does."""
    memory, undisturbed, file = place.memory(scope="long"), new_place().memory(), place.file(LONG)
    assert place.memory().status() == healthy
    assert 0 < len(values(memory, "poses")) < len(LONG)
    memory.ingest(file)
    undisturbed.ingest(file)
    assert memory.verify().digest == undisturbed.status().digest
    assert len(values(memory, "ledger")) == len(values(undisturbed, "ledger"))


def test_an_ingest_that_fills_the_disk_says_so_and_goes_on_later(local, healthy, new_place):
    with local.memory(scope="ballast") as memory:  # So that the log is the first file to reach the limit.
        memory.append(*LONG, wait=False)
    process = local.start("ingest", local.file(LONG), "--scope", "long", program=capped(FSIZE=3_000_000))
    assert "is writable and has room" in complaint(process)
    assert_goes_on(local, healthy, new_place)


def test_every_append_that_returned_outlasts_a_full_disk(local):
    output, errors = local.start(program=capped(APPEND_UNTIL_FULL, FSIZE=300_000)).communicate()
    assert "is writable and has room" in errors
    assert [each["time"] for each in values(local.memory(), "poses")] == [*map(int, output.split())] != []


def test_a_full_temporary_folder_stops_an_ingest_before_it_appends(local, tmp_path):
    """A bag's file that cannot be unpacked for lack of room is not taken for a damaged one."""
    bag = bags.write(tmp_path / "bag", bags.drive(1, camera_hz=0), "mcap", "FILE")
    larger = bags.write(tmp_path / "larger", bags.drive(), "mcap", "FILE")
    next(larger.glob("*.zstd")).rename(bag / "more.mcap.zstd")
    for path in (bag, local.file(LONG * 4)):
        process = local.start("ingest", path, "--camera", "none", program=capped(FSIZE=1_000_000))
        assert "Set TMPDIR to a folder with room" in complaint(process)
    assert values(local.memory(), "poses") == []


def test_a_backup_or_an_export_that_does_not_fit_leaves_nothing_behind(local, memory, tmp_path):
    memory.append(*LONG[:2000])
    (drive := tmp_path / "drive").mkdir()
    (drive / "old.jsonl").write_text("An earlier export.")
    for command in (("backup", drive), ("export", drive / "old.jsonl")):
        assert f"Cannot write {drive}" in complaint(local.start(*command, program=capped(FSIZE=100_000)))
    assert contents(drive) == {drive / "old.jsonl": b"An earlier export."}


@pytest.mark.parametrize("locked", [".", "projections"])
def test_a_read_only_home_is_named_and_loses_nothing(local, healthy, locked):
    modes = {path: path.stat().st_mode for path in (local.home / locked, *(local.home / locked).rglob("*"))}
    before = contents(local.home / locked)
    for path, mode in modes.items():
        path.chmod(mode & 0o555)
    for command in (["status"], ["ingest", local.file(PLACED)]):
        errors = complaint(local.start(*command, program=("-c", AS_A_USER)))
        assert str(local.home) in errors
        assert "Permission denied" in errors
        assert "rebuild" not in errors
    for path, mode in modes.items():
        path.chmod(mode)
    assert contents(local.home / locked) == before
    assert local.memory().status() == healthy


def test_ctrl_c_ends_an_ingest_with_a_message_and_it_goes_on_later(local, healthy, new_place):
    # A shell that starts the tests in the background has them ignore Ctrl-C.
    attentive = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    program = "-c", f"{attentive}; from waylog.cli import main; main()"
    process = local.start("ingest", local.file(LONG), "--scope", "long", program=program)
    with local.memory(scope="long") as watcher:
        eventually(lambda: next(watcher.log("poses"), None))
        process.send_signal(signal.SIGINT)
    assert "Interrupted. Nothing that was stored is lost" in complaint(process, 130)
    assert_goes_on(local, healthy, new_place)
