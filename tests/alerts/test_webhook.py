import pytest

from tests.alerts.receiver import receiving
from tests.alerts.scenes import FIRE_EXIT, PALLET, rule, told
from tests.map.scenery import looks
from tests.support import eventually, frame, running, values
from waylog import InvalidInputError

BLOCKED = [FIRE_EXIT, rule(0), *looks([0], PALLET)]


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setattr("waylog.connectors.notifier.RETRY_SECONDS", 0.02)
    with receiving() as receiver:
        yield receiver


def taken(receiver, count):
    eventually(lambda: len(receiver.taken) >= count)
    return [(alert["name"], alert["state"]) for alert in receiver.taken]


@pytest.mark.slow
def test_only_this_scopes_live_alerts_are_posted_and_a_restart_repeats_none(local, memory, receiver):
    local.memory(scope="other").append(*BLOCKED)
    memory.ingest(local.file([FIRE_EXIT, rule(0, "recorded"), *frame(0, 2, 0, "pallet")]))
    memory.append(rule(0, "live", find="crate"), *frame(1, 2, 0, "crate"))
    with running(memory, webhook=receiver.url):
        assert taken(receiver, 1) == [("live", "raised")]
    assert receiver.taken == [{"scope": "default", **values(memory, "alerts")[1]}]
    memory.rebuild()
    with running(memory, webhook=receiver.url):
        memory.alert("live", forget=True)
        assert taken(receiver, 2) == [("live", "raised"), ("live", "cleared")]


@pytest.mark.slow
@pytest.mark.parametrize("status", [None, 503, 404, 307], ids=["hangs up", "busy", "not there", "redirects"])
def test_one_that_is_down_is_tried_until_it_has_taken_all_in_order(memory, receiver, caplog, status):
    receiver.status = status
    with running(memory, webhook=receiver.url):
        memory.append(*BLOCKED, *looks([1, 2, 3]))
        eventually(lambda: len(receiver.requests) > 2)
        receiver.status = 200
        assert taken(receiver, 2) == [("blocked", "raised"), ("blocked", "cleared")]
    assert {path for path, _ in receiver.requests} == {"/hook?key=hush"}
    assert caplog.text.count("will be sent again") == 1
    assert "hush" not in caplog.text


@pytest.mark.slow
def test_one_that_hangs_holds_up_no_fold(memory, receiver):
    receiver.answers.clear()
    with running(memory, webhook=receiver.url):
        memory.append(*BLOCKED)
        eventually(lambda: receiver.requests)
        memory.append(*looks([1, 2, 3]))
        assert (told(memory), receiver.taken) == ([("raised", 0), ("cleared", 3)], [])
        receiver.answers.set()


@pytest.mark.slow
def test_an_alert_that_is_declined_or_purged_is_not_sent_again(memory, receiver, caplog):
    receiver.status = 422
    with running(memory, webhook=receiver.url):
        memory.append(*BLOCKED)
        eventually(lambda: "declined an alert with 422" in caplog.text)
        receiver.status = 503
        memory.alert("blocked", forget=True)
        eventually(lambda: "will be sent again" in caplog.text)
        memory.purge()
        receiver.status = 200
        memory.append(FIRE_EXIT, rule(0, "later"), *looks([9], PALLET))
        assert taken(receiver, 1) == [("later", "raised")]


@pytest.mark.slow
def test_an_event_chooses_no_url_and_its_text_stays_in_the_body(memory, receiver, monkeypatch):
    monkeypatch.setenv("WAYLOG_WEBHOOK", receiver.url)
    monkeypatch.setenv("WAYLOG_WEBHOOK_TOKEN", "sesame")
    name, other = 'a"}\r\nX-Extra: 1 ../{scope} %s <b>é', receiver.url.replace("hook", "other")
    with running(memory):
        memory.append(FIRE_EXIT, rule(0, name, webhook=other, url=other), *looks([0], PALLET))
        assert taken(receiver, 1) == [(name, "raised")]
    [(path, headers)] = receiver.requests
    assert (path, headers["Authorization"], "X-Extra" in headers) == (
        "/hook?key=hush",
        "Bearer sesame",
        False,
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"webhook": "hook.txt"}, "must be an http"),
        ({"webhook": "http://127.0.0.1:port/"}, "must be an http"),
        ({"webhook": "http:///a b"}, "must be an http"),
        ({"webhook": "http://ada:sesame@/"}, "no password"),
        ({"roles": ["webhook"]}, "needs --webhook"),
    ],
)
def test_a_bad_webhook_is_refused_at_the_start(memory, options, cause):
    with pytest.raises(InvalidInputError, match=cause):
        memory.run(**options)
