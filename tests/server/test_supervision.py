"""The viewer's routes for tasks and alerts."""

import pytest

from tests.support import frame, pose, relation, report, task, values

pytestmark = pytest.mark.slow


def job(name, fact, **more):
    goals = [{"goal": "g1", "fact": fact.split(), "once": True}]
    return task(name=name, **{"priority": 0, "goals": goals, **more})


def upsets(count, name="tidy", thing="cup", start=0):
    """The goal is reached and then withdrawn, once in every 10 s."""
    for time in range(start + 10, start + 10 * count + 1, 10):
        yield relation(time, f"on {thing} tray", source="operator")
        yield report(time + 1, "g1", task=name)
        yield relation(time + 2, f"on {thing} table", source="operator")


def order(server, action, target, headers=None, **more):
    body = {"action": action, "target": target, **more}
    return server.client.post("/api/viewer/order", json=body, headers=headers)


def told(page):
    return [row["what"] for row in reversed(page["rows"])]


def audited(server, series, name, number):
    ref = server.get("viewer/happening", series=series, name=name, number=number)
    return server.get("audit", topic=ref["topic"], offset=ref["offset"])["chain"][0]


def test_a_timeline_tells_each_step_and_leads_to_its_record(server):
    server.append(task("on cup tray"), report(1, "g1", "failed", reason="slipped"), *upsets(1))
    server.append(report(13, "g1", instruction="stale"), {"type": "cancel", "time": 14, "task": "tidy"})
    page = server.get("viewer/task", name="tidy")["timeline"]
    assert told(page) == [
        *("started", "instruction", "skill failed", "instruction", "goal satisfied", "skill finished"),
        *("goal withdrawn", "repair", "instruction", "cancelled"),
    ]
    rows = page["rows"][::-1]
    assert (rows[2]["text"], rows[3]["attempt"], rows[7]["time"]) == ("slipped", 2, 12)
    records = [audited(server, "task", "tidy", number) for number in range(len(rows))]
    assert [record["topic"] for record in records] == [row["topic"] for row in rows]
    assert records[3]["value"]["attempt"] == 2
    assert records[6]["value"]["after"]["status"] == "withdrawn"


def test_every_repair_is_reached_in_pages_in_the_past_and_after_its_task(serve, local):
    memory = local.memory()
    memory.settings({"task.repairs": 1000})
    memory.append(task("on cup tray"), *upsets(53), task("on block tray", name="later", time=600))
    memory.append(*upsets(51, "later", "block", 600))
    memory.cancel_task("tidy")
    server = serve(local)

    def repairs(**more):
        return server.get("viewer/task", name="tidy", series="repairs", **more)["timeline"]

    newest, oldest = repairs(), repairs(before=3)
    assert (newest["total"], newest["stop"], len(newest["rows"])) == (53, 53, 50)
    assert [row["time"] for row in newest["rows"] + oldest["rows"]] == list(range(532, 2, -10))
    assert [row["time"] for row in repairs(at=25)["rows"]] == [22, 12]
    assert audited(server, "repairs", "tidy", 52)["value"] == values(memory, "repairs")[52]


def test_a_queue_is_in_order_and_all_tasks_come_in_pages(server):
    server.append(job("first", "on cup tray"), job("low", "on bowl tray"))
    server.append(job("urgent", "on block tray", priority=5))
    drive = {"type": "goto", "time": 1, "destination": [5, 5], "robot": "other"}
    server.append(*(drive | {"task": f"d{n}"} for n in range(50)))
    server.append(
        report(2, "arrive", task="d0"), pose(3, 5, 5, robot="other"), report(4, "arrive", task="d49")
    )
    shown = server.get("viewer/queues")
    queues = {each["robot"]: [task["task"] for task in each["tasks"]] for each in shown["queues"]}
    assert queues == {"robot": ["first", "urgent", "low"], "other": []}
    assert (shown["all"]["total"], shown["all"]["rows"][0]["task"]["status"]) == (53, "done")
    older = server.get("viewer/queues", before=3)["all"]["rows"]
    assert [row["task"]["task"] for row in older] == ["urgent", "low", "first"]


def test_a_forecast_writes_nothing_and_is_what_the_order_does(server):
    server.append(*frame(1, 3, 4, "cup"), job("first", "on cup tray"), job("next", "on bowl tray"))
    [cup] = server.get("objects")["objects"]
    for action, target, moves in [
        ("cancel", "first", ["Put the bowl on the tray."]),
        ("resume", "first", ["Put the bowl on the tray.", "Put the cup on the tray."]),
        ("goto", cup["id"], None),
    ]:
        before = server.get("status"), server.client.get("/api/log?topic=ledger").text
        forecast = server.get("viewer/forecast", action=action, target=target)
        assert (server.get("status"), server.client.get("/api/log?topic=ledger").text) == before
        name = order(server, action, target).raise_for_status().json()["task"]
        [queue] = server.get("viewer/queues")["queues"]
        assert str(queue["tasks"]) == str(forecast["tasks"]).replace(forecast["task"], name)
        skills = [(each["active"] or each["queue"][0])["instruction"] for each in queue["tasks"]]
        assert skills == moves if moves else "Go to the cup, by driving to (3.00, 4.00)." in skills


def test_an_order_needs_the_writing_token_and_a_bad_one_changes_nothing(serve, local):
    local.memory().append(*frame(1, 0, 0, "cup"), task("on cup tray"))
    server = serve(local, token="writer", read_token="reader")
    assert order(server, "cancel", "tidy").status_code == 401
    assert order(server, "cancel", "tidy", {"Authorization": "Bearer reader"}).status_code == 403
    server.client.headers["Authorization"] = "Bearer writer"
    [cup], before = server.get("objects")["objects"], server.get("tasks")
    for action, target, more, message in [
        ("cancel", "nothing", {}, "no task 'nothing'"),
        ("retry", "tidy", {}, "has failed"),
        ("goto", "cup", {}, "no object"),
        ("goto", cup["id"], {"robot": "typo"}, "no robot 'typo'"),
        ("purge", "tidy", {}, "action"),
    ]:
        asked = server.client.get("/api/viewer/forecast", params={"action": action, "target": target, **more})
        for response in (asked, order(server, action, target, **more)):
            assert (response.status_code, message in response.json()["error"]) == (400, True), response.text
    assert order(server, "cancel", "tidy", goal="g1").status_code == 400
    assert server.get("tasks") == before


def test_alerts_come_raised_first_with_all_their_objects_and_history(server):
    def rule(name, **fields):
        return {"type": "alert", "time": 0, "name": name, **fields}

    crates = [{"text": "crate", "position": [3 * n, 0, 0]} for n in range(52)]
    server.append(rule("a", find="cup"), rule("b", find="crate", **{"for": 99}), rule("Z", find="crate"))
    server.append(pose(1), *frame(5, 0, 0, *crates))
    shown = server.get("viewer/alerts")["alerts"]
    assert [(each["alert"]["name"], each["found"]) for each in shown] == [("Z", 52), ("b", 52), ("a", 0)]
    assert server.get("viewer/summary")["raised_alerts"] == 1
    pages = [server.get("viewer/alert", name="z", skip=skip)["alert"]["objects"] for skip in (0, 50)]
    assert len({each["id"] for page in pages for each in page}) == 52

    server.append(rule("z", forget=True))
    gone = server.get("viewer/alert", name="z")
    assert gone["alert"] is None
    assert sorted(told(gone["history"])) == ["alert cleared", "alert forgotten", "alert raised", "alert set"]
    assert audited(server, "alert", "Z", 1)["value"]["state"] == "raised"
    assert told(server.get("viewer/alert", name="z", at=2)["history"]) == ["alert set"]


def test_a_timeline_outlasts_retention_and_a_rebuild_beside_another_scope(serve, local):
    memory, other = local.memory(), local.memory(scope="other")
    for each in (memory, other):
        each.append(task("on cup tray"))
    for start in (0, 1000, 2000):
        for each in (memory, other):
            each.append(*(event for n in range(5) for event in frame(start + n, 0, 0, "lamp")))
            each.append(*upsets(1, start=start))
    before = len(values(memory, "mutations"))
    memory.retention(inputs=0, mutations=0, sightings=0)
    assert len(values(memory, "mutations")) < before
    memory.rebuild()
    server = serve(local)
    rows = server.get("viewer/task", name="tidy")["timeline"]["rows"][::-1]
    assert [row["time"] for row in rows if row["what"] == "repair"] == [12, 1012, 2012]
    assert [audited(server, "task", "tidy", n)["topic"] for n in range(len(rows))] == [
        row["topic"] for row in rows
    ]


def test_a_purge_takes_the_history(serve, local):
    memory = local.memory()
    memory.append(task("on cup tray"), *upsets(1))
    memory.cancel_task("tidy")
    memory.purge()
    memory.append(task("on cup tray"))
    server = serve(local)
    assert told(server.get("viewer/task", name="tidy")["timeline"]) == ["started", "instruction"]
    assert audited(server, "task", "tidy", 1)["value"]["attempt"] == 1
    assert server.client.get("/api/viewer/happening?series=repairs&name=tidy&number=0").status_code == 400
