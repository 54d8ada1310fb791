import math

import pytest
from playwright.sync_api import expect

from tests.floor_plans.plans import floor_plan
from tests.server.browser.steps import MARKUP, expect_in_view, follow, search, visit
from tests.support import eventually, labels, pose

pytestmark = pytest.mark.slow

WALL, FREE, CLEAR = [160, 171, 184, 255], [255] * 4, [0] * 4
PIXEL = """([right, up]) => {
  const canvas = document.querySelector("canvas");
  const [u, v] = [canvas.width / 2 + right, canvas.height / 2 - up];
  return [...canvas.getContext("2d").getImageData(u, v, 1, 1).data];
}"""


def colours(page, *offsets):
    """At so many pixels to the right of the map's middle, and above it."""
    return [page.evaluate(PIXEL, offset) for offset in offsets]


@pytest.mark.firefox
def test_a_plan_is_drawn_where_it_lies_and_each_floor_has_its_own(page, server):
    panel, chooser = visit(page, server), page.get_by_label("Floor", exact=True)
    # Turned left, the row at its origin is on the right, and begins at the bottom.
    turned = floor_plan([[100, 0], [0, -1]], (50, 20, math.pi / 2), 5, name=MARKUP)
    server.append(turned)
    quarters = [23, -23], [23, 23], [-23, -23], [-23, 23]
    eventually(lambda: colours(page, *quarters) == [WALL, FREE, FREE, CLEAR])
    expect(chooser).to_be_hidden()

    upstairs = floor_plan([[0, 100]] * 2, (40, 20, 0), 5, floor=3, name="upstairs")
    seen = pose(1, 41, 21), labels(1, "sofa"), pose(9, 49, 29, z=3), labels(9, "kettle", "ladder")
    server.append(upstairs, *seen)
    expect(chooser.locator("option").nth(1)).to_contain_text('Floor at 0 m: <img src=x onerror="')
    expect_in_view(page, 1)
    chooser.select_option("3")
    expect_in_view(page, 2)
    follow(page, "Review")
    page.reload()
    expect(chooser).to_have_value("3")
    eventually(lambda: colours(page, *quarters) == [WALL, WALL, FREE, FREE])

    search(page, "sofa")
    expect(chooser).to_have_value("0")
    chooser.select_option("all")
    expect_in_view(page, 3)
    assert CLEAR in colours(page, [23, -23])

    server.append({"type": "floor_plan", "time": 10, "floor": 3})
    expect(chooser).to_be_hidden()
    eventually(lambda: colours(page, [23, -23]) == [WALL])
    follow(page, "Audit")
    expect(panel).to_contain_text("Floor plan upstairs: forgotten")
    expect(panel).to_contain_text(f"Floor plan {MARKUP}: set")
