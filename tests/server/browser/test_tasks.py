import pytest
from playwright.sync_api import expect

from tests.server.browser.steps import MARKUP, follow, press, visit
from tests.server.test_supervision import job, upsets
from tests.support import frame, pose, report, task

pytestmark = pytest.mark.slow


def statuses(server):
    return {each["task"]: each["status"] for each in server.get("tasks")["tasks"]}


@pytest.mark.firefox
def test_whatever_moves_a_robot_asks_first_and_the_default_is_no(page, server):
    server.append(job(MARKUP, "on cup tray"), job("second", "on bowl tray"))
    panel, question = visit(page, server, "view=tasks"), page.get_by_role("dialog")
    expect(panel.get_by_role("list", name="Queue of robot").locator("li")).to_contain_text(["Now", "Next"])
    follow(panel, MARKUP)
    for key in ("Enter", "Escape"):
        press(panel, "Cancel")
        expect(question).to_contain_text("robot will then do this, in order:Put the bowl on the tray.")
        page.keyboard.press(key)
        expect(question).to_have_count(0)
    assert statuses(server)[MARKUP] == "open"

    panel.get_by_role("button", name="Cancel").dblclick()
    expect(question).to_contain_text(MARKUP)
    server.append(job("urgent", "on block tray", priority=9))
    press(question, "Cancel task")
    expect(question).to_contain_text("The queue has changed")
    expect(question.locator("li")).to_contain_text(["Put the block", "Put the bowl"])
    assert statuses(server)[MARKUP] == "open"
    press(question, "Cancel task")
    press(panel, "Resume")
    expect(question.locator("li")).to_contain_text(["Put the block", "Put the cup", "Put the bowl"])
    press(question, "Resume task")
    expect(panel.locator(".timeline a")).to_have_text(["Resumed", "Cancelled", "Instruction", "Started"])

    server.append(*(report(n, "g1", "failed", task="urgent", reason=MARKUP) for n in (1, 2, 3)))
    visit(page, server, "view=tasks&task=urgent")
    expect(panel.get_by_role("row", name="The robot failed").first).to_contain_text(MARKUP)
    press(panel, "Retry")
    expect(question).to_be_visible()
    page.go_back()
    expect(question).to_have_count(0)
    expect(panel.locator("h2")).to_contain_text(MARKUP)
    page.go_forward()
    press(panel, "Retry")
    expect(question).to_contain_text("Put the block on the tray.")
    press(question, "Retry task")
    expect(panel.locator(".timeline")).to_contain_text("Given fresh attempts")
    assert page.locator("img, b:text-is('bold')").count() == 0


def test_a_chosen_robot_is_sent_to_a_thing(page, server):
    server.append(*frame(1, 3, 4, MARKUP), pose(1, robot="spot"))
    [thing] = server.get("objects")["objects"]
    panel, question = visit(page, server, f"view=object&id={thing['id']}"), page.get_by_role("dialog")
    press(panel, "Send a robot here")
    expect(question.get_by_label("Robot")).to_have_value("robot")
    question.get_by_label("Robot").select_option("spot")
    press(question, "Next")
    expect(question).to_contain_text(f"spot will then do this, in order:Go to the {MARKUP}, by driving to (3")
    expect(question).not_to_contain_text("moves no robot")
    assert statuses(server) == {}
    question.get_by_role("button", name="Send spot").dblclick()
    follow(page.get_by_role("alert"), "Follow it")
    expect(panel).to_contain_text("For spot. Live.")
    [name] = statuses(server)
    server.append(pose(2, 3, 4, robot="spot"), report(3, "arrive", task=name))
    expect(panel.locator("h2")).to_contain_text("done")


def test_a_reader_reaches_every_repair_and_has_no_controls(page, serve, local):
    memory = local.memory()
    memory.settings({"task.repairs": 1000})
    memory.append(task("on cup tray"), *upsets(53))
    memory.alert("cups", find="cup")
    server = serve(local, token="writer", read_token="reader")
    page.add_init_script("sessionStorage.setItem('token', 'reader')")
    panel = visit(page, server, "view=tasks&task=tidy")
    expect(panel.locator("h2")).to_contain_text("Task tidy")
    expect(panel.get_by_role("button")).to_have_count(0)
    follow(panel, "Only the repairs (53)")
    expect(panel).to_contain_text("of 53")
    follow(panel, "Older")
    expect(panel.locator(".timeline time")).to_have_text(["32 s", "22 s", "12 s"])
    follow(panel, "Repair queued")
    expect(panel.locator(".chain")).to_contain_text("on(cup, table) 32 s")
    page.go_back()
    expect(panel).to_contain_text("51–53 of 53")  # noqa: RUF001

    visit(page, server, "view=tasks&task=tidy&series=repairs&at=25")
    expect(panel.locator(".timeline time")).to_have_text(["22 s", "12 s"])
    visit(page, server, "view=alerts")
    expect(panel).to_contain_text("When there is any cup on the map.")
    expect(panel.locator("button, form")).to_have_count(0)


def test_an_alert_is_added_raised_and_forgotten(page, server):
    server.append({"type": "place", "time": 0, "name": MARKUP, "centre": [2, 0], "radius": 2}, pose(0))
    panel, notice = visit(page, server, "view=alerts"), page.get_by_role("alert")
    expect(panel).to_contain_text("There are no rules")
    panel.get_by_text("New rule").click()
    for label, text in {"Name": MARKUP, "Kind": "pallet", "Place": "nowhere", "minutes": "2"}.items():
        panel.get_by_label(label).fill(text)
    press(panel, "Add the rule")
    expect(notice).to_contain_text("nowhere")
    panel.get_by_label("Place").fill(MARKUP)
    server.append({"type": "alert", "time": 0, "name": "!first by name", "find": "cup"})
    expect(panel.locator("article")).to_have_count(1)  # What was typed outlasts this refresh.
    press(panel, "Add the rule")
    expect(panel).to_contain_text(f"When there is any pallet in {MARKUP} for 2 minutes.")

    pallet = {"text": "pallet", "position": [2, 0, 0]}
    server.append(*frame(10, 0, 0, pallet), *frame(200, 0, 0, pallet))
    expect(notice).to_contain_text(f"Alert {MARKUP}: pallet in {MARKUP}.")
    expect(page.get_by_role("link", name="Alerts (1)")).to_be_visible()
    expect(panel.locator("article").first.get_by_role("link", name="pallet")).to_be_visible()
    assert page.locator("img, b:text-is('bold')").count() == 0

    follow(notice, "Show it")
    expect(panel.locator("h2")).to_contain_text("raised")
    press(panel, f"Forget {MARKUP}")
    press(page.get_by_role("dialog"), "Forget")
    expect(panel).to_contain_text("There is no such rule now.")
    expect(page.get_by_role("link", name="Alerts", exact=True)).to_be_visible()
    delayed = []
    page.route("**/api/viewer/happening?*", lambda route: delayed.append(route), times=1)
    with page.expect_request("**/api/viewer/happening?*"):
        follow(panel, "Raised")
    press(page, "Zoom in")  # The map changes the address while the record is looked for.
    page.wait_for_url("**look=*")
    delayed[0].continue_()
    expect(panel.locator(".chain")).to_contain_text("saw pallet")
