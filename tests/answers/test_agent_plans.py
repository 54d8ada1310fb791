"""The plan as a tool: its schema, a model's mistakes in it, and the answers that rest on it."""

import json
import re

import pytest

from tests.answers.test_agent import calls, offered, results
from tests.openai_server import scripted
from tests.support import caption, frame, pose
from waylog import InvalidInputError, Memory
from waylog.queries.agent.plans import MAX_DEPTH, MAX_SELECTIONS
from waylog.queries.agent.requests import RunPlan


def seen(start, x, **positions):
    things = [{"text": text, "position": [at, 1, 0.5]} for text, some in positions.items() for at in some]
    return [event for time in range(start, start + 3) for event in frame(time, x, 0, *things)]


HOUSE = [
    {"type": "place", "time": 0, "name": "kitchen", "centre": [2, 0, 0], "radius": 4},
    {"type": "place", "time": 0, "name": "garage", "centre": [30, 0, 0], "radius": 4},
    *seen(100, 2, cup=[1, 3]),
    *seen(200, 30, cup=[29], ladder=[32]),
    caption(202, "A garage with a statue."),
    pose(260, 32, -3),
]
IN_KITCHEN = {"test": "in", "other": {"text": "kitchen", "source": "places"}}


def cups(*conditions):
    return {"text": "cup", "where": list(conditions)}


def nested(depth):
    return cups({"test": "near", "other": nested(depth - 1)}) if depth > 1 else cups()


def plan(output, select, **fields):
    return calls("run_plan", output=output, select=select, **fields)


def answers(text="So.", found=True, **fields):
    """A model that cites the first record of each result that it has had."""

    def reply(request):
        ids = [result["records"][0]["id"] for result in results(request) if result.get("records")]
        return calls("give_answer", found=found, text=text, records=ids, **fields)

    return reply


COUNT = plan("count", cups(IN_KITCHEN))
LADDER_IN_KITCHEN = plan("verdict", {"text": "ladder", "definite": True, "where": [IN_KITCHEN]})
LADDER = calls("objects_by_label", text="ladder")


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    with Memory(tmp_path_factory.mktemp("house"), scope="house", kafka="", milvus="") as memory:
        memory.append(*HOUSE)
        yield memory


@pytest.fixture
def ask(house, monkeypatch):
    def asked(*replies, **options):
        with scripted(monkeypatch, *replies) as requests:
            answer = house.ask("A question.", agent=True, **options)
        asked.requests = requests
        asked.errors = [result["error"] for result in results(requests[-1]) if "error" in result]
        return answer

    return asked


def schemas(schema, level=1):
    """Yields a schema and those inside it, each with its level of nesting."""
    yield schema, level
    for inner in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
        yield from schemas(inner, level + 1)


def test_the_schema_is_small_and_has_only_the_plainest_keywords():
    nodes, levels = zip(*schemas(RunPlan.schema()), strict=True)
    plain = {"type", "properties", "items", "enum", "required", "additionalProperties"}
    assert {keyword for node in nodes for keyword in node} <= plain | {"description", "default"}
    assert all(isinstance(node["type"], str) for node in nodes)
    assert all(set(node.get("required", [])) <= set(node.get("properties", [])) for node in nodes)
    assert max(levels) <= 11
    assert len(json.dumps(RunPlan.schema())) < 8000
    assert len(RunPlan.description()) <= 1024


def test_the_schema_offers_as_much_nesting_as_is_accepted():
    selection, depth = RunPlan.schema()["properties"]["select"], 1
    while selection := selection["properties"]["where"]["items"]["properties"].get("other"):
        depth += 1
    assert depth == MAX_DEPTH
    assert RunPlan.parse({"output": "count", "select": nested(depth)}).plan.output == "count"


def test_the_examples_in_the_description_are_plans():
    starts = [match.start() for match in re.finditer(r'\{"output"', RunPlan.description())]
    examples = [json.JSONDecoder().raw_decode(RunPlan.description(), start)[0] for start in starts]
    assert [RunPlan.parse(example).plan.output for example in examples] == ["count", "objects", "time"]


def test_nulls_and_quoted_numbers_are_forgiven_at_any_depth():
    near = {"test": "near", "other": {"text": "ladder", "pick": None}, "metres": "2", "negated": None}
    [condition] = RunPlan.parse({"output": "count", "select": cups(near), "since": None}).plan.select.where
    assert (condition.metres, condition.negated, condition.other.text) == (2, False, "ladder")


@pytest.mark.parametrize(
    ("fields", "told"),
    [
        ({"output": "sum"}, r"'sum' - at `\$.output`. Use one of: count, .*verdict"),
        ({"plan": {}}, "unknown field `plan`. Use one of: output, select, "),
        ({"select": None}, "missing required field `select`"),
        ({"select": "cup"}, r"Expected `object`, got `str` - at `\$.select`$"),
        ({"select": {"label": "cup"}}, "unknown field `label`.* Use one of: text, source, where"),
        (
            {"select": cups({**IN_KITCHEN, "test": "inside"})},
            r"where\[0\].test`. Use one of: .*next to.*moved",
        ),
        ({"select": cups(IN_KITCHEN, {"test": "on"})}, r"'on' needs `other` - at `\$.select.where\[1\]`$"),
        ({"select": cups({**IN_KITCHEN, "test": "moved"})}, "'moved' takes no `other`"),
        ({"select": {"origin": cups({**IN_KITCHEN, "metres": 2})}}, "Only the test 'near'.*origin.where"),
        ({"select": nested(MAX_DEPTH + 1)}, f"only {MAX_DEPTH} deep"),
        (
            {"select": cups(*[{"test": "near", "other": nested(2)}] * 6)},
            f"at most {MAX_SELECTIONS} selections",
        ),
        ({"select": cups(*[IN_KITCHEN] * 9)}, "length <= 8"),
        ({"select": {"text": "cup " * 10_000}}, "length <= "),
        ({"output": "time", "select": IN_KITCHEN["other"]}, "Select the source 'robot'"),
        ({"since": 2, "until": 1}, "later than `until`"),
        ({"since": "yesterday"}, r"Expected `float.*\$.since"),
        ({"at_most": 0}, "`at_least` is 1"),
    ],
)
def test_a_bad_plan_is_told_what_is_wrong_and_where(fields, told):
    with pytest.raises(InvalidInputError, match=told):
        RunPlan.parse({"output": "count", "select": cups(), **fields})


def test_endless_nesting_is_a_mistake_like_any_other():
    with pytest.raises(InvalidInputError, match="not valid"):
        RunPlan.parse('{"output": "count", "select": ' + '{"origin": ' * 5000 + "{}" + "}" * 5001)


@pytest.mark.slow
class TestWithAnEndpoint:
    @pytest.mark.parametrize(
        ("call", "question", "field", "value"),
        [
            (COUNT, "How many cups are in the kitchen?", "count", 2),
            (LADDER_IN_KITCHEN, "Is the ladder in the kitchen?", "verdict", "no"),
            (plan("position", {"text": "ladder"}), "Where is the ladder?", "position", (32, 1, 0.5)),
            (plan("distance", {"text": "ladder"}), "How far is the ladder?", "distance", 4),
            (
                plan("duration", {"source": "robot", "where": [IN_KITCHEN]}),
                "How long were you in the kitchen?",
                "duration",
                2,
            ),
        ],
    )
    def test_the_values_are_those_that_the_parser_gets(self, ask, house, call, question, field, value):
        answer, parsed = ask(call, answers("About seven, at (9, 9).")), house.ask(question)
        assert getattr(answer, field) == value
        fields = [
            "found",
            "position",
            "time",
            "count",
            "verdict",
            "objects",
            "places",
            "duration",
            "distance",
            "age",
            "evidence",
        ]
        assert [getattr(answer, name) for name in fields] == [getattr(parsed, name) for name in fields]
        assert answer.text == f"About seven, at (9, 9).\nFrom the memory: {parsed.text}"
        assert (answer.exact, answer.plan) == (False, None)

    def test_explain_gives_the_models_plan(self, ask):
        assert ask(COUNT, answers(), explain=True).plan.select.where[0].other.text == "kitchen"

    @pytest.mark.parametrize(
        ("mistake", "told"),
        [
            (plan("count", cups({"test": "in"})), "needs `other`"),
            (plan("count", cups({"test": "in", "other": {"text": "attic", "source": "places"}})), "attic"),
        ],
    )
    def test_a_bad_plan_can_be_mended(self, ask, mistake, told):
        assert ask(mistake, COUNT, answers()).count == 2
        assert [told in error for error in ask.errors] == [True]

    def test_the_advice_on_an_unknown_name_lists_the_places(self, ask):
        def follows_the_advice(request):
            return calls("run_plan", re.search(r"\{.*\}", results(request)[-1]["error"])[0])

        attic = plan("position", {"text": "attic", "source": "places"})
        assert sorted(ask(attic, follows_the_advice, answers()).places) == ["garage", "kitchen"]
        assert not ask(attic, answers("Not seen.", found=False)).found

    @pytest.mark.parametrize(
        ("call", "wrong", "told"),
        [
            (COUNT, answers("Five.", count=5), "The plan counts 2"),
            (LADDER_IN_KITCHEN, answers("Yes, it is."), "verdict is no"),
            (LADDER_IN_KITCHEN, answers("**Yes** \u2014 it is."), "verdict is no"),
            (LADDER, answers("One.", count=1), "Do not count records yourself"),
        ],
    )
    def test_a_model_that_works_it_out_itself_is_sent_back(self, ask, call, wrong, told):
        assert ask(call, wrong, answers("Mended.")).text.startswith("Mended.")
        assert [told in error for error in ask.errors] == [True]

    def test_on_the_last_step_what_the_model_made_up_is_left_out(self, ask):
        counted = ask(COUNT, answers("Five.", count=5), steps=2)
        assert (counted.count, counted.text[:9]) == (2, "I count 2")
        judged = ask(LADDER_IN_KITCHEN, answers("Yes."), steps=2)
        assert (judged.verdict, judged.text[:3]) == ("no", "No.")
        assert ask(LADDER, answers("One.", count=1), steps=2).count is None

    @pytest.mark.parametrize(("text", "verdict"), [("Yes, there.", "unknown"), ("No one moved it.", None)])
    def test_without_a_plan_there_is_no_yes_or_no(self, ask, text, verdict):
        answer = ask(LADDER, answers(text))
        assert (answer.verdict, answer.text, answer.age) == (verdict, text, 58)

    def test_a_plan_that_the_model_passes_over_does_not_give_the_position(self, ask):
        no_ladder = plan("position", {"text": "ladder", "where": [IN_KITCHEN]})
        answer = ask(no_ladder, calls("captions_by_text", text="statue"), answers())
        assert (answer.found, answer.position, answer.fallback) == (True, (30, 0, 0), True)
        declined = ask(plan("position", cups()), answers("Not that cup.", found=False))
        assert (declined.found, declined.position) == (False, None)
        ask(no_ladder, answers(), answers(found=False))
        assert ["must cite" in error for error in ask.errors] == [True]

    def test_a_plan_cannot_reach_beyond_the_bounds(self, ask):
        every_cup = plan("count", cups(), tense="seen", since=0, until=1000)
        bounds = [{}, {"now": 150}, {"since": 150}]
        assert [ask(every_cup, answers(), **some).count for some in bounds] == [3, 2, 1]

    def test_a_plan_is_offered_at_once_and_opens_the_captions(self, ask):
        ask(COUNT, answers())
        first, second = map(offered, ask.requests)
        assert ("run_plan" in first, "captions_by_text" in first) == (True, False)
        assert "captions_by_text" in second

    def test_the_model_is_told_the_day_in_the_users_zone(self, ask):
        ask(COUNT, answers(), zone="Asia/Tokyo")
        prompt = ask.requests[0]["messages"][0]["content"]
        assert "260, which is Thursday 1970-01-01 09:04:20+09:00 in the time zone Asia/Tokyo" in prompt
        assert prompt.endswith("Today began at -32400.")


@pytest.mark.slow
def test_a_long_list_is_cut_but_its_count_is_whole(memory, monkeypatch):
    for row in range(6):
        memory.append(*seen(10 * row, 100 * row, cup=range(100 * row, 100 * row + 100, 4)))
    located = cups({"test": "near", "other": {"source": "robot"}, "metres": 1000})
    with scripted(monkeypatch, plan("count", located), answers()) as requests:
        assert memory.ask("How many cups are there?", agent=True).count == 150
    [result] = results(requests[-1])
    assert (result["truncated"], result["records"][0]["answer"]["count"]) == (True, 150)
    assert len(result["records"]) == 20


@pytest.mark.slow
def test_the_robot_can_be_sent_to_an_object_that_a_plan_found(memory, monkeypatch):
    def drives(request):
        return calls("navigate", object=results(request)[-1]["records"][1]["id"])

    memory.append(*HOUSE)
    with scripted(monkeypatch, plan("position", {"text": "ladder"}), drives, answers()):
        assert memory.ask("Go to the ladder.", agent=True, allow_navigation=True).position == (32, 1, 0.5)
    assert [task.live for task in memory.tasks().tasks] == [True]
