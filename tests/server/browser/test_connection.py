"""Signing in, the mark that says whether the page is live, and the header."""

import re
import signal
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.server.browser.steps import expect_in_view, follow, press, search, visit
from tests.server.conftest import started
from tests.support import frame, pose
from waylog.topics.catalogue import Topic
from waylog.topics.log import OutgoingRecord

pytestmark = pytest.mark.slow


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    press(page, "Open")


@pytest.mark.firefox
def test_a_wrong_token_is_explained_and_a_new_one_is_asked_for(page, serve, local, memory):
    memory.append(*frame(1, 0, 0, "cup"), *frame(2, 0, 0, "cup"))
    server, panel = serve(local, token="writer", read_token="reader"), page.locator("#panel")
    page.goto(server.url)
    expect(page.locator("#live")).to_have_text("Not signed in")
    sign_in(page, "wrong")
    expect(panel).to_contain_text("That is not this server's token")
    sign_in(page, "réader")
    expect(panel).to_contain_text("That is no token")
    sign_in(page, " reader ")
    follow(page, "cup")
    expect(panel).to_contain_text("This token can only read.")
    expect(page.locator("#live")).to_have_text("Live")
    assert "reader" not in page.url

    server.stop()
    expect(page.locator("#live")).to_contain_text("Not live since")
    server = serve(local, port=urlsplit(server.url).port, token="another")
    expect(panel).to_contain_text("The server no longer accepts your token")
    expect(page.locator("canvas")).to_be_hidden()
    sign_in(page, "another")

    typed = [
        panel.get_by_label("Another label"),
        page.get_by_label("Go to"),
        page.get_by_label("Search or ask"),
    ]
    tick = panel.get_by_label("Split this sighting off").first
    for field in typed:
        field.fill("half")
    tick.check()
    server.stop()
    serve(local, port=urlsplit(server.url).port, token="a-third")
    sign_in(page, "a-third")
    expect(tick).to_be_checked()
    assert [field.input_value() for field in typed] == ["half"] * 3
    expect(page.locator("#live")).to_have_text("Live")
    expect_in_view(page, 1)
    press(page, "Sign out")
    expect(panel).to_contain_text("Whoever runs the server can give you one")


def test_a_server_that_falls_silent_is_not_live_and_no_request_waits_for_ever(page, local, memory):
    memory.append(*frame(1, 0, 0, "cup"))
    [cup], server = memory.objects(), started(local)
    page.clock.install(time="2030-01-01T10:00:00Z")
    panel = visit(page, server, f"view=object&id={cup.id}")
    panel.get_by_label("Another label").fill("mug")

    server.process.send_signal(signal.SIGSTOP)  # Its connections stay open.
    with page.expect_request("**/api/confirm?"):
        press(panel, "Confirm")
    page.clock.fast_forward(16_000)
    expect(page.locator("#live")).to_have_text(re.compile(r"Not live since 10:0\d:\d\d"))
    expect(page.get_by_role("alert")).to_contain_text("may or may not have been done")
    expect(panel.get_by_label("Another label")).to_have_value("mug")
    with page.expect_request("**/api/stream?"):
        follow(page, "Health")
        page.clock.fast_forward(1000)
    page.clock.fast_forward(16_000)
    expect(panel).to_contain_text("The server does not answer.The page tries again by itself.")
    expect(page.locator("nav [aria-current]")).to_have_text("Health")

    server.process.send_signal(signal.SIGCONT)
    expect(page.locator("#live")).to_have_text("Live")
    expect(panel.locator("h2")).to_have_text("Health")

    lost = []  # One request gets no answer, and the stream goes on.
    page.route("**/api/viewer/recent?*", lambda route: lost.append(route))
    with page.expect_request("**/api/viewer/recent?*"):
        follow(page, "Audit")
    page.clock.fast_forward(121_000)
    expect(panel).to_contain_text("The server does not answer.")
    page.goto("about:blank")
    for route in lost:  # Or Playwright logs an error in a later test.
        route.abort()


def test_the_count_of_rejects_follows_the_home_and_the_header_fits_a_phone(
    page, server, local, memory, monkeypatch
):
    page.set_viewport_size({"width": 390, "height": 844})
    panel, tab = visit(page, server), page.get_by_role("navigation").get_by_role("link", name="Health")
    memory.ingest(local.file(['{"type": "pose"}', "{bad"]))
    expect(tab).to_have_text("Health (2)")
    local.log().append([OutgoingRecord(Topic.POSES, "", b"junk")])  # No scope counts it, and each lists it.
    expect(tab).to_have_text("Health (3)")
    tab.click()
    expect(panel.get_by_role("row", name="the key is no scope's name")).to_be_visible()

    for control in page.locator("header :is(a, input, button, #live):visible").all():
        expect(control).to_be_in_viewport(ratio=0.99)
    assert page.locator("header").bounding_box()["height"] < 130

    # On Kafka, rejects lie in several partitions, whose offsets overlap.
    reject = next(local.log().read(Topic.REJECTS, 0))
    spread = [reject._replace(partition=partition, offset=n) for partition in (0, 1) for n in range(55)]
    monkeypatch.setattr("waylog.api.viewer.scope_records", lambda *_: spread)
    page.reload()
    follow(panel, "Older")
    expect(panel.get_by_role("link", name="Newest")).to_be_visible()
    expect(panel.locator("table").last.locator("tbody tr")).to_have_count(50)  # By offset alone, 10.


@pytest.mark.kafka
def test_the_page_follows_and_edits_a_memory_on_kafka(page, serve, new_place):
    place = new_place("kafka")
    server = serve(place)
    panel = visit(page, server)
    server.append(*frame(1, 0, 0, "cup"), pose(2))
    expect_in_view(page, 1)
    search(page, "cup")
    expect(panel.locator("h2")).to_have_text("“cup”")
    follow(panel, "cup")
    press(panel, "Retract")
    expect_in_view(page, 0)
    press(panel, "Undo")
    expect_in_view(page, 1)

    place.log().append([OutgoingRecord(Topic.POSES, scope, b"junk") for scope in ("", "default")])
    follow(page, "Health (2)")
    expect(panel).to_contain_text("Rejected: 2 records")
    follow(page, "Audit")
    follow(panel, "cup: retracted")
    expect(panel.locator(".chain")).to_contain_text("Asked by viewer to retract cup")


def test_a_failed_refresh_keeps_the_view_and_what_was_typed_and_says_so(page, server, memory):
    memory.append(*frame(1, 0, 0, "cup"))
    page.clock.install()
    panel, stale = visit(page, server, f"view=object&id={memory.objects()[0].id}"), page.locator("#stale")
    typed = panel.get_by_label("Another label")
    typed.fill("mug")
    expect_in_view(page, 1)

    def fail(route, status, time, *seen):
        """Refuse the requests that new events lead to."""
        page.route(route, lambda route: route.fulfill(status=status, json={"error": f"Error {status}."}))
        server.append(*frame(time, 0, 0, *seen))
        expect(page.locator("body")).to_contain_text(f"Error {status}.")

    def recover():
        """The page tries again by itself, though nothing new arrives."""
        page.unroute_all(behavior="wait")
        page.clock.fast_forward(3000)
        expect(stale).to_be_hidden()

    for time, (route, status) in enumerate([("viewer/summary", 503), ("show", 500), ("history", 400)], 2):
        fail(f"**/api/{route}?*", status, time, "cup")
        expect(typed).to_have_value("mug")
        expect(stale).to_contain_text("This view may be out of date")
        expect(page.locator("#live")).to_be_hidden()
        recover()
        expect(panel).to_contain_text(f"Last seen{time} s")
        expect(typed).to_have_value("mug")

    fail("**/api/viewer/map?*", 503, 5, "cup", "sofa")
    recover()
    expect_in_view(page, 2)

    typed.fill("")  # With nothing to lose, a refusal is shown in place of what may have been purged.
    fail("**/api/show?*", 400, 6, "cup")
    expect(panel).to_have_text("This cannot be shownError 400.")
