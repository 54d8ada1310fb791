"""Pictures that cannot be used, and the search through HTTP, the agent and Kafka."""

import struct
import zlib

import pytest

from tests.answers.test_agent import calls, cites_the_last_result, results
from tests.appearance.scenes import BALL, PATROL, ROOM, best, colour_of, embedded, photo, recording, shots
from tests.openai_server import scripted
from tests.server.conftest import serve  # noqa: F401
from tests.support import eventually, frame, reasons, running
from waylog import InvalidInputError, NotFoundError
from waylog.api.pictures import MAX_PHOTO_BYTES

PHOTO = photo("red", "ball")
BYTES = {"Content-Type": "application/octet-stream"}


def claiming_size(png, side):
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


def test_an_unfit_picture_gets_a_clear_message(room, cli, tmp_path):
    unfit = [
        (b"", "corrupt, or is none of"),
        (b"not a picture", "corrupt, or is none of"),
        (PHOTO[: len(PHOTO) // 2], "corrupt"),
        (claiming_size(PHOTO, 7000), "7000 by 7000, and the limit"),
        (claiming_size(PHOTO, 60_000), "far over the limit"),
        (bytes(MAX_PHOTO_BYTES + 1), "larger than the limit of 64 MiB"),
    ]
    for picture, cause in unfit:
        with pytest.raises(InvalidInputError, match=f"The picture cannot be used: .*{cause}"):
            room.find(image=picture)
    with pytest.raises(NotFoundError, match=r"Cannot read .*absent\.png"):
        room.find(image=tmp_path / "absent.png")
    for arguments in ({"text": "ball", "image": PHOTO}, {}):
        with pytest.raises(InvalidInputError):
            room.find(**arguments)
    assert cli("find", "--image", tmp_path, status=1).startswith(f"Error: Cannot read {tmp_path}")


def test_corrupt_depth_is_not_blamed_on_the_colour_image(local, memory):
    depth = shots([1])[1]["depth"]
    memory.ingest(recording(local, [*shots([1], depth=b"junk"), *shots([5], depth=depth[:-40])]))
    assert ["the depth image is corrupt" in reason for reason in reasons(memory)] == [True, True]


def test_a_scope_of_bare_labels_has_no_crop_to_give_or_to_compare(memory):
    memory.append(*frame(1, 0, 0, "cup"))
    with pytest.raises(NotFoundError, match="no embedded crops"):
        memory.find(image=PHOTO)
    with pytest.raises(NotFoundError, match="never had a box"):
        memory.crop(best(memory, "cup").id)
    assert memory.audit(best(memory, "cup").id).after["label"] == "cup"


@pytest.mark.slow
def test_http_finds_by_text_and_by_picture_and_gives_the_crop(room, local, serve, monkeypatch):  # noqa: F811
    server, id = serve(local, token="writer", read_token="reader"), best(room, "red ball").id
    client = server.client
    assert client.post("/api/find", content=PHOTO, headers=BYTES).status_code == 401
    assert client.get("/api/crop", params={"object": id}).status_code == 401

    client.headers["Authorization"] = "Bearer reader"
    [by_text] = server.get("find", text="red ball")["objects"]
    [by_picture] = client.post("/api/find?limit=1", content=PHOTO, headers=BYTES).json()["objects"]
    assert (by_text["id"], by_text["matched_by"], BALL.is_at(by_picture["position"])) == (
        id,
        "appearance",
        True,
    )
    crop = client.get("/api/crop", params={"object": id})
    assert (crop.headers["Content-Type"], colour_of(crop.content)) == ("image/jpeg", "red")
    assert server.get("audit", offset=id)["after"]["id"] == id
    assert client.post("/api/retract", json={"object": id}).status_code == 403

    refused = [
        client.post("/api/find", content=b"junk", headers=BYTES),
        client.post("/api/find?text=ball", content=PHOTO, headers=BYTES),
        client.post("/api/find", content=PHOTO, headers={"Content-Type": "text/plain"}),
        client.get("/api/find", params={"image": "photo.png"}),
        client.get("/api/find"),
        client.get("/api/crop"),
        client.get("/api/crop", params={"object": "0" * len(id)}),
    ]
    assert [response.status_code for response in refused] == [400, 400, 415, 400, 400, 400, 400]
    monkeypatch.setattr("waylog.server.bodies.MAX_BODY_BYTES", len(PHOTO) - 1)
    large = client.post("/api/find", content=PHOTO, headers=BYTES)
    assert (large.status_code, "Crop or shrink the picture" in large.text) == (413, True)


@pytest.mark.slow
def test_the_agents_tool_finds_by_appearance(room, monkeypatch):
    with scripted(monkeypatch, calls("objects_by_label", text="red ball"), cites_the_last_result) as requests:
        answer = room.ask("Where is the red ball?", agent=True)
    [record] = results(requests[-1])[-1]["records"]
    assert (record["by_appearance"], answer.fallback, BALL.is_at(answer.position)) == (True, False, True)
    assert answer.evidence


@pytest.mark.kafka
def test_faust_embeds_crops_within_the_budget(model, new_place):
    place = new_place("kafka")
    memory = place.memory()

    def perceived(times):
        memory.append(*shots(times, *ROOM), wait=False)
        eventually(lambda: [box.last_seen for box in memory.objects()] == [times[-1]] * 2)
        return embedded(memory)

    with running(place.memory(), image_embedder=model):
        visit = perceived(PATROL)
        assert perceived(range(100, 104)) == [*visit, *[0] * 4]
    ball = best(memory, "red ball")
    assert (BALL.is_at(ball.position), colour_of(memory.crop(ball.id))) == (True, "red")
    assert memory.verify().digest == memory.status().digest
