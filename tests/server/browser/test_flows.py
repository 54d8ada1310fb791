"""The viewer in Chromium, used as a person would."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.appearance.test_model_choice import REGION
from tests.server.browser.steps import MARKUP, expect_in_view, follow, press, search, visit
from tests.support import caption, frame, labels, pose, relation, report, task

pytestmark = pytest.mark.slow


@pytest.mark.drives
def test_a_real_drive_is_searched_put_right_and_rewound(page, server, memory, data, tmp_path):
    entries = json.loads((data / "navqa/16/captions_Florence2-large_2_secs.json").read_text())
    (tmp_path / "drive.json").write_text(json.dumps(entries[:100]))  # Embedding all of it takes long.
    memory.ingest(tmp_path / "drive.json")
    total, best = memory.status().objects, memory.find("bicycle").objects[0]
    panel = visit(page, server)
    expect_in_view(page, total)

    search(page, "bicycle")
    expect(panel.locator("h2")).to_have_text("“bicycle”")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(panel).to_contain_text(best.id)
    panel.get_by_label("Reason").fill("a reflection")
    press(panel, "Retract")
    expect(panel.locator("h2")).to_contain_text("retracted")
    expect(panel).to_contain_text("Retracted by viewer: a reflection")
    expect_in_view(page, total - 1)
    press(panel, "Undo")
    expect(panel.locator("h2")).to_contain_text("present")
    expect_in_view(page, total)
    assert memory.find("bicycle").objects[0] == best

    page.get_by_label("Time").click()  # In its middle.
    page.wait_for_url(re.compile("at="))
    then = len(memory.at(re.search(r"at=(\d+)", page.url)[1]).objects())
    assert 0 < then < total
    expect_in_view(page, then)
    expect(panel.get_by_role("button", name="Retract")).to_have_count(0)
    page.reload()
    expect_in_view(page, then)
    press(page, "Now")
    expect_in_view(page, total)

    search(page, "Where did you see a bicycle?")
    expect(panel.locator(".answer")).to_contain_text("bicycle")


def test_a_repair_arrives_live_and_leads_to_its_evidence(page, server):
    def seen(time, fact):
        return [relation(time + n, fact, observation=f"f{time + n}") for n in (0, 1)]

    panel = visit(page, server, "view=tasks")
    expect(panel).to_contain_text("No tasks")
    server.append(task("inside block bowl", "at bowl shelf", "at block shelf"))
    server.append(*seen(1, "inside block bowl"), report(3, "g1"), *seen(4, "at bowl shelf"), report(6, "g2"))
    follow(panel, "tidy")
    expect(panel.locator("td .satisfied")).to_have_count(3)
    expect(panel.locator(".lost")).to_have_count(0)

    server.append(*seen(10, "at block floor"))
    expect(page.get_by_role("alert")).to_contain_text("Repair of g1")
    lost = ["Goal g1", "inside(block, bowl)", "Goal g3", "at(block, shelf)", "inside(block, bowl)"]
    expect(panel.locator(".lost b")).to_have_text(lost)
    expect(panel.get_by_role("row", name="Active")).to_contain_text("repair")
    follow(page.get_by_role("alert"), "See why")
    evidence = [f"vision reported at(block, floor) {time} s" for time in (10, 11)]
    expect(panel.locator(".chain li")).to_contain_text(["Repair of g1", *evidence])
    panel.locator("summary").last.click()
    expect(panel.locator("pre").last).to_contain_text('"observation": "f11"')


def test_a_mark_opens_to_its_frames_and_a_change_to_its_cause(page, demo):
    [crate] = demo.get("find", text="blue crate")["objects"]
    panel = visit(page, demo, "look={},{},100".format(*crate["position"]))
    expect(page.locator("#shown")).to_contain_text("in view")
    page.locator("canvas").click()
    expect(panel.locator("h2")).to_contain_text("blue crate")
    expect(panel.locator("camera-frame .box")).to_have_count(6)
    picture, box = (panel.locator(f"camera-frame {part}").first.bounding_box() for part in ("img", ".box"))
    left, *_ = demo.get("history", object=crate["id"])["sightings"][0]["box"]
    assert (box["x"] - picture["x"]) / picture["width"] == pytest.approx(left / 320, abs=0.01)

    page.locator("canvas").press("ArrowRight")
    page.wait_for_url(re.compile(r"look=13\.[78]"))
    page.locator("canvas").press("0")
    expect_in_view(page, 26)
    panel.get_by_role("checkbox").first.check()
    press(panel, "Split off 1 ticked sighting")
    expect(panel).to_contain_text(f"{crate['sightings'] - 1} sightings")

    follow(page, "Audit")
    follow(panel, "locker: seen again")
    expect(panel).to_contain_text("graph.refresh")
    expect(panel.get_by_role("row", name="sightings").locator("mark")).to_be_visible()
    expect(panel.get_by_alt_text("The camera's frame")).to_be_visible()
    expect(panel.locator(".chain")).to_contain_text("Frame from camera of inspector")

    [ladder] = demo.get("find", text="ladder")["objects"]  # It shares its mark with two others.
    visit(page, demo, "q=ladder&look={},{},10".format(*ladder["position"]))
    expect(panel.locator("h2")).to_have_text("“ladder”")
    page.locator("canvas").click()
    expect(panel).to_contain_text(ladder["id"])

    follow(page, "Review")
    expect(panel.locator(".card", has_text="person")).to_contain_text("Its best score is 0.41")


def test_markup_stays_text_in_every_view(page, server):
    server.append(*frame(1, 0, 0, MARKUP), caption(1, MARKUP), task("on cup tray", name=MARKUP))
    server.append(relation(2, "on cup tray") | {"fact": ["on", MARKUP, "tray"]})
    [marked] = server.get("objects")["objects"]
    routes = ["", f"q={MARKUP}", f"q={MARKUP}?", f"view=object&id={marked['id']}", "view=review"]
    for route in (*routes, "view=tasks", "view=audit", "view=audit&offset=0", "view=health"):
        page.goto("about:blank")
        expect(visit(page, server, route)).to_contain_text(MARKUP)
        assert page.locator("#panel img, #panel b:text-is('bold')").count() == 0, route


def test_an_empty_memory_explains_itself_and_fills_as_events_arrive(page, server):
    panel = visit(page, server)
    expect(panel).to_contain_text("as soon as a robot reports them")
    server.append(labels(1, "cup"), relation(1, "on cup tray"))
    follow(panel, "1 rejected, 1 waiting for a pose")
    expect(panel.locator(".answer")).to_contain_text("Waiting for a pose: 1 observation")
    expect(panel.get_by_role("link", name="unknown entity")).to_be_visible()
    follow(page, "Map")
    server.append(*frame(1, 0, 0, "sofa"))
    expect_in_view(page, 2)

    follow(panel, "sofa")
    panel.get_by_label("Another label").fill("settee")
    server.append(*frame(2, 0, 0, "sofa"))
    expect(panel).to_contain_text("2 sightings")
    page.keyboard.press("Enter")  # What was typed, and the focus, have outlived the update.
    expect(panel.locator("h2")).to_contain_text("settee")


def test_health_shows_a_fault(page, serve, local, memory, monkeypatch, caplog):
    monkeypatch.setattr("waylog.projections.map.graph.ObjectGraph.record", lambda *arguments: 1 / 0)
    memory.append(*frame(1, 0, 0, "cup"))
    assert "ZeroDivisionError" in caplog.text
    caplog.clear()  # The server itself must log no error.
    panel = visit(page, serve(local), "view=health")
    expect(panel.locator(".answer")).to_contain_text("Set aside after a fault in Waylog: 1 record")
    expect(panel.get_by_role("link", name="ZeroDivisionError")).to_be_visible()


def test_the_latest_objects_leave_out_unnamed_regions_and_ignored_kinds(page, server, memory):
    memory.synonyms("wall", "partition")
    memory.ignore("Walls")
    memory.append(pose(1), labels(1, "cup", "wall", "partition", regions=[REGION], image_model="lab/eyes"))
    expect(visit(page, server).locator("table.objects").get_by_role("link")).to_have_text(["cup"])
