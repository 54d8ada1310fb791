"""Ignored kinds and edits of many objects, over HTTP."""

import pytest

from tests.support import frame
from waylog.api.viewer import ViewerBackend
from waylog.topics.catalogue import Topic
from waylog.topics.log import OutgoingRecord


def test_kinds_are_ignored_and_many_objects_edited(server):
    def post(name, **body):
        return server.client.post(f"/api/{name}", json=body)

    server.append(*frame(1, 0, 0, "cup", "person"))
    assert post("ignore", text="people").json() == server.get("ignored") == {"ignored": ["people"]}
    assert [state["label"] for state in server.get("objects", all="false")["objects"]] == ["cup"]
    everything = server.get("objects", all="true")["objects"]
    assert [state.get("ignored") for state in everything] == [None, True]
    assert server.client.get("/api/objects?all=perhaps").status_code == 400
    assert server.client.get("/api/ignored?text=cup").status_code == 400
    assert post("ignore", text=["people"], forget=True).json() == {"ignored": []}
    ids = [state["id"] for state in everything]
    assert len(post("relabel", object=ids, label="toy").json()["objects"]) == 2
    assert len(post("confirm", object=ids[0]).json()["objects"]) == 1
    assert post("retract", object=[]).status_code == 400
    assert len(post("retract", object=ids).json()["objects"]) == 2


@pytest.mark.slow
def test_the_latest_changed_are_hidden_as_in_any_other_list(server, memory):
    def latest(**options):
        objects = server.get("viewer/latest", **options)["objects"]
        return [(state["label"], state["status"], state.get("ignored")) for state in objects]

    memory.synonyms("trolley", "dolly")
    memory.ignore("people", "trolley")
    for time, label in enumerate(["cup", "person", "red dolly", "sofa"]):
        server.append(*frame(time, 20 * time, 0, label))
    memory.retract(memory.find("cup").objects[0].id)
    shown = [("cup", "retracted", None), ("sofa", "present", None)]
    assert latest() == shown
    assert latest(all=True) == [*shown, ("red dolly", "present", True), ("person", "present", True)]

    server.append(*frame(5, 60, 0, "sofa"))
    memory.split(memory.find("sofa").objects[0].id, since=5)
    memory.undo()
    assert [label for label, status, _ in latest() if status == "present"] == ["sofa"]


def test_the_latest_changed_pass_over_what_is_unreadable_or_just_purged(local, memory, monkeypatch):
    memory.append(*frame(1, 0, 0, "cup"))
    backend, cups = ViewerBackend(memory), memory.objects()
    local.log().append([OutgoingRecord(Topic.MUTATIONS, memory.scope, b"junk")])
    assert backend.latest_changed(all=False) == cups

    before = backend.recent(Topic.MUTATIONS, None, 10)
    memory.purge()
    monkeypatch.setattr(backend, "recent", lambda *given: before)
    assert backend.latest_changed(all=False) == []
