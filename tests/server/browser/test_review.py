"""Reviewing and editing in the viewer."""

import pytest
from playwright.sync_api import expect

from tests.server.browser.steps import MARKUP, follow, press, visit
from tests.support import frame

pytestmark = pytest.mark.slow


def edit(server, kind, **fields):
    return server.client.post(f"/api/{kind}", json=fields).raise_for_status().json()


def edits(server):
    return [(each["kind"], len(each["objects"]), each["undone"]) for each in server.get("edits")["edits"]]


def cups(count, start=0):
    """Far apart, and each seen once."""
    return [event for n in range(start, start + count) for event in frame(n + 1, 100 * n, 0, "cup")]


def ids(cards):
    return cards.locator("input").evaluate_all("boxes => boxes.map(box => box.name)")


def boxes(panel):
    return panel.locator("camera-frame .box").evaluate_all("boxes => boxes.map(box => box.style.inset)")


@pytest.mark.firefox
def test_many_are_selected_edited_by_keys_and_restored_by_one_undo(page, server):
    server.append(*cups(5))
    panel, keys, notice = visit(page, server, "view=review"), page.keyboard, page.get_by_role("alert")
    cards, chosen = panel.locator(".card"), panel.locator(".chosen")
    expect(cards).to_contain_text(["It was seen only once"] * 5)
    assert panel.locator(".picture").count() == 0
    order, spot = ids(cards), cards.nth(3).bounding_box()
    keys.type("lchair")  # With no card chosen, the label's letters are still no edits.
    keys.press("Enter")
    expect(notice).to_contain_text("Select an object first.")
    expect(panel.get_by_label("Another label")).to_have_value("chair")
    cards.nth(1).locator(".why").click()
    cards.nth(3).locator(".why").click(modifiers=["Shift"])
    server.append(*cups(1, start=5))  # The queue has it first.
    expect(cards).to_have_count(6)
    expect(chosen).to_have_text("3 selected")
    assert ids(cards)[:5] == order

    for modifier in ("Control", "Alt", "Meta"):
        keys.press(f"{modifier}+m")
    keys.press("l")
    keys.type(MARKUP)  # It holds the keys of most edits.
    keys.press("Enter")
    expect(notice).to_contain_text(f"Relabelled 3 objects as “{MARKUP}”.")
    expect(cards.filter(has_text=MARKUP)).to_have_count(3)
    assert page.locator("#panel img, #notice img, #notice b").count() == 0
    assert edits(server) == [("relabel", 3, False)]

    for _ in range(4):
        keys.down("r")  # Held, on the card after those.
    keys.up("r")
    expect(cards.nth(4)).to_contain_text("retracted")
    keys.press("m")
    expect(cards.nth(5)).to_contain_text("missing")
    assert (ids(cards)[:5], cards.nth(3).bounding_box()) == (order, spot)
    for undone in ("Marked missing cup", "Retracted cup", "Relabelled 3 objects"):
        keys.press("u")
        expect(notice).to_contain_text(f"Undone: {undone}")
    expect(cards.filter(has_text=MARKUP)).to_have_count(0)

    for key in ("ArrowLeft", "Shift+ArrowRight", "Shift+ArrowRight", "j"):
        keys.press(key)
    expect(notice).to_contain_text("Merged 2 objects into cup")
    expect(panel.locator(".total")).to_have_text("3 objects")
    press(notice, "Undo")
    expect(panel.locator(".total")).to_have_text("6 objects")
    assert [each for each in edits(server) if each[0] != "undo" and not each[2]] == []
    cards.first.locator(".why").click()
    keys.press("Enter")
    expect(panel.locator("dl")).to_contain_text(order[0])


def test_all_of_a_long_queue_is_reached_though_it_shrinks(page, server):
    server.append(*cups(100))
    panel = visit(page, server, "view=review")
    cards, seen = panel.locator(".card"), set()
    expect(panel).to_contain_text("52 more")
    seen.update(ids(cards))
    page.keyboard.press("a")
    page.keyboard.press("c")
    expect(panel.locator(".settled")).to_have_count(48)
    follow(panel, "Next page")
    expect(panel.locator(".settled")).to_have_count(0)
    seen.update(ids(cards))
    press(panel, "Select all")
    follow(panel, "Next page")
    expect(cards).to_have_count(4)
    assert len(seen.union(ids(cards))) == 100
    cards.first.get_by_role("checkbox").check()
    expect(panel.locator(".chosen")).to_have_text("49 selected, 48 on other pages")
    press(panel, "Retract")
    expect(panel.locator(".total")).to_have_text("3 objects")
    assert edits(server) == [("confirm", 48, False), ("retract", 49, False)]

    visit(page, server, "view=review&at=2")
    expect(panel).to_contain_text("Go back to now to edit.")
    expect(panel.get_by_role("button")).to_have_count(0)
    last = max(server.get("objects", all=True)["objects"], key=lambda cup: cup["first_seen"])
    visit(page, server, f"view=object&id={last['id']}&at=1970-01-01T00:00:02Z")
    expect(panel).to_contain_text("It was not seen until")


def test_doubles_are_side_by_side_and_boxes_follow_a_split_and_its_undo(page, demo):
    [crate] = demo.get("find", text="blue crate")["objects"]
    panel, notice = visit(page, demo, f"view=object&id={crate['id']}"), page.get_by_role("alert")
    expect(panel.locator("h2 + .portrait img")).to_be_visible()
    expect(panel.locator("camera-frame .box")).to_have_count(6)
    before = boxes(panel)
    shows_first = f"document.querySelector('camera-frame .box')?.style.inset === {before[0]!r}"
    for n in range(3):
        panel.get_by_role("checkbox").nth(n).check()
    press(panel, "Split off 3 ticked sightings")
    page.wait_for_function(f"() => !({shows_first})")
    press(notice, "Undo")
    expect(notice).to_contain_text("Undone: Split 3 sightings off blue crate")
    page.wait_for_function(f"() => {shows_first}")
    expect(panel.locator("camera-frame .box")).to_have_count(6)
    assert boxes(panel) == before

    sightings = demo.get("history", object=crate["id"])["sightings"]
    edit(demo, "split", object=crate["id"], sightings=[each["id"] for each in sightings[::2]])
    follow(page, "Review")
    pair = panel.locator(".doubled", has_text="blue crate")
    expect(pair.locator("img")).to_have_count(2)
    left, right = (picture.bounding_box() for picture in pair.locator("img").all())
    assert left["y"] == right["y"]
    assert left["x"] + left["width"] <= right["x"]
    press(pair, "Merge these")
    expect(pair).to_contain_text("merged")
    assert demo.get("show", object=crate["id"])["object"]["sightings"] == crate["sightings"]


def test_a_double_click_makes_one_edit_and_its_notice_stays_with_its_object(page, server):
    server.append(*cups(2))
    first, second = server.get("objects")["objects"]
    panel, notice = visit(page, server, f"view=object&id={first['id']}"), page.get_by_role("alert")
    panel.get_by_role("button", name="Confirm").hover(position={"x": 20, "y": 10})
    page.mouse.down()
    for time in (3, 4):  # A redrawing must not swallow the click.
        with page.expect_response(lambda response: "/api/history" in response.url):
            server.append(*frame(time, first["position"][0], 0, "cup"))
    page.mouse.up()
    expect(panel.locator("h2")).to_contain_text("confirmed")  # Another button is now under the pointer.
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    expect(notice).to_contain_text("Confirmed cup at ")
    panel.get_by_role("button", name="Retract").dblclick()
    expect(panel.locator("h2")).to_contain_text("retracted")
    expect(notice).to_contain_text("Retracted cup at ")
    assert edits(server) == [("confirm", 1, False), ("retract", 1, False)]
    undo = panel.get_by_role("button", name="Undo").last
    undo.focus()
    server.append(*frame(5, first["position"][0], 0, "cup", "bowl"))
    expect(panel).to_contain_text("bowl")
    expect(undo).to_be_focused()

    assert first["id"] in notice.get_by_role("link").get_attribute("href")
    visit(page, server, f"view=object&id={second['id']}")
    expect(panel.locator("dl")).to_contain_text(second["id"])
    expect(notice).to_be_hidden()


def test_sightings_that_were_ticked_on_any_page_are_split_off(page, server):
    server.append(*(event for n in range(60) for event in frame(n + 1, 0, 0, "cup")))
    [cup] = server.get("objects")["objects"]
    panel = visit(page, server, f"view=object&id={cup['id']}")
    ticks = panel.get_by_role("checkbox")
    ticks.nth(1).check()
    follow(panel, "Later")
    expect(ticks).to_have_count(10)
    ticks.nth(0).check()
    ticks.nth(9).check()
    follow(panel, "Earlier")
    expect(ticks).to_have_count(50)
    expect(ticks.nth(1)).to_be_checked()
    press(panel, "Split off 3 ticked sightings")
    expect(panel).to_contain_text("57 sightings")
    expect(panel.get_by_role("button", name="Split off the ticked sightings")).to_be_disabled()
    [part] = [each for each in server.get("objects")["objects"] if each["id"] != cup["id"]]
    assert [each["time"] for each in server.get("history", object=part["id"])["sightings"]] == [2, 51, 60]


def test_an_edit_that_was_not_carried_over_is_listed_until_it_is_dropped(page, serve, local, memory):
    memory.append(*cups(2))
    memory.relabel(min(memory.objects(), key=lambda cup: cup.first_seen).id, "vase")
    memory.replay("again", {}, since=2)
    panel = visit(page, serve(local, "again"), "view=review")
    expect(panel).to_contain_text("relabel was not carried over")
    press(panel, "Drop this edit")
    expect(page.get_by_role("alert")).to_contain_text("Undone: an edit")
    expect(panel).not_to_contain_text("carried over")
