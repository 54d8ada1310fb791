"""Each archive here is a home that a release wrote. It is never made again, and must always open."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

from tests.homes.contents import contents
from tests.support import frame, values
from tools.freeze_schemas import record_types
from waylog import Memory

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.name)
def kept(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "home", json.loads((tmp_path / "contents.json").read_text())


def as_far_as(found, expected):
    """Without the fields that later versions have added."""
    if isinstance(expected, dict) and isinstance(found, dict):
        return {key: as_far_as(found[key], expected[key]) for key in expected if key in found}
    if isinstance(expected, list) and isinstance(found, list) and len(found) == len(expected):
        return list(map(as_far_as, found, expected))
    return found


def before_the_upgrade(scopes):
    """New rules pause the live tasks that were open."""
    for scope in scopes.values():
        for task in scope["tasks"]["tasks"]:
            if task["status"] == "paused" and "rules have changed" in task["reason"]:
                task |= {"status": "open", "reason": None}
    return scopes


@pytest.mark.parametrize("has_projections", [True, False])
def test_a_kept_home_opens_whole_and_takes_more(kept, has_projections):
    home, expected = kept
    if not has_projections:
        shutil.rmtree(home / "projections")
    assert as_far_as(before_the_upgrade(contents(home)), expected) == expected
    with Memory(home, scope="office", kafka="", milvus="") as memory:
        memory.append(*frame(1000, 50, 50, "kettle"))
        assert memory.find("kettle").objects[0].position == (50, 50, 0)
        memory.alert("tea", find="kettle")
        assert values(memory, "alerts")[-1]["name"] == "tea"
        assert memory.verify().digest == memory.status().digest


def test_the_kept_homes_have_every_type_of_record():
    kinds = set()
    for path in ARCHIVES:
        with tarfile.open(path) as archive:
            for scope in json.load(archive.extractfile("contents.json")).values():
                kinds.update(*scope["records"].values())
    assert kinds == {kind.__struct_config__.tag for kind in record_types()}
