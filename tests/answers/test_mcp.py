"""`waylog mcp`, with the official client."""

import os
import sys

import anyio
import pytest

from tests.answers.conftest import FLAT
from tests.answers.test_agent_plans import HOUSE, IN_KITCHEN, cups
from tests.support import caption, relation, task

CALLS = {
    "objects_by_label": ({"text": "couch"}, "sofa"),
    "objects_by_position": ({"x": 69, "y": 3}, "ladder"),
    "objects_by_time": ({"time": 290}, "ladder"),
    "captions_by_text": ({"text": "kitchen"}, "A kitchen"),
    "captions_by_position": ({"x": -1, "y": 0}, "A lounge"),
    "captions_by_time": ({"time": 290}, "A garage"),
    "task_state": ({}, "tidy"),
    "robot_pose": ({}, "robot"),
    "run_plan": ({"output": "count", "select": {"text": "ladder"}}, "I count 2"),
}


def in_session(local, work, *options):
    from mcp import Client, StdioServerParameters

    async def run():
        arguments = ["-m", "waylog", "mcp", "--home", str(local.home), *options]
        async with Client(
            StdioServerParameters(command=sys.executable, args=arguments, env={**os.environ})
        ) as client:
            return await work(client)

    return anyio.run(run)


@pytest.mark.slow
def test_the_client_lists_the_tools_and_calls_each(local):
    memory = local.memory()
    memory.append(*FLAT, task("at block shelf"), relation(1, "on cup tray", source="operator"))
    before = memory.status()

    async def work(client):
        tools = (await client.list_tools()).tools
        assert [(tool.name, tool.annotations.read_only_hint) for tool in tools] == [
            (name, True) for name in CALLS
        ]
        for name, (arguments, text) in CALLS.items():
            result = await client.call_tool(name, arguments)
            assert result.structured_content["records"][0]["text"].startswith(text)
        assert "on(cup, tray)" in (await client.call_tool("task_state")).content[0].text

        for name, arguments in [("navigate", {"object": "a"}), ("objects_by_label", {"label": "cup"})]:
            assert (await client.call_tool(name, arguments)).is_error
        assert memory.status() == before

        memory.append(caption(400, "A garden."))
        assert "A garden." in (await client.call_tool("captions_by_text", {"text": "garden"})).content[0].text

    in_session(local, work)


@pytest.mark.slow
def test_the_client_runs_a_plan_and_is_told_how_to_mend_a_bad_one(local):
    local.memory().append(*HOUSE)
    plans = [
        {"output": "verdict", "select": cups(IN_KITCHEN), "at_least": 2},
        {"output": "count", "select": cups({**IN_KITCHEN, "test": "inside"})},
        {"output": "count", "select": cups({"test": "in", "other": {"text": "attic", "source": "places"}})},
    ]

    async def work(client):
        return [await client.call_tool("run_plan", plan) for plan in plans]

    good, bad, unknown = in_session(local, work)
    answer, *objects = good.structured_content["records"]
    assert (answer["answer"]["verdict"], answer["answer"]["exact"], answer["time"]) == ("yes", True, 102)
    assert sorted(record["position"][0] for record in objects) == [1, 3]
    assert (good.is_error, bad.is_error, unknown.is_error) == (False, True, True)
    assert "next to" in bad.content[0].text
    assert "attic" in unknown.content[0].text


@pytest.mark.slow
def test_navigation_starts_a_live_task_once_it_is_allowed(local):
    memory = local.memory()
    memory.append(*FLAT)
    arguments = {"object": memory.find("sofa").objects[0].id}
    result = in_session(local, lambda client: client.call_tool("navigate", arguments), "--allow-navigation")
    assert not result.is_error
    assert [task.live for task in memory.tasks().tasks] == [True]
