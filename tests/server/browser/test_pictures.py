"""Crops in lists, enlarged frames, searches by name, question and picture, and what changed."""

import re
from datetime import datetime, timedelta, timezone

import pytest
from playwright.sync_api import expect

from tests.appearance.conftest import model, room, room_home  # noqa: F401
from tests.appearance.scenes import Thing, photo, shots
from tests.server.browser.steps import MARKUP, expect_in_view, follow, press, search, visit
from tests.server.test_picture_views import BALL, CRATE, overnight
from tests.support import caption, eventually, frame, pose

pytestmark = pytest.mark.slow

NINE = 1772355600  # 2026-03-01T09:00:00Z
GIVE_FILE = """([type, bytes]) => {
    const data = new DataTransfer();
    data.items.add(new File([new Uint8Array(bytes)], `${type}.png`));
    const [Kind, field] = type === "drop" ? [DragEvent, "dataTransfer"] : [ClipboardEvent, "clipboardData"];
    document.body.dispatchEvent(new Kind(type, { [field]: data, bubbles: true, cancelable: true }));
}"""


def asked(page, route):
    """The addresses at which a route is asked for from now on."""
    urls = []
    page.on("request", lambda request: f"/api/{route}?" in request.url and urls.append(request.url))
    return urls


def left_of_box(within):
    """In the frame's pixels."""
    picture, box = (within.locator(part).first.bounding_box() for part in ("img", ".box"))
    return round(160 * (box["x"] - picture["x"]) / picture["width"])


def test_crops_are_fetched_once_and_in_sight_and_follow_an_edit(page, server, memory):
    things = [Thing("red", "box", y / 2, f"ball {y} {up}", up / 2) for y in range(-2, 3) for up in (-1, 0, 1)]
    memory.append(*shots([2, 4], *things), *frame(5, 0, 0, "ball without a picture"))
    page.set_viewport_size({"width": 1200, "height": 400})
    crops = asked(page, "viewer/crop")
    panel = visit(page, server, "view=near&x=0&y=0")
    rows = panel.locator("tbody tr")
    expect(rows.nth(1).locator("img")).to_be_visible()
    assert rows.first.locator("object-crop").bounding_box()["width"] == 0
    assert len(crops) < rows.count() == 16
    for row in rows.all()[1:]:
        row.scroll_into_view_if_needed()
        expect(row.locator("img")).to_be_visible()

    memory.append(*shots([6], *things, x=0.1))
    expect(rows.last.get_by_role("cell").last).to_have_text("3")
    assert (panel.locator("img").count(), len(crops)) == (15, 16)

    gone, kept = (memory.find(thing.label).objects[0].id for thing in things[-2:])
    with page.expect_request(re.compile(f"viewer/crop.*{kept}")):
        memory.merge(gone, into=kept)
        expect(rows).to_have_count(15)
        rows.filter(has=page.locator(f"a[href*='{kept}']")).scroll_into_view_if_needed()


def test_a_frame_is_enlarged_with_its_box_and_the_box_follows_an_edit(page, server, memory):
    memory.append(*shots([2], CRATE, BALL))
    crate, ball = (memory.find(name).objects[0].id for name in ("crate", "ball"))
    page.route("**/api/frame?*", lambda route: route.fulfill(status=502), times=1)
    panel = visit(page, server, f"view=object&id={crate}")
    expect(panel.locator("camera-frame")).to_have_text("The server does not answer.")  # It is tried again.
    panel.get_by_role("button", name="Enlarge the frame").press("Enter")
    dialog = page.get_by_role("dialog")
    assert dialog.locator("img").bounding_box()["width"] > 600
    assert left_of_box(dialog) == 23
    page.keyboard.press("Escape")
    expect(panel.get_by_role("button", name="Enlarge the frame")).to_be_focused()

    # The same frame, drawn again with another box, as after an undo.
    page.evaluate(
        """async (offset) => {
            const { frame } = await import("./viewer/frames.js");
            const { refill } = await import("./viewer/dom.js");
            refill(document.querySelector("#panel"), frame("ledger", offset, [80, 10, 100, 30]));
        }""",
        memory.history(crate).sightings[0].offset,
    )
    assert left_of_box(panel) == 80
    visit(page, server, f"view=object&id={ball}")
    expect(panel.locator("h2")).to_contain_text("ball")
    panel.get_by_role("button", name="Enlarge the frame").click()
    follow(dialog, "Open its record")
    expect(panel).to_contain_text("saw crate, ball")
    expect(panel.locator(".box")).to_have_count(2)
    expect(dialog).to_have_count(0)


def test_a_purge_takes_its_pictures_off_an_open_page(page, server, memory):
    memory.append(*shots([2], CRATE), *shots([4], Thing("red", "ball", 20, "ball"), y=20))
    page.set_viewport_size({"width": 1200, "height": 1200})
    held = []  # The frame of the crate is read before the purge, and arrives after it.
    offset = memory.history(memory.find("crate").objects[0].id).sightings[0].offset
    page.route(f"**/api/frame?*offset={offset}", lambda route: held.append((route, route.fetch())), times=1)
    panel = visit(page, server, "view=changes")
    crate, ball = (panel.locator("article", has_text=name) for name in ("crate", "ball"))
    expect(crate.locator("object-crop img")).to_be_visible()
    ball.get_by_role("button", name="Enlarge the frame").click()
    eventually(lambda: page.title() and held)  # A route's handler runs only during a call to the page.

    memory.purge(frames=True, until=3)
    expect(crate).to_contain_text("The frame has expired or was purged.")
    expect(crate.locator("img")).to_have_count(0)
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(ball.locator("object-crop img")).to_be_visible()
    [(route, response)] = held
    route.fulfill(response=response)
    follow(crate, "crate")
    expect(panel.locator(".frames")).to_contain_text("was purged")
    expect(panel.locator(".portrait img")).to_have_count(0)


@pytest.mark.firefox
def test_a_name_is_searched_for_and_an_answer_explains_all_that_it_rests_on(page, server, memory):
    memory.append(
        *frame(1, 0, 0, "can opener"), *shots([2], BALL._replace(label="watering can")), *shots([4])
    )
    memory.append(pose(10, 20, 0), *(caption(10, f"Zebra {n} stands by the {MARKUP}.") for n in range(8)))
    panel = visit(page, server)
    search(page, "can opener")
    expect(panel.locator("table.objects").first.get_by_role("link")).to_have_text(["can opener"])
    follow(panel, "Ask it as a question instead")
    expect(panel.locator(".answer")).to_contain_text("can opener")
    follow(panel, "Search for it as a name instead")
    expect(panel.locator("h2")).to_have_text("“can opener”")

    search(page, "watering can")
    expect(panel).to_contain_text("No object was seen under that name")
    panel.get_by_role("switch").press("Space")
    expect(panel.get_by_role("row", name="watering can")).to_contain_text("doubtful")
    expect(panel.get_by_role("switch")).to_be_focused()
    expect_in_view(page, 2)
    follow(page, "Map")
    expect(panel.get_by_role("switch")).to_be_checked()
    expect(panel.get_by_role("row", name="watering can")).to_be_visible()

    search(page, "where did you see a zebra")
    expect(panel).to_contain_text("A caption, and no object. The pin is where the robot stood")
    evidence = panel.locator(".evidence").get_by_role("link")
    expect(evidence).to_have_count(8)
    evidence.last.click()
    expect(panel.locator("h2")).to_contain_text(MARKUP)

    press(page, "By picture")
    expect(panel).to_contain_text("This memory cannot be searched by a picture")

    memory.ignore("can opener")
    for route in ("view=map", "view=review&pile=all", "view=near&x=0&y=0"):
        visit(page, server, route)
        expect(panel).to_have_attribute("aria-busy", "false")
        expect(panel).to_contain_text("Every object is hidden")


def test_a_picture_is_chosen_dropped_or_pasted(page, room, local, serve):  # noqa: F811
    server, searches = serve(local), asked(page, "find")
    panel = visit(page, server)
    press(page, "By picture")
    with page.expect_file_chooser() as chooser:
        press(panel, "Choose a picture")
    chooser.value.set_files({"name": MARKUP, "mimeType": "image/png", "buffer": photo("red", "ball")})
    first = panel.locator("tbody tr").first
    expect(first).to_contain_text("(unnamed)")
    expect(first.locator("img")).to_be_visible()
    expect(panel).to_contain_text(MARKUP)
    with page.expect_response(re.compile("viewer/summary")):
        room.append(pose(9))

    page.evaluate(GIVE_FILE, ["drop", list(b"no picture")])
    expect(panel).to_contain_text("The picture cannot be used")
    follow(page, "Map")
    page.evaluate(GIVE_FILE, ["paste", list(photo("green", "box"))])
    expect(panel).to_contain_text("paste.png")
    expect(first).to_contain_text("box")
    assert len(searches) == 3


def test_what_changed_since_the_last_visit_is_shown_before_and_after(page, server, memory):
    evening, night, morning = overnight(NINE, CRATE._replace(label=MARKUP))
    page.clock.set_fixed_time(today := datetime.now(timezone.utc))
    panel = visit(page, server, "view=changes")
    expect(panel).to_contain_text("Nothing has been heard yet")
    memory.append(*evening)
    expect(panel).to_contain_text("3 changes")
    expect(panel.get_by_role("link", name="My last visit")).to_have_count(0)

    page.goto("about:blank")
    memory.append(*night, *morning)
    page.clock.set_fixed_time(today + timedelta(hours=12))
    visit(page, server, "view=changes")
    expect(panel).to_contain_text("5 changes from 2026-03-01 09:00:10")
    page.reload()  # It is still the same visit.
    expect(panel).to_contain_text("5 changes from 2026-03-01 09:00:10")
    follow(panel, "2 went missing")
    expect(panel.locator("article")).to_have_count(2)
    before, after = panel.locator("article", has_text=MARKUP).locator("figure").all()
    after.scroll_into_view_if_needed()
    assert [left_of_box(before), left_of_box(after)] == pytest.approx([23, 23], abs=4)
    assert before.bounding_box()["y"] == after.bounding_box()["y"]
    expect(after.locator(".vacant")).to_be_visible()

    follow(panel, "All")
    expect(panel.locator("article")).to_have_count(5)
    panel.get_by_label("Since").fill("9:30")
    memory.append(*(event for n in range(11) for event in frame(NINE + 3000 + n, 50 + 20 * n, 0, "cup")))
    expect(panel).to_contain_text("16 changes")
    press(panel, "Show")  # What was typed has outlived the update.
    expect(panel).to_contain_text("12 changes from 2026-03-01 09:30:00")
    follow(panel, "Older")
    expect(panel.locator("article")).to_contain_text(["11. cup appeared", "12. ball returned"])
    press(panel, "Mark all as seen")
    expect(panel).to_contain_text("Nothing has changed since your last visit")
    visit(page, server, f"view=changes&since=start&at={NINE + 500}")
    expect(panel).to_contain_text("3 changes")
