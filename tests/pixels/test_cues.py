import pytest

from tests.openai_server import says, scripted
from tests.support import ENTITIES, relation, values
from waylog import WaylogError


def recalling(memory, **recall):
    memory.start_task({"task": "repeat", "entities": ENTITIES, "recall": recall})


def goals(memory):
    return [" ".join(goal.fact) for goal in memory.tasks().tasks[0].goals if not goal.cancelled]


def told(*facts):
    return [relation(time, fact, source="operator") for time, fact in enumerate(facts)]


def test_cues_become_goals_in_their_order_and_a_later_one_corrects_an_earlier(memory):
    recalling(memory, cue=["inside", "*", "*"])
    memory.append(*told("inside block bowl", "on box tray", "inside cup box", "inside block box"))
    assert goals(memory) == ["inside cup box", "inside block box"]


def test_what_a_camera_sees_from_the_start_is_no_cue(memory):
    recalling(memory, cue=["inside", "*", "*"])
    memory.append(relation(0, "inside block bowl"), relation(1, "inside block bowl"))
    with pytest.raises(WaylogError, match="has seen no cue"):
        memory.resume_task("repeat")


def test_a_cue_can_stand_for_another_thing_and_ends_with_the_demonstration(memory):
    recalling(memory, cue=["on", "*", "tray"], goal=["inside", "*", "bowl"], means=[["box", "block"]])
    memory.append(*told("on box tray"))
    assert memory.resume_task("repeat").tasks[0].active.instruction == "Put the block in the bowl."
    memory.append(relation(9, "on cup tray", source="operator"))
    assert goals(memory) == ["inside block bowl"]


def answer(*facts):
    listed = ", ".join(
        '{{"predicate": "{}", "thing": "{}", "target": "{}"}}'.format(*f.split()) for f in facts
    )
    return says(f'{{"goals": [{listed}], "problem": null}}')


@pytest.mark.slow
@pytest.mark.parametrize(("typed", "instructions"), [("y\n", ["Put the block in the bowl."]), ("n\n", [])])
def test_words_become_goals_that_are_shown_before_they_run(local, monkeypatch, typed, instructions):
    entities = [word for name in ("block", "bowl", "shelf") for word in ("--entity", name)]
    with scripted(monkeypatch, answer("inside block bowl", "on bowl shelf")) as requests:
        words = "Put the block in the bowl, then the bowl on the shelf"
        _, shown = local.start("task", "draft", words, *entities, "--start").communicate(typed, timeout=120)
    assert shown.index("inside(block, bowl)") < shown.index("on(bowl, shelf)") < shown.index("Start it?")
    assert requests[0]["response_format"]["json_schema"]["strict"]
    assert [each["text"] for each in values(local.memory(), "instructions")] == instructions


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (answer("inside block piano"), "unknown entity 'piano'"),
        (answer("juggled block bowl"), "unknown predicate"),
        (answer("inside block bowl", "inside bowl block"), "cycle"),
        (says('{"goals": [], "problem": "There is no piano."}'), "There is no piano"),
        (says("Gladly!"), "was asked for goals"),
    ],
)
def test_goals_that_a_model_makes_up_are_refused(memory, monkeypatch, reply, cause):
    with scripted(monkeypatch, reply), pytest.raises(WaylogError, match=cause):
        memory.draft_task("Tidy up", name="tidy", entities=["block", "bowl"])
