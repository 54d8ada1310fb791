"""What covers what in the viewer, on a screen of a phone's size."""

import pytest
from playwright.sync_api import expect

from tests.server.browser.steps import expect_in_view, follow, press, visit
from tests.support import frame

pytestmark = pytest.mark.slow

NOTE_TEXT_ENDS = """
window.texts = [];
const { clearRect } = CanvasRenderingContext2D.prototype;
Object.assign(CanvasRenderingContext2D.prototype, {
  clearRect(...box) { texts = []; clearRect.apply(this, box); },
  fillText(text, x) { texts.push([text, x + this.measureText(text).width]); },
});
"""


@pytest.fixture(autouse=True)
def small_screen(page):
    page.set_viewport_size({"width": 390, "height": 844})


def test_a_notice_is_clear_of_the_slider_and_leaves_with_its_view_unless_it_offers_more(page, server):
    server.append(*frame(1, 1, 1, "cup"))
    panel, notice = visit(page, server, "view=review"), page.locator("#notice")
    expect(panel.locator(".review")).to_be_visible()
    page.keyboard.press("u")
    expect(notice).to_contain_text("nothing of yours to undo")
    box = notice.bounding_box()
    assert box["y"] + box["height"] <= page.locator("footer").bounding_box()["y"]
    follow(page, "Map")
    expect(notice).to_be_empty()

    follow(panel, "cup")
    press(panel, "Confirm")
    expect(notice).to_contain_text("Confirmed cup")
    follow(page, "Audit")
    expect(panel).to_contain_text("cup: confirmed")
    expect(notice).to_contain_text("Confirmed cup")


def test_the_map_scrolls_away_with_the_panel_and_is_back_in_the_next_view(page, server):
    server.append(*frame(1, 1, 1, "cup"))
    panel = visit(page, server)
    follow(panel, "cup")
    panel.get_by_role("columnheader", name="Seen as").scroll_into_view_if_needed()
    expect(page.locator("#map")).not_to_be_in_viewport(ratio=0.9)
    follow(page, "Changes")
    expect(page.locator("#map")).to_be_in_viewport(ratio=0.99)


def test_no_name_is_written_under_the_map_s_buttons(page, server):
    page.add_init_script(NOTE_TEXT_ENDS)
    server.append(*frame(1, 0, 0, "cup"))
    visit(page, server)
    expect_in_view(page, 1)
    canvas, buttons = page.locator("#map canvas").bounding_box(), page.locator(".zoom").bounding_box()
    left, top = buttons["x"] - canvas["x"], buttons["y"] - canvas["y"]
    u, v = left - 12, top + buttons["height"] / 2
    visit(page, server, f"look={(canvas['width'] / 2 - u) / 50},{(v - canvas['height'] / 2) / 50},50")
    page.reload()
    expect_in_view(page, 1)
    assert dict(page.evaluate("texts"))["robot"] < left
