"""What the agent and task drafts send to an endpoint, and how they meet its refusals."""

import pytest

from tests.answers.test_agent import SOFA, calls, cites_the_last_result, results
from tests.openai_server import says, scripted
from tests.pixels.test_cues import answer
from tests.support import frame
from waylog import InvalidInputError, UnavailableError
from waylog.models import outages

pytestmark = pytest.mark.slow  # The SDK takes two seconds to import.

LOADING = (503, "Loading model")
GOALS = answer("on mug rack")


@pytest.fixture
def ask(memory):
    memory.append(*frame(1, 0, 0, "sofa"))
    return lambda **options: memory.ask("Where is the sofa?", agent=True, **options)


@pytest.fixture
def draft(memory):
    return lambda **options: memory.draft_task("Shelve it", name="a", entities=["mug", "rack"], **options)


def searches_and_answers(request):
    return cites_the_last_result(request) if results(request) else SOFA


def needs_no_reasoning(request):
    if request.get("reasoning_effort") != "none":
        return 400, "Function tools with reasoning_effort are not supported."
    return searches_and_answers(request)


def cannot_be_forced(request):
    if request.get("tool_choice") == "required":
        return 400, "Thinking mode does not support this tool_choice"
    return searches_and_answers(request)


def test_an_assistants_message_goes_back_whole(ask, monkeypatch):
    signature = {"google": {"thought_signature": "c2ln" * 3000}}
    [call] = SOFA["choices"][0]["message"]["tool_calls"]
    musing = says("Let me see. " * 1000, reasoning_content="Hm.", extra_content=signature)
    search = says("So.", reasoning_content="A sofa.", tool_calls=[{**call, "extra_content": signature}])
    with scripted(monkeypatch, musing, search, cites_the_last_result) as requests:
        assert ask().found
    sent_back = [message for message in requests[-1]["messages"] if message["role"] == "assistant"]
    assert sent_back == [reply["choices"][0]["message"] for reply in (musing, search)]


def test_a_call_whose_arguments_are_mended_keeps_its_signature(ask, monkeypatch):
    broken = calls("objects_by_label", '{"text": "so')
    broken["choices"][0]["message"]["tool_calls"][0]["extra_content"] = "signed"
    with scripted(monkeypatch, broken, SOFA, cites_the_last_result) as requests:
        ask()
    [call] = requests[1]["messages"][2]["tool_calls"]
    assert (call["extra_content"], call["function"]["arguments"]) == ("signed", "{}")


def test_extra_fields_come_from_the_argument_or_else_the_variable(ask, monkeypatch):
    monkeypatch.setenv("WAYLOG_EXTRA_BODY", '{"seed": 1, "tool_choice": "auto"}')
    with scripted(monkeypatch, searches_and_answers) as requests:
        ask()
        ask(extra_body={"thinking": {"type": "enabled"}, "tool_choice": None})
    usual = ("model", "messages", "tools")
    extras = [{name: value for name, value in request.items() if name not in usual} for request in requests]
    assert extras == [{"seed": 1, "tool_choice": "auto"}] * 2 + [{"thinking": {"type": "enabled"}}] * 2


def test_a_draft_gets_the_extra_fields_but_none_about_tools(draft, monkeypatch):
    monkeypatch.setenv("WAYLOG_EXTRA_BODY", '{"seed": 1, "tool_choice": "auto", "response_format": null}')
    with scripted(monkeypatch, GOALS) as requests:
        assert draft()["goals"][0]["fact"] == ["on", "mug", "rack"]
    assert set(requests[0]) == {"model", "messages", "seed"}


@pytest.mark.parametrize("fields", ["seed=1", "[1]", "", {"seed": object()}, 7, {"stream": True}, "\udce9"])
def test_bad_extra_fields_are_refused_before_any_request(ask, fields):
    with pytest.raises(
        InvalidInputError, match=r"The extra body (must be a JSON object|cannot set `stream`)"
    ):
        ask(extra_body=fields)


def test_a_bad_variable_is_named(draft, monkeypatch):
    monkeypatch.setenv("WAYLOG_EXTRA_BODY", "{seed: 1}")
    with pytest.raises(InvalidInputError, match="WAYLOG_EXTRA_BODY must be a JSON object"):
        draft()


@pytest.mark.parametrize("endpoint", [needs_no_reasoning, cannot_be_forced])
def test_a_refusal_of_tools_costs_one_request_and_no_step(ask, monkeypatch, endpoint):
    with scripted(monkeypatch, endpoint) as requests:
        assert ask(steps=2).found
    assert len(requests) == 3


@pytest.mark.parametrize(
    ("endpoint", "fields", "fix"),
    [
        (needs_no_reasoning, {"reasoning_effort": "high"}, '{"reasoning_effort":"none"}'),
        (cannot_be_forced, {"tool_choice": "required"}, '{"tool_choice":null}'),
    ],
)
def test_a_users_field_is_not_overridden_and_the_fix_is_named(ask, monkeypatch, endpoint, fields, fix):
    with scripted(monkeypatch, endpoint) as requests, pytest.raises(UnavailableError) as refusal:
        ask(extra_body=fields)
    assert (fix in str(refusal.value), len(requests)) == (True, 1)


@pytest.mark.parametrize(
    ("message", "tries"), [("Too long.", 1), ("Bad tool_choice or reasoning_effort.", 3)]
)
def test_a_refusal_that_no_fallback_mends_is_passed_on(ask, monkeypatch, message, tries):
    with scripted(monkeypatch, (400, message)) as requests, pytest.raises(UnavailableError, match=message):
        ask()
    assert len(requests) == tries


def test_a_model_that_is_loading_is_waited_for(ask, draft, monkeypatch):
    monkeypatch.setattr(outages, "FIRST_DELAY_SECONDS", 0.001)
    with scripted(monkeypatch, *[LOADING] * 10, searches_and_answers):
        assert ask(steps=2).found
    with scripted(monkeypatch, *[LOADING] * 10, GOALS):
        assert draft()["goals"]


def test_the_wait_has_a_limit(ask, monkeypatch):
    monkeypatch.setenv("WAYLOG_ENDPOINT_WAIT", "1")
    with (
        scripted(monkeypatch, LOADING),
        pytest.raises(UnavailableError, match=r"ENDPOINT_WAIT.*Loading model"),
    ):
        ask()
