"""The map's drawing, its gestures, its places and its slider, in Chromium."""

import math
import re
from datetime import datetime, timezone

import pytest
from playwright.sync_api import expect

from tests.server.browser.steps import MARKUP, expect_in_view, press, visit
from tests.support import frame, pose

pytestmark = pytest.mark.slow

START = datetime(2026, 3, 27, 8, tzinfo=timezone.utc).timestamp()  # Berlin's clocks go forward on the 29th.
DAY = 86400


@pytest.fixture
def phone(browser):
    errors = []
    screen = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
    with browser.new_context(timezone_id="Europe/Berlin", **screen) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert errors == []


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def click_corners(page, *corners):
    """In metres, on a map that has the origin in its middle and 50 pixels to the metre."""
    u, v = middle(page.locator("#map canvas"))
    for x, y in corners:
        page.mouse.click(u + 50 * x, v - 50 * y)


def assert_corners(place, corners):
    assert place.polygon == [pytest.approx(corner, abs=0.03) for corner in corners]


def touch(page, *steps):
    """Send the browser's own touch input. Each step is its kind, and the points of the fingers concerned."""
    session = page.context.new_cdp_session(page)
    for kind, *points in steps:
        fingers = [{"x": x, "y": y, "id": number} for number, (x, y) in enumerate(points)]
        session.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": fingers})
        page.evaluate("new Promise(requestAnimationFrame)")
        if kind == "Move":  # Lifted at speed, a finger would fling, and the next tap would only stop that.
            page.wait_for_timeout(200)


def expect_at(page, seconds):
    expect(page).to_have_url(re.compile(rf"[#&]at={seconds:.0f}(&|$)"))


@pytest.mark.firefox
def test_places_are_drawn_replaced_redrawn_and_forgotten(page, server, memory):
    panel, bar = visit(page, server, "look=0,0,50"), page.locator("#outline")
    press(page, "Places")
    press(panel, "Draw a place")
    click_corners(page, (0, 0), (0, 0), (3, 0))  # A double click is one corner.
    press(bar, "Save")
    expect(bar).to_contain_text("at least three corners")
    click_corners(page, (4, 0))
    press(bar, "Save")
    expect(bar).to_contain_text("on one line")
    press(bar, "Undo corner")
    click_corners(page, (0, 2), (3, 2))
    press(bar, "Save")
    expect(bar).to_contain_text("Two sides cross")
    page.evaluate('import("./viewer/dom.js").then(({ notify }) => notify("It failed."))')
    notice = page.locator("#notice").bounding_box()
    assert notice["y"] + notice["height"] <= bar.bounding_box()["y"]
    press(page, "Dismiss")
    bar.get_by_role("button", name="Undo corner").dblclick()
    click_corners(page, (3, 2), (0, 2), (0.1, 0))  # The first corner again leads on to the name.
    page.keyboard.type(MARKUP)
    server.append(*frame(1, 1, 1, "cup"))
    expect_in_view(page, 1)
    bar.get_by_role("button", name="Save").dblclick()
    expect(panel.locator("li")).to_contain_text([MARKUP])
    [place] = memory.places()
    assert_corners(place, [(0, 0), (3, 0), (3, 2), (0, 2)])
    named = [record.value["event"] for record in memory.log("ledger")]
    assert [event["by"] for event in named if event["type"] == "place"] == ["viewer"]

    panel.get_by_role("button", name="Draw a place").press("Enter")
    for key in ("Enter", "ArrowRight", "Enter", "ArrowUp", "Enter", "Backspace", "Shift+ArrowUp", "Space"):
        page.keyboard.press(key)
    page.keyboard.press("Tab")
    page.keyboard.type(MARKUP.upper() + "\n")
    expect(page.get_by_role("dialog")).to_contain_text(f"already a place named “{MARKUP}”")
    page.keyboard.press("Escape")  # It answers the question, and leaves the drawing.
    expect(bar.get_by_label("name")).to_be_focused()
    assert memory.places() == [place]
    page.keyboard.press("Enter")
    press(page.get_by_role("dialog"), "Replace")
    expect(bar).to_have_count(0)
    assert_corners(*memory.places(), [(0, 0), (1.6, 0), (1.6, 1.76)])

    memory.name_place("loft", centre=(0, 0, 3), radius=2)
    visit(page, server, "view=places&look=0,0,50")
    press(panel, "Redraw loft")
    click_corners(page, (0, 0), (1, 0), (1, 1))
    page.keyboard.press("Escape")
    expect(bar).to_have_count(0)
    press(panel, "Redraw loft")
    click_corners(page, (-1, -1), (-3, -1), (-3, 2))
    press(bar, "Save")
    expect(panel).to_contain_text("2 × 3 m, on the floor at 3 m")  # noqa: RUF001
    press(panel, "Forget loft")
    press(page.get_by_role("dialog"), "Forget")
    expect(panel.locator("li")).to_contain_text([MARKUP.upper()])
    expect(panel.locator("h2")).to_have_text("1 place")
    visit(page, server, "view=places&at=1")
    expect(panel.get_by_role("button")).to_have_text(["Show"])


def test_only_the_writing_token_names_places(page, serve, local, memory):
    memory.name_place("hall", centre=(40, 0), radius=2)
    server = serve(local, token="writer", read_token="reader")
    page.goto(f"{server.url}/#view=places")
    page.get_by_label("Token").fill("reader")
    page.keyboard.press("Enter")
    expect(page.locator("#panel").get_by_role("button")).to_have_text(["Show"])
    press(page, "Show hall")
    expect(page).to_have_url(re.compile(r"look=40\.000"))

    def status(token, **place):
        headers = {"Authorization": f"Bearer {token}"}
        return server.client.post("/api/viewer/place", json=place, headers=headers).status_code

    assert status("reader", name="hall", replace=True) == 403
    for wrong in ({}, {"name": 1}, {"name": "a", "polygon": [[0, 0]]}, {"name": "nowhere", "replace": True}):
        assert status("writer", **wrong) == 400
    assert [place.name for place in memory.places()] == ["hall"]


def test_a_pinch_zooms_about_its_middle_and_pans_and_is_no_tap(phone, server, memory):
    server.append(*frame(1, 0, 0, "cup"))
    x, y, _ = memory.objects()[0].position
    panel = visit(phone, server, f"look={x},{y},50")
    expect_in_view(phone, 1)
    u, v = middle(phone.locator("#map canvas"))

    # One finger rests on the cup, and is the last to leave.
    near, far = (u + 40, v), (u + 80, v)
    touch(phone, ("Start", near, (u, v)), ("Move", far, (u, v)), ("End", far), ("End",))
    expect(phone).to_have_url(re.compile(r"look=.*100\.0$"))
    touch(phone, ("Start", (u + 80, v), (u, v)), ("End",))
    spread = [(u + 20, v + 30), (u + 180, v + 30)]  # About a point 1 m east of the cup, and 30 pixels down.
    touch(phone, ("Start", (u + 60, v), (u + 140, v)), ("Move", *spread), ("End",))
    expect(phone).to_have_url(re.compile(r"look=.*200\.0$"))
    look = re.search("look=(.*)", phone.url)[1].split("%2C")
    assert [float(number) for number in look] == pytest.approx([x + 0.5, y + 0.15, 200], abs=0.01)
    assert "view=" not in phone.url
    assert phone.evaluate("visualViewport.scale") == 1

    touch(phone, ("Start", (u - 100, v + 30)), ("Move", (u - 94, v + 30)), ("End",))  # A tap may slip.
    expect(panel.locator("h2")).to_contain_text("cup")

    press(phone, "Places")
    press(panel, "Draw a place")
    for corner in ((100, 300), (300, 300), (300, 500)):
        phone.touchscreen.tap(*corner)
    touch(phone, ("Start", (100, 400), (200, 400)), ("Move", (100, 400), (150, 400)), ("End",))
    phone.get_by_label("The place's name").fill("desk")
    phone.get_by_role("button", name="Save").tap()
    expect(panel).to_contain_text("1 × 1 m")  # noqa: RUF001
    assert len(memory.places()[0].polygon) == 3


def test_any_minute_of_several_days_is_reached_by_touch_keys_or_typing(phone, server):
    server.append(*frame(START, 0, 0, "cup"), *frame(START + 2 * DAY, 9, 0, "sofa"), pose(START + 4 * DAY))
    visit(phone, server)
    slider, field, ends = phone.locator("#time"), phone.get_by_label("Go to"), phone.locator(".ends")
    expect(field).to_have_value("2026-03-31 10:00:00")

    wanted = START + DAY + 17 * 60
    for zoom in ("", "24 hours", "6 hours", "1 hour"):
        if zoom:
            phone.get_by_label("Zoom the slider in").tap()
        expect(ends.locator("b")).to_have_text(zoom)
        low, high = (float(slider.get_attribute(end)) for end in ("min", "max"))
        box = slider.bounding_box()
        along = 8 + (box["width"] - 16) * (wanted - low) / (high - low)  # The thumb is 16 pixels wide.
        phone.touchscreen.tap(box["x"] + along + 1, box["y"] + box["height"] / 2)
    expect_at(phone, wanted)
    expect_in_view(phone, 1)
    slider.press("ArrowRight")
    expect_at(phone, wanted + 60)
    high = float(slider.get_attribute("max"))
    for key in ("End", "End", "+", "+", "ArrowLeft"):  # An end of the zoomed slider is not the present.
        slider.press(key)
    expect_at(phone, high + 1800 - 1)

    for typed, seconds in (("2026-03-29 10:00:07", START + 2 * DAY + 7), ("1:30", START + 2 * DAY - 27000)):
        field.fill(typed)
        field.press("Enter")
        expect_at(phone, seconds)
        expect(slider).to_have_value(f"{seconds:.0f}")
    for typed in ("2:30", "2026-02-30 10:00", "25:00", MARKUP, "2027-01-01"):  # That night had no 2:30.
        field.fill(typed)
        field.press("Enter")
        message = field.evaluate("field => field.validationMessage")
        assert message.startswith("The memory runs from 2026-03-27 09:00" if "2027" in typed else "Type a")
    server.append(pose(START + 5 * DAY))
    field.press("Escape")
    expect(field).to_have_value("2026-03-29 01:30:00")
    press(phone, "Now")
    expect_in_view(phone, 2)
    expect(field).to_have_value("2026-04-01 10:00:00")


@pytest.mark.firefox
def test_a_clock_from_zero_is_typed_in_seconds_while_events_arrive(page, server):
    server.append(*frame(0, 0, 0, "cup"), *frame(200, 9, 0, "sofa"))
    visit(page, server)
    field = page.get_by_label("Go to")
    field.fill("2:0")
    server.append(*frame(300, 18, 0, "lamp"))
    expect_in_view(page, 3)
    page.keyboard.type("5\n")
    expect(field).to_have_value("125 s")
    expect_in_view(page, 1)
    for typed, seconds in (("250 s", 250), ("0", 0)):
        field.fill(typed)
        field.blur()
        expect_at(page, seconds)
    field.fill("3:")
    field.blur()
    expect(page.locator("#typed:invalid")).to_have_value("3:")
    visit(page, server, "at=10")
    expect(page.locator("#typed:valid")).to_have_value("10 s")
    page.locator("#time").hover()
    page.mouse.wheel(0, -120)
    expect(page.locator(".ends span")).to_have_text(["0 s", "60 s"])


def test_extents_headings_and_kinds_of_pin_are_painted(page, server):
    visit(page, server)
    mark = {"x": -2, "y": 2, "count": 1, "label": "", "status": "present", "extent": [1.6, 0.8]}
    track = {"robot": "", "lines": [], "pose": [2.2, -2.2, math.pi / 2]}
    sheet = {"cell": 1, "marks": [mark], "tracks": [track], "places": []}
    pins = [{"label": "", "position": [1, 1]}, {"label": "", "position": [3, 1], "kind": "caption"}]
    points = [(-1.3, 2.3), (-2.3, 2.6), (2.2, -1.7), (2.2, -2.7), (1, 1), (3, 1)]
    script = """async ([sheet, pins, points]) => {
      const [{ paint }, { Camera }] = [await import("./viewer/paint.js"), await import("./viewer/camera.js")];
      const camera = Object.assign(new Camera(), { width: 400, height: 400, scale: 50 });
      const canvas = Object.assign(document.createElement("canvas"), { width: 400, height: 400 });
      const pen = document.createElement("div").appendChild(canvas).getContext("2d");
      paint(pen, camera, sheet, pins);
      return points.map((point) => [...pen.getImageData(...camera.toScreen(point), 1, 1).data]);
    }"""
    inside, outside, ahead, behind, disc, diamond = page.evaluate(script, [sheet, pins, points])
    assert inside[3] > outside[3] == 0
    assert ahead[3] > behind[3] == 0
    assert (disc, diamond) == ([219, 39, 119, 255], [255] * 4)
