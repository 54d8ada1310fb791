"""Every record and every message, as the viewer words it."""

import ast
import re
import tarfile
from functools import cache
from pathlib import Path
from typing import get_args

import msgspec
import pytest
from playwright.sync_api import expect

import waylog
from tests.floor_plans.plans import floor_plan
from tests.homes.test_homes import ARCHIVES
from tests.server.browser.steps import follow, press, visit
from tests.support import frame, labels, pose, reasons, relation, task, values
from waylog import Memory
from waylog.schemas.edits import ConfirmObject, RelabelObject, ReportMissing, RetractObject
from waylog.schemas.ledger import Entry
from waylog.schemas.records import Mutation
from waylog.schemas.task_records import GoalStatus
from waylog.topics.catalogue import Topic

pytestmark = pytest.mark.slow

PACKAGE = Path(waylog.__file__).parent
MARKS = ConfirmObject, RelabelObject, ReportMissing, RetractObject
COMPUTED_RULES = {
    "fact.X": ["superseded", "invalidated"],
    "goal.X": get_args(GoalStatus),
    "review.X": [kind.__struct_config__.tag for kind in MARKS],
    "skill.X": ["finished", "failed"],
}
NO_RULES = "gate.confidence", "gate.gripper", "gate.operator", "pose.gap", "outgoing.tmp", "tzdata.zoneinfo"
FOR_PROGRAMMERS = re.compile(r"`|\$[.\[]|(?<![\w-])--[a-z]|\bwaylog [a-z]|WAYLOG_|\b\d{10}\b|\dT\d\d:")
FOLDERS = "api connectors models perception processors projections queries replay schemas server topics"
SHARED_PATTERNS = {
    "task resume": 2,
    "names one": 2,
    "lists?": 8,
    "--robot": 2,
    "command again": 3,
    r"\(WAYLOG": 3,
}
"""How many messages each pattern of `wording.js` is for, by a part of it, if more than one."""
COUNT_MATCHES = """async (messages) => {
    const { RULES, rewritten, worded } = await import("/viewer/wording.js");
    const changed = messages.filter((message) => worded(message) !== message);
    const after = (message, count) => rewritten(message, RULES.slice(0, count));
    const matches = (n) => changed.filter((message) => after(message, n) !== after(message, n + 1));
    return RULES.map(([pattern], n) => [pattern.source, matches(n).length]);
}"""
NOW = 1_700_035_200  # 2023-11-15 08:00:00


def called(page, module, function, arguments):
    """What a function of the viewer returns for each argument."""
    script = (
        "async ([file, name, all]) => { const f = (await import(file))[name]; return all.map((x) => f(x)) }"
    )
    return page.evaluate(script, [f"/viewer/{module}.js", function, arguments])


def names_in(page, table):
    return set(
        page.evaluate("async (name) => Object.keys((await import('/viewer/records.js'))[name])", table)
    )


def nodes(folder):
    return [node for path in folder.rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))]


def text_of(node):
    """A string of the source, with X for whatever is put in it."""
    if isinstance(node, ast.JoinedStr):
        return "".join(map(text_of, node.values))
    if isinstance(node, ast.FormattedValue):
        return "'X'" if node.conversion == ord("r") else "X"
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


@cache
def texts_in_the_source():
    """The whole strings in the server's code, less docstrings and warnings, and those that it raises."""
    source = [node for folder in FOLDERS.split() for node in nodes(PACKAGE / folder)]
    parts = {part for node in source if isinstance(node, ast.JoinedStr) for part in node.values}
    docstrings = {node.value for node in source if isinstance(node, ast.Expr)}
    calls = (node for node in docstrings if isinstance(node, ast.Call))
    logged = {part for call in calls if ast.unparse(call.func).startswith("logger.") for part in call.args}
    raised = {part for node in source if isinstance(node, ast.Raise) for part in ast.walk(node)}
    whole = set(source) - parts - docstrings - logged
    return [{text for node in some if " " in (text := text_of(node))} for some in (whole, whole & raised)]


def rules_in_the_folds():
    """Each text like `graph.create`, and each that is given to `mutation`."""
    folds = nodes(PACKAGE / "projections")
    rules = {text for node in folds if re.fullmatch(r"[a-z]+\.([a-z_]+|X)", text := text_of(node))}
    calls = [
        node for node in folds if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "mutation"
    ]
    rules |= {text_of(call.args[0]) for call in calls}
    rules -= {"", *NO_RULES}
    return {rule.replace("X", ending) for rule in rules for ending in COMPUTED_RULES.get(rule, ["X"])}


def test_every_rule_and_every_type_of_record_has_words(page, server, tmp_path):
    visit(page, server)
    holds = [Entry.__annotations__["event"], *(topic.holds for topic in Topic if topic is not Topic.LEDGER)]
    kinds = {kind for union in holds for kind in get_args(union) or [union]}
    mutations = {kind for kind in kinds if issubclass(kind, Mutation)}
    assert names_in(page, "SUBJECTS") == {kind.__struct_config__.tag for kind in mutations}
    assert names_in(page, "SENTENCES") == {kind.__struct_config__.tag for kind in kinds - mutations}
    assert names_in(page, "RULES") == rules_in_the_folds()

    with tarfile.open(ARCHIVES[-1]) as archive:  # It has every type of event.
        archive.extractall(tmp_path, filter="data")
    records = []
    with Memory(tmp_path / "home", kafka="", milvus="") as home:
        scopes = [scope.scope for scope in home.scopes()]
    for scope in scopes:
        with Memory(tmp_path / "home", scope=scope, kafka="", milvus="") as kept:
            records += [value for topic in Topic for value in values(kept, topic)]
    sentences = set(called(page, "records", "sentence", msgspec.to_builtins(records)))
    assert len(sentences) > 50
    assert [
        text for text in sentences if re.search(r"undefined|null|NaN|\[object|cannot be read", text)
    ] == []


def test_each_headline_says_what_was_done(page, server, memory):
    memory.append(*frame(1, 0, 0, "cup"), *frame(2, 0, 0, "cup"), *frame(60, 50, 0, "mug"))
    ids = {found.label: found.id for found in memory.objects()}
    memory.confirm(ids["cup"])
    memory.merge(ids["mug"], ids["cup"])
    memory.undo()
    memory.relabel(ids["mug"], "jug")
    panel = visit(page, server, "view=audit")
    headlines = [
        "jug: relabelled from mug",
        "mug: an object of its own again, as a merge was undone",
        "cup: a merge was undone",
        "cup: another object was merged into it",
        "mug: merged into another object",
        "cup: confirmed",
        "mug: first seen",
        "cup: seen again",
        "cup: first seen",
    ]
    expect(panel.get_by_role("link")).to_have_text(headlines)
    follow(panel, "cup: another object")
    expect(panel.locator(".chain")).to_contain_text("to merge mug into cup")


def test_no_message_in_the_source_keeps_a_command_or_a_flag(page, server):
    visit(page, server)
    _, raised = texts_in_the_source()
    messages = set(filter(FOR_PROGRAMMERS.search, raised))
    assert len(messages) > 100
    assert list(filter(FOR_PROGRAMMERS.search, called(page, "wording", "worded", sorted(messages)))) == []


def test_every_pattern_still_matches_the_messages_that_it_is_for(page, server, local, memory):
    """Messages that are put together as the server runs are drawn from it, and the rest from its source."""
    bad = [{"type": "pose", "time": 1}, {"type": "dance"}, pose(1, "east"), pose(1, 1e10)]
    bad += [labels(1, {"text": text}) for text in ("", "x" * 301)]
    junk = floor_plan()["grid"] | {"cells": "anVuaw=="}
    bad += [relation(1, "on cup tray", source="rumour"), floor_plan(grid=junk)]
    replies = [server.post(event) for event in bad]
    replies += [server.client.get(f"/api/{query}") for query in ("show", "near?x=east&y=0")]
    memory.ingest(local.file([pose(NOW), labels(NOW + 3600, "cup")]))
    goal = {"goal": "g1", "fact": ["on", "cup", "tray"], "once": True}
    memory.append(task(time=NOW, goals=[goal], schedule="07:00", zone="UTC"))
    given = [reply.json()["error"] for reply in replies] + reasons(memory)
    given += [shown["reason"] for shown in server.get("tasks")["tasks"]]
    visit(page, server)
    counts = page.evaluate(COUNT_MATCHES, [*given, *texts_in_the_source()[0]])

    def wanted(pattern):
        return next((count for part, count in SHARED_PATTERNS.items() if part in pattern), 1)

    assert [pattern for pattern, count in counts if count < wanted(pattern)] == []


def test_messages_are_in_an_operators_words_and_keep_what_users_wrote(page, server, local, memory):
    theirs = f"`waylog find` --home at {NOW} - at `$.label`"
    bad = [pose(NOW, "east"), {"type": "pose", "time": NOW}, labels(NOW, {"text": "cup", "score": 2})]
    memory.ingest(local.file([*frame(NOW, 0, 0, "cup"), *bad, labels(NOW + 3600, "cup"), {"type": theirs}]))
    panel = visit(page, server, "view=health")
    for reason in (
        "the x must be a number, not a text",
        "the x is missing",
        "the score of item 1 of the labels must be at most 1",
        "covers time 2023-11-15 09:00:00: its last pose is at 2023-11-15 08:00:00",
        f"unknown type '{theirs}'",
    ):
        expect(panel.get_by_role("link", name=reason)).to_be_visible()
    assert "Expected `float`, got `str` - at `$.x`" in server.client.get("/api/log?topic=rejects").text

    visit(page, server, f"view=object&id={memory.objects()[0].id}")
    panel.get_by_label("Another label").fill("x" * 301)
    press(panel, "Relabel")
    expect(page.get_by_role("alert")).to_contain_text("the label must have at most 300 characters")

    messages = {
        f"there is no object '{theirs}'; `waylog find` and `waylog objects` give the ids": (
            f"there is no object '{theirs}'"
        ),
        "object a1 has been retracted; `waylog undo e2` brings it back": (
            "object a1 has been retracted; undo that in its history to bring it back"
        ),
        "`waylog task resume` makes it act": "resuming it makes it act",
        "its next run is at 2023-11-15T08:00:00Z": "its next run is at 2023-11-15 08:00:00",
        "No answer. Check that --kafka names it.": "No answer. Ask whoever runs the server.",
        "The parameter 'label': it is required.": "'label' must be filled in.",
    }
    untouched = [
        f"the robot's label is \"it's {theirs}\"",
        f"a text that is cut short: '{theirs}",
        "There is no place 'x'. The places are: --home, `b`.",
        f"on(--home, at {NOW}) relates a thing to itself",
    ]
    assert called(page, "wording", "worded", [*messages, *untouched]) == [*messages.values(), *untouched]
