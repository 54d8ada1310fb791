"""The agent, through the openai SDK, against a scripted server and against llama.cpp."""

import json
import time
from contextlib import suppress

import pytest

from tests.answers.conftest import ORDER
from tests.openai_server import says, scripted
from tests.support import frame
from tools import broker, llama
from waylog import WaylogError
from waylog.models.chat import Chat, open_chat
from waylog.models.completions import ChatSettings
from waylog.models.endpoint import open_endpoint
from waylog.queries.agent.conversation import AgentConversation, AgentGaveNoAnswer
from waylog.queries.agent.records import MAX_RESULT_BYTES, ToolRecord
from waylog.queries.agent.toolbox import Toolbox

pytestmark = pytest.mark.slow  # The SDK takes two seconds to import.

GRAPH = ["objects_by_label", "objects_by_position", "objects_by_time"]
VECTOR = ["captions_by_text", "captions_by_position", "captions_by_time"]
OTHERS = ["task_state", "robot_pose", "run_plan", "give_answer"]


def calls(name, arguments=None, times=1, **fields):
    function = {"name": name, "arguments": json.dumps(fields) if arguments is None else arguments}
    return says(tool_calls=[{"id": f"c{n}", "type": "function", "function": function} for n in range(times)])


def results(request):
    return [json.loads(message["content"]) for message in request["messages"] if message["role"] == "tool"]


def offered(request):
    return [tool["function"]["name"] for tool in request["tools"]]


def cites_the_last_result(request):
    ids = [record["id"] for record in results(request)[-1]["records"]]
    return calls("give_answer", found=bool(ids), text="There.", records=ids)


SOFA = calls("objects_by_label", text="sofa")


@pytest.fixture
def ask(flat, monkeypatch):
    def asked(*replies, **options):
        with scripted(monkeypatch, *replies) as requests:
            asked.requests = requests
            return flat.ask("Where is the sofa?", agent=True, **options)

    return asked


def test_an_answer_takes_its_place_and_evidence_from_the_records_that_it_cites(ask, flat):
    answer = ask(SOFA, cites_the_last_result, model="small")
    assert (answer.text, answer.position, answer.time, answer.fallback) == ("There.", (1, 0, 0), 102, False)
    seen = [flat.audit(ref.offset, topic=ref.topic).chain[-1].value["labels"][0] for ref in answer.evidence]
    assert ([label["text"] for label in seen], ask.requests[0]["model"]) == (["couch", "sofa"], "small")


@pytest.mark.parametrize(("memory", "tools"), [("graph", GRAPH), ("vector", VECTOR)])
def test_the_memory_selects_the_tools(ask, memory, tools):
    assert ask(calls(tools[2], time=200), cites_the_last_result, memory=memory).time == 200
    assert [offered(request) for request in ask.requests] == [tools + OTHERS] * 2


def test_the_graph_goes_first_and_a_caption_stays_a_tools_result(ask):
    garage = calls("captions_by_text", text="garage")
    answer = ask(garage, SOFA, garage, cites_the_last_result)
    first, _, third, last = ask.requests
    assert (offered(first), offered(third)) == (GRAPH + OTHERS, GRAPH + VECTOR + OTHERS)
    assert ("error" in results(last)[0], answer.fallback, answer.time) == (True, True, 300)
    assert [each["role"] for each in last["messages"] if ORDER in each["content"]] == ["tool"]


@pytest.mark.parametrize(
    "search",
    [
        calls("objects_by_label", text="cup"),
        calls("objects_by_position", x=0, y=0),
        calls("objects_by_time", time=0),
        calls("captions_by_position", x=0, y=0),
        calls("robot_pose"),
    ],
)
def test_no_tool_returns_a_record_from_outside_the_bounds(ask, search):
    ask(SOFA, search, cites_the_last_result, since=101, until=250)
    records = [record for result in results(ask.requests[-1]) for record in result["records"]]
    assert len(records) > 1
    assert all(101 <= each.get("first_seen", each["time"]) <= each["time"] <= 250 for each in records)


@pytest.mark.parametrize(
    ("mistake", "told"),
    [
        (calls("objects_by_label", '{"text": "so'), "not valid"),
        (calls("objects_by_label", "[1]"), "Expected `object`"),
        (calls("objects_by_label", text="sofa", limit=10**6), "limit"),
        (calls("objects_by_position", x="nan", y=0), "$.x"),
        (calls("delete_everything"), "no tool 'delete_everything'"),
        (calls("navigate", object="sofa"), "no tool 'navigate'"),
        (says(tool_calls=[{}]), "no tool ''"),
        (calls("give_answer", found=True, text="Here.", records=["made-up"]), "No tool has returned"),
        (calls("give_answer", found=False, text="Not seen.", records=[]), "Search the memory"),
        (says("It is in the lounge."), "Call a tool"),
        (says(None), "Call a tool"),
        ({"choices": []}, "Call a tool"),
    ],
)
def test_a_model_is_told_of_its_mistake_and_may_go_on(ask, mistake, told):
    assert ask(mistake, SOFA, cites_the_last_result).found
    messages = ask.requests[1]["messages"]
    assert told in messages[-1]["content"]
    assert all(
        isinstance(json.loads(c["function"]["arguments"]), dict) for c in messages[2].get("tool_calls", [])
    )


def test_a_find_without_a_record_is_no_answer(ask):
    with pytest.raises(WaylogError, match="must cite"):
        ask(SOFA, calls("give_answer", found=True, text="Here.", records=[]), steps=2)


def test_an_endless_loop_ends(ask):
    with pytest.raises(WaylogError, match="no answer in 3 steps"):
        ask(calls("robot_pose", times=50), steps=3)
    last = ask.requests[-1]
    assert (len(ask.requests), offered(last), len(results(last))) == (3, ["give_answer"], 8)


@pytest.mark.parametrize("status", [429, 500])
def test_a_busy_endpoint_is_tried_again_but_not_for_ever(ask, status):
    assert ask(status, SOFA, cites_the_last_result).found
    with pytest.raises(WaylogError, match=f"answered {status}"):
        ask(status)


@pytest.mark.parametrize("body", [b"", b"<html>", b'{"choices": 3}'])
def test_a_reply_that_is_no_completion_is_named(ask, body):
    with pytest.raises(WaylogError, match="cannot be read"):
        ask(body)


def test_an_error_under_status_200_is_passed_on_at_once(ask):
    with pytest.raises(WaylogError, match="out of credit"):
        ask({"error": {"message": "out of credit"}})
    assert len(ask.requests) == 1


def test_null_is_left_out_and_a_list_of_arguments_is_a_mistake_to_mend(ask):
    null = calls("objects_by_label", text="sofa", limit=None)
    assert ask(calls("objects_by_label", ["sofa"]), null, cites_the_last_result).time == 102
    assert "not valid" in results(ask.requests[1])[0]["error"]


def test_a_cited_object_that_is_gone_is_marked(memory, monkeypatch):
    memory.append(*frame(1, 0, 0, "sofa"))
    memory.mark_missing(memory.objects()[0].id)
    with scripted(monkeypatch, SOFA, cites_the_last_result):
        assert memory.ask("Where is the sofa?", agent=True).candidates[0].missing


@pytest.mark.parametrize("url", ["127.0.0.1:8080/v1", "http://127.0.0.1:port/v1", "http://127.0.0.1:99999"])
def test_an_address_that_is_no_url_is_refused_before_any_request(monkeypatch, url):
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    with pytest.raises(WaylogError, match="whole URL"):
        open_endpoint()


def test_a_silent_endpoint_times_out(ask):
    with pytest.raises(WaylogError, match="did not answer in time"):
        ask(lambda request: time.sleep(0.5) or SOFA, timeout=0.05)


def test_without_an_endpoint_or_a_key_the_message_says_what_to_set(ask, flat):
    with pytest.raises(WaylogError, match=r"OPENAI_API_KEY.*OPENAI_BASE_URL"):
        flat.ask("Where is the sofa?", agent=True)
    with pytest.raises(WaylogError, match="Check OPENAI_API_KEY"):
        ask(401)


def test_a_large_result_is_cut_to_whole_records(monkeypatch):
    toolbox = Toolbox(
        "vector", lambda request: [ToolRecord(str(n), "caption", "x" * 16_000) for n in range(20)], None, None
    )
    with (
        scripted(monkeypatch, calls("captions_by_time", time=0), cites_the_last_result) as requests,
        open_chat(ChatSettings("any", {}, 10, 1)) as chat,
    ):
        AgentConversation(chat, toolbox, 0).answer("What is there?", None, 2)
    [result] = results(requests[-1])
    assert (result["truncated"], len(result["records"])) == (True, 7)
    assert len(requests[-1]["messages"][-1]["content"]) < MAX_RESULT_BYTES + 100


def test_the_robot_is_sent_once_and_only_to_an_object_that_was_found(monkeypatch):
    sent = []

    def navigate(object):
        sent.append(object)
        return ToolRecord("task-1", "task", "on its way")

    toolbox = Toolbox(
        "graph", lambda request: [ToolRecord(id, "object", "sofa") for id in "ab"], navigate, None
    )
    drives = [calls("navigate", object=id) for id in "zab"]
    done = calls("give_answer", found=True, text="Going.", records=["a"])
    with scripted(monkeypatch, SOFA, *drives, done), open_chat(ChatSettings("any", {}, 10, 1)) as chat:
        AgentConversation(chat, toolbox, 0).answer("Take me to the sofa.", None, 8)
    assert sent == ["a"]


@pytest.mark.models
def test_llama_cpp_calls_a_tool_and_reads_its_result(flat, monkeypatch):
    """The model is too small to answer well, so an answer is not required of it."""
    reports, report = [], Chat.add_tool_result
    monkeypatch.setattr(Chat, "add_tool_result", lambda *given: (reports.append(given[1:]), report(*given)))
    with llama.running(*broker.free_ports(1)) as url, suppress(AgentGaveNoAnswer):
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        flat.ask("Where is the sofa?", agent=True, steps=2)
    call, result = reports[0]
    assert (call.name, json.loads(call.arguments)["text"]) == ("objects_by_label", "sofa")
    assert json.loads(result)["records"][0]["id"] == flat.find("sofa").objects[0].id
