"""The routes that give the map as a file."""

import pytest

from tests.connectors.test_save import ENDINGS, READERS, ROOM, furnish, listed


@pytest.mark.parametrize("ending", ENDINGS)
def test_each_format_is_served(server, memory, tmp_path, ending):
    objects, path = furnish(memory), tmp_path / "download"
    for parameters, expected in [({}, objects), ({"in": ROOM}, objects[:2]), ({"at": 50}, [])]:
        reply = server.client.get(f"/api/objects.{ending}", params=parameters).raise_for_status()
        path.write_bytes(reply.content)
        assert READERS[ending](path) == listed(expected)


def test_only_a_true_all_adds_columns(server):
    has_marks = {
        flag: "ignored" in server.client.get(f"/api/objects.csv?all={flag}").text
        for flag in ("false", "0", "true")
    }
    assert has_marks == {"false": False, "0": False, "true": True}
