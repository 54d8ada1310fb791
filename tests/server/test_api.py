import csv
import io
import json

import pytest
from click.testing import CliRunner
from PIL import Image

from examples.office import START
from tests.floor_plans.plans import floor_plan
from tests.support import caption, eventually, frame, labels, pose, relation, report, task
from waylog.api.operations import QUERIES
from waylog.cli import main
from waylog.server import bodies


def refused(response, status=400):
    assert response.status_code == status, response.text
    return response.json()["error"]


@pytest.mark.slow
def test_each_query_gives_its_commands_json(demo, local):
    [crate] = [each["id"] for each in demo.get("find", text="blue crate")["objects"]]
    demo.client.post("/api/confirm", json={"object": crate}).raise_for_status()
    declared = demo.client.post("/api/synonyms", json={"words": ["kettle", "water boiler"]})
    assert declared.json() == {"synonyms": [["kettle", "water boiler"]]}
    commands = {
        "status": "status",
        "scopes": "scopes",
        "objects?in=store": "objects --in store",
        f"objects?at={START + 30}": f"objects --at {START + 30}",
        "objects?as-of=40": "objects --as-of 40",
        "find?text=cup&near=kettle&limit=1": "find cup --near kettle --limit 1",
        "near?x=-1&y=-2.5": "near -1 -2.5",
        "when?time=2026-03-01T09:00:30Z": "when 2026-03-01T09:00:30Z",
        "captions?text=kettle&near=15,0": "captions kettle --near 15 0",
        "ask?question=where+is+the+sofa&memory=graph": "ask where is the sofa --memory graph",
        f"show?object={crate}": f"show {crate}",
        f"history?object={crate}": f"history {crate}",
        "why?fact=at(cup,shelf)": "why at(cup,shelf)",
        "log?topic=repairs": "log repairs",
        "audit?offset=0&topic=repairs": "audit 0 --topic repairs",
        "diff?a=default&b=default": "diff default default",
        "verify": "verify",
        "ignored": "ignored",
        "alerts": "alerts",
        "synonyms": "synonyms",
        **{
            name: name for name in ("changes", "review", "edits", "places", "tasks", "predicates", "settings")
        },
    }
    assert {words.split()[0] for words in commands.values()} == QUERIES.keys()
    for path, words in commands.items():
        printed = CliRunner().invoke(main, ["--home", str(local.home), "--json", *words.split()])
        assert demo.client.get(f"/api/{path}").json() == json.loads(printed.stdout), path
    assert demo.client.get("/api/status?disk=true").json()["disk"]["bytes"] > 0


def test_every_command_that_can_look_into_the_past_is_served():
    past = {name for name, each in main.commands.items() if any(p.name == "as_of" for p in each.params)}
    assert past - QUERIES.keys() == {"plot", "save", "csv"}


def test_a_mistake_is_named_and_no_query_saves_a_file_or_calls_a_model(server, tmp_path):
    for path, cause in {
        "find": "Give a text to search for",
        "near?x=a&y=1": "'x'",
        "find?text=cup&limit=10001": "from 1 to 10000",
        "objects?at=teatime": "teatime",
        "show?object=nothing": "no object 'nothing'",
        "viewer/map?left=0": "all of left",
        "frame?offset=-1": "'offset'",
        f"audit?offset=0&save={tmp_path}/frame.jpg": "no parameter 'save'",
        "ask?question=go&agent=true": "no parameter 'agent'",
        "predicates?name=on&instruction=Jump": "no parameter 'instruction'",
        "synonyms?words=cup": "no parameter 'words'",
        "status?scope=other": "no parameter 'scope'",
        "stream?start=0": "This route takes offset, follow",
    }.items():
        assert cause in refused(server.client.get(f"/api/{path}")), path
    refused(server.client.get("/api/retract?object=x"), 405)
    refused(server.client.get("/api/purge"), 404)


@pytest.mark.slow
def test_pages_hold_each_row_once(demo):
    def pages(path):
        while path:
            response = demo.client.get(path).raise_for_status()
            yield response
            path = response.links.get("next", {}).get("url")

    objects = list(pages("/api/objects?limit=10"))
    assert [len(page.json()["objects"]) for page in objects] == [10, 10, 6]
    assert [row for page in objects for row in page.json()["objects"]] == demo.get("objects")["objects"]
    assert objects[0].headers["X-Total-Count"] == "26"
    for topic in ("mutations", "frames"):
        [whole], parts = pages(f"/api/log?topic={topic}"), list(pages(f"/api/log?topic={topic}&limit=20"))
        assert len(parts) > 1
        assert "".join(page.text for page in parts) == whole.text


def test_events_are_appended_together_or_not_at_all(server, monkeypatch):
    good = pose(1, 2, 3)
    for bad, cause in [
        (b"{", "Line 2: It is not JSON"),
        (b"[]", "not a JSON object"),
        (b"[" * 100_000, "not JSON"),
        (b'{"type": "pose", "time": NaN}', "Line 2"),
        ({"type": "frame", "time": 1, "image": "rgb/1.jpg"}, "inline"),
        ({"type": "purge", "time": 1}, "unknown type"),
    ]:
        assert cause in refused(server.post(good, bad))
    assert "no parameter 'scope'" in refused(server.post(good, scope="other"))
    assert "x-ndjson" in refused(server.post(good, headers={"Content-Type": "text/plain"}), 415)
    assert "10000 events" in refused(server.post(*[good] * 10_001), 413)
    monkeypatch.setattr(bodies, "MAX_BODY_BYTES", 1000)
    refused(server.post(*[good] * 100), 413)
    chunks, headers = iter([b" " * 600] * 2), {"Content-Type": bodies.JSON_LINES}
    refused(server.client.post("/api/events", content=chunks, headers=headers), 413)
    assert server.client.get("/api/log?topic=poses").text == ""

    for _ in range(2):  # As a client does that has lost the reply.
        assert server.post(good, labels(1, "cup", id="a")).json() == {"appended": {"poses": 1, "labels": 1}}
    [cup] = server.get("objects")["objects"]
    assert (cup["position"], cup["sightings"]) == ([2, 3, 0], 1)
    assert 'waylog_records_written_total{topic="mutations"} 1.0' in server.client.get("/metrics").text


def test_a_body_is_refused_at_the_floor_plan_that_passes_the_limit_of_cells(server, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_BODY_CELLS", 12)
    plans = [floor_plan(floor=3 * n) for n in range(3)]  # Of 6 cells each.
    assert "at most 12 cells" in refused(server.post(*plans, b"never read"), 413)
    assert server.get("viewer/floor-plans")["plans"] == []
    assert server.post(*plans[:2], pose(1)).json() == {"appended": {"commands": 2, "poses": 1}}


@pytest.mark.slow
def test_a_frame_is_perceived_with_nobody_waiting_and_can_be_fetched(server):
    Image.new("RGB", (64, 48), "red").save(image := io.BytesIO(), "JPEG")
    seen = {"type": "frame", "time": 1, "image": image.getvalue(), "detections": ["cup"]}
    server.post(pose(1), seen, wait=False).raise_for_status()
    eventually(lambda: server.get("objects")["objects"])
    assert Image.open(io.BytesIO(server.client.get("/api/frame?offset=0").content)).size == (64, 48)


def test_an_edit_is_signed_and_can_be_undone(server):
    server.append(*frame(1, 0, 0, "cup"))
    [cup] = server.get("objects")["objects"]
    assert "takes text" in refused(
        server.client.post("/api/relabel", json={"object": cup["id"], "label": {}})
    )
    edit = server.client.post("/api/relabel", json={"object": cup["id"], "label": "--tea cup"}).json()
    assert [each["label"] for each in edit["objects"]] == ["--tea cup"]
    server.client.post("/api/undo", json={"edit": edit["edit"], "by": "operator"}).raise_for_status()
    assert server.get("objects")["objects"] == [cup]
    assert [(each["kind"], each["by"]) for each in server.get("edits")["edits"]] == [
        ("relabel", "http"),
        ("undo", "operator"),
    ]


def test_a_label_is_no_formula_in_a_spreadsheet(server, local, tmp_path):
    texts = ["=1+1", "+x", "-x", "@SUM(A1)", 'a,"b"', "café"]
    server.append(*(event for n, text in enumerate(texts) for event in frame(n, -20 * n, 0, text)))
    content = server.client.get("/api/objects.csv").content
    rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))
    assert [row["label"] for row in rows] == ["'=1+1", "'+x", "'-x", "'@SUM(A1)", 'a,"b"', "café"]
    assert float(rows[1]["x"]) == -20
    assert server.client.get("/api/objects.csv?as_of=1").text.count("\n") == 2
    CliRunner().invoke(main, ["--home", str(local.home), "csv", str(tmp_path / "objects.csv")])
    assert (tmp_path / "objects.csv").read_bytes() == content


def test_the_stream_resumes_anywhere_with_nothing_lost_or_repeated(place, serve):
    server, other = serve(place), place.memory(scope="other")
    on_tray, on_floor = (
        relation(t, f, source="operator") for t, f in [(1, "on cup tray"), (3, "at cup floor")]
    )
    server.append(task("on cup tray"), on_tray, report(2, "g1"), on_floor)
    other.append(pose(1), caption(1, "Another scope's."), wait=False)
    server.append(*frame(4, 0, 0, "cup"))

    def records(events):
        return [each.data for each in events if each.name != "folded"]

    def logged(topic):
        return [json.loads(line) for line in server.client.get(f"/api/log?topic={topic}").text.splitlines()]

    eventually(lambda: logged("mutations")[-1]["value"]["type"] == "object")
    events = server.stream(offset=0)
    assert [each.data for each in events if each.name == "mutation"] == logged("mutations")
    [repair] = [each for each in events if each.name == "repair"]
    assert [repair.data] == logged("repairs")
    causes = [each["value"]["offset"] for each in records(events)]
    assert causes == sorted(causes)
    for n, event in enumerate(events):
        assert records(server.stream({"Last-Event-ID": event.id})) == records(events[n + 1 :])
    before, after = (events[events.index(repair) + step] for step in (-1, 1))
    assert records(server.stream(offset=before.data["offset"]))[:2] == [before.data, repair.data]
    assert records(server.stream(offset=after.data["offset"]))[0] == after.data
    assert records(server.stream()) == []


@pytest.mark.slow
def test_the_command_explains_a_busy_port_and_an_open_address_without_a_token(server, local):
    def failure(*options):
        _, errors = local.start("serve", *options).communicate(timeout=120)
        [line] = errors.splitlines()
        return line

    assert "--port" in failure("--port", server.url.rpartition(":")[2])
    assert "WAYLOG_TOKEN" in failure("--port", 0, "--allow-host", "robot.example")
