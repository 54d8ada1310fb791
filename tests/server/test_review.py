"""The cards that the viewer's review asks for."""

import pytest

from tests.map.test_doubt import GHOST, plain_looks
from tests.support import frame

pytestmark = pytest.mark.slow


def shown(server, **parameters):
    page = server.get("viewer/review", **parameters)
    return [(card["object"]["label"], card["is_in_pile"]) for card in page["cards"]]


def test_each_pile_has_its_own_objects_and_kept_ones_stay(server, memory):
    server.append(*frame(1, 50, 0, "sofa"), *frame(1.7, 99, 0, "lamp"))
    server.append(*plain_looks([2], GHOST), *plain_looks(range(3, 20)))
    assert shown(server, pile="doubtful") == [("cat", True)]
    assert not server.get("viewer/review", pile="doubtful")["has_pictures"]
    assert shown(server) == shown(server, pile="all") == [("lamp", True), ("sofa", True)]
    assert shown(server, skip=1) == shown(server, at=1.5) == [("sofa", True)]

    [sofa] = memory.find("sofa").objects
    memory.retract(sofa.id)
    assert shown(server, keep=f"{sofa.id},{'0' * 16}") == [("sofa", False), ("lamp", True)]
    for wrong in ({"pile": "other"}, {"skip": -1}, {"keep": "<b>"}, {"at": "never"}):
        assert server.client.get("/api/viewer/review", params=wrong).status_code == 400


def test_a_kept_object_that_was_not_yet_seen_is_left_out(server, memory):
    server.append(*frame(1, 0, 0, "sofa"), *frame(2, 0, 0, "sofa"))
    [sofa] = memory.objects()
    memory.split(sofa.id, [memory.history(sofa.id).sightings[-1].id])
    both = ",".join(each.id for each in memory.objects())
    assert shown(server, pile="all", keep=both, at=1.5) == [("sofa", True)]
