"""The golden digests: what the fold makes of the stored ledgers, under one version of the rules.

After raising `RULES_VERSION`, record the new digests with `python -m tests.golden.digests`.
"""

import hashlib
import json
import sys
import tarfile
import tempfile
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import msgspec

from waylog.processors.follower import read_entry
from waylog.processors.projector import Projector
from waylog.projections.outputs import RULES_VERSION
from waylog.topics.catalogue import Topic
from waylog.topics.sqlite import SqliteLog

TESTS = Path(__file__).parents[1]
RECORDED = TESTS / "golden" / "digests.json"
ARCHIVES = (
    "homes/1.tar.xz",
    "homes/2.tar.xz",
    "homes/3.tar.xz",
    "homes/4.tar.xz",
    "homes/5.tar.xz",
    "homes/6.tar.xz",
    "faults/stopped.tar.xz",
    "golden/simulated.tar.xz",
)


def digests():
    """Return the digests of each scope's state and outputs, for every ledger in the archives."""
    found = {}
    for name in ARCHIVES:
        with tempfile.TemporaryDirectory() as folder, tarfile.open(TESTS / name) as archive:
            archive.extractall(folder, filter="data")
            for path in sorted(Path(folder).glob("*/log.sqlite")):
                found |= {f"{name} {path.parent.name} {scope}": value for scope, value in _fold(path).items()}
    return found


def _fold(path):
    with closing(SqliteLog(path)) as log:
        projector, outputs = Projector(log, 0, None), defaultdict(hashlib.sha256)
        for record in log.read(Topic.LEDGER, 0):
            emitted = projector.fold(record.scope, read_entry(record), record.offset)
            assert not any(getattr(output, "fault", False) for output in emitted), emitted
            changes = [output for output in emitted if output.__struct_config__.tag != "reject"]
            outputs[record.scope].update(
                msgspec.json.encode([len(emitted), changes])
            )  # Reasons may be reworded.
        return {
            scope: {"state": projector.projection(scope).full_hash(), "outputs": digest.hexdigest()}
            for scope, digest in outputs.items()
        }


if __name__ == "__main__":
    if RECORDED.exists() and json.loads(RECORDED.read_text())["rules_version"] == RULES_VERSION:
        sys.exit(f"The digests of version {RULES_VERSION} are recorded. Raise RULES_VERSION first.")
    RECORDED.write_text(json.dumps({"rules_version": RULES_VERSION, "digests": digests()}, indent=2) + "\n")
