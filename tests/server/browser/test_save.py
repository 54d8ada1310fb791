"""Saving the map from the viewer."""

import sys

import pytest
from playwright.sync_api import expect

from tests.connectors.test_save import READERS, furnish, listed
from tests.server.browser.steps import press, visit
from tests.support import frame

pytestmark = pytest.mark.slow

BUTTONS = {"csv": "CSV", "geojson": "GeoJSON", "parquet": "Parquet", "mcap": "MCAP", "rrd": "Rerun"}


def test_the_map_is_saved_in_each_format_at_the_time_that_is_shown(page, server, memory, monkeypatch):
    before, panel = furnish(memory), visit(page, server)
    panel.get_by_text("Save as…").press("Enter")
    server.append(*frame(200, 50, 50, "lamp"))
    expect(panel).to_contain_text("lamp")  # The list stays open.
    for ending, name in BUTTONS.items():
        with page.expect_download() as download:
            press(panel, name)
        assert download.value.suggested_filename == f"objects.{ending}"
        assert READERS[ending](download.value.path()) == listed(memory.objects())

    monkeypatch.delitem(sys.modules, "waylog.connectors.exports.geojson_file")
    monkeypatch.setitem(sys.modules, "geojson", None)
    press(panel, "GeoJSON")
    expect(page.locator("#notice")).to_contain_text("not saved as GeoJSON")

    page.goto("about:blank")
    visit(page, server, "at=150").get_by_text("Save as…").click()
    with page.expect_download() as download:
        press(panel, "CSV")
    assert READERS["csv"](download.value.path()) == listed(before)
