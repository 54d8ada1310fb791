"""What the executor makes of each kind of plan, asked in words."""

import pytest

from tests.answers.conftest import DAY, MONDAY
from tests.support import caption, labels, pose
from waylog import WaylogError


def ask(memory, question, **options):
    return memory.ask(question, **{"zone": "UTC"} | options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("question", "verdict"),
    [
        ("Is the cup on the table?", "yes"),
        ("Is the crate under the table?", "yes"),
        ("Is the chair in the cup?", "no"),
        ("Is the cup under the table?", "no"),
        ("Is the crate in the table?", "unknown"),
        ("Is there a red chair in the store?", "no"),
        ("Is there a chair in the cellar?", "unknown"),
        ("Is the cup in the cellar?", "no"),
        ("Is the crate blue?", "unknown"),
        ("Are all the chairs blue?", "no"),
        ("Are there at least three chairs?", "yes"),
        ("Are there more than three chairs?", "no"),
        ("Is the kettle still in the hall?", "no"),
        ("Was the ladder in the hall yesterday?", "yes"),
        ("Has the ladder moved?", "yes"),
        ("Has the table moved?", "no"),
        ("Has the piano moved?", "unknown"),
        ("Did the kettle go missing yesterday?", "unknown"),
        ("Did you see the mop yesterday?", "no"),
        ("Did you see the mop last week?", "unknown"),
        ("Did you see the table before the fire extinguisher?", "yes"),
        ("Were you in the store on Monday?", "yes"),
        ("Did you visit every room?", "no"),
        ("Is the hall next to the store?", "unknown"),
        ("Is there a mop here?", "yes"),
        ("Is there a table nearby?", "no"),
        ("Do you see a table right now?", "no"),
        ("Did you leave the store today?", "no"),
        ("Did you see a fire?", "unknown"),
        ("Did you see the table four minutes ago?", "yes"),
        ("Did you see the mop since this morning?", "yes"),
    ],
)
def test_yes_no_and_unknown_are_three_answers(depot, question, verdict):
    answer = ask(depot, question)
    assert (answer.understood, answer.verdict) == (True, verdict)
    assert verdict == "unknown" or answer.age is not None or answer.places


@pytest.mark.parametrize(
    ("question", "field", "expected"),
    [
        ("Where is the ladder?", "position", (20, -3, 0.5)),
        ("Where was the ladder on Monday?", "position", (0, -3, 0.5)),
        ("Where is the chair that is not in the hall?", "position", (21, 2, 0.45)),
        ("Where is the chair that isn't blue?", "position", (-3, 0, 0.45)),
        ("Where is the farthest chair?", "position", (-3, 0, 0.45)),
        ("Where is the chair nearest to the cup?", "position", (2, 1.2, 0.45)),
        ("Where is the cellar?", "position", (40, 0, 0)),
        ("Where were you at 9:01 yesterday?", "position", (0, 0, 0)),
        ("Which rooms have chairs?", "places", ["hall", "store"]),
        ("Which rooms have you never visited?", "places", ["cellar"]),
        ("Where have you been?", "places", ["hall", "store"]),
        ("How many chairs are in this room?", "count", 1),
        ("How many blue chairs are there?", "count", 2),
        ("How many rooms did you visit today?", "count", 2),
        ("How many times were you in the store?", "count", 2),
        ("How many chairs are in the cellar?", "count", None),
        ("When did you first see the mop?", "time", MONDAY + DAY + 200),
        ("When did you leave the hall on Monday?", "time", MONDAY + 120),
        ("How long were you in the hall?", "duration", 240),
        ("How long ago did you last see the kettle?", "duration", DAY + 200),
        ("How far is the red chair from the table?", "distance", 5),
        ("How far did you drive today?", "distance", 20),
        ("Where is the cup?", "age", 200),
    ],
)
def test_the_executor_computes_each_field(depot, question, field, expected):
    assert getattr(ask(depot, question), field) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("question", "names"),
    [
        ("What is on the table?", "red cup"),
        ("What is the cup on?", "table"),
        ("What is in the store except chairs?", "fire extinguisher, ladder, mop"),
        ("What is missing?", "kettle"),
        ("What has moved since Monday?", "ladder"),
        ("What is new?", "mop"),
        ("What is no longer in the hall?", "kettle, ladder"),
        ("List the cups", "red cup"),
        ("Show all red things", "red chair, red cup"),
    ],
)
def test_what_and_which_list_objects(depot, question, names):
    answer = ask(depot, question)
    assert (", ".join(sorted(state.label for state in answer.objects)), answer.exact) == (names, True)


def test_a_missing_thing_is_not_surely_where_it_was(depot):
    answer = ask(depot, "Where is the kettle?")
    assert (answer.exact, answer.candidates[0].missing, "gone missing" in answer.text) == (False, True, True)


def test_days_and_clock_times_are_in_the_zone(depot, monkeypatch):
    question = "Which room were you in at 18:04 on Monday?"
    assert (
        ask(depot, question, zone="Asia/Tokyo").places
        == ask(depot, question, zone="+09:00").places
        == ["store"]
    )
    assert not ask(depot, question).exact
    assert ask(depot, "Which room were you in at 9:04 UTC on Monday?", zone="Asia/Tokyo").places == ["store"]
    monkeypatch.setenv("WAYLOG_ZONE", "Asia/Tokyo")
    assert depot.ask(question).exact
    with pytest.raises(WaylogError, match="no time zone 'Mars'"):
        ask(depot, question, zone="Mars")


@pytest.mark.parametrize("hide", ["retract", "ignore"])
def test_a_hidden_object_does_not_answer_and_nor_does_its_caption(memory, hide):
    memory.append(pose(1), labels(1, {"text": "kettle", "position": [1, 0, 1]}), caption(1, "A kettle."))
    [kettle] = ask(memory, "How many kettles are there?").objects
    getattr(memory, hide)(kettle.id if hide == "retract" else "kettle")
    assert not ask(memory, "Where is the kettle?").found


def test_many_of_a_kind_give_the_answers_that_reading_them_all_would(depot, monkeypatch):
    questions = (
        "nearest chair",
        "How many chairs are there?",
        "What is on a table?",
        "When did you last see a chair?",
    )
    whole = [ask(depot, question) for question in questions]
    for module in ("sources", "executor"):
        monkeypatch.setattr(f"waylog.queries.questions.{module}.FEW", 2)
    answers = [ask(depot, question) for question in questions]
    assert all(answer.exact for answer in whole)
    assert [(each.time, each.count) for each in answers] == [(each.time, each.count) for each in whole]


def located(text, x, y=0, z=0.5, extent=(0.4, 0.4, 0.4)):
    return {"text": text, "position": [x, y, z], "extent": list(extent)}


def test_a_no_never_rests_on_what_is_out_of_bounds(depot):
    assert ask(depot, "Is the table in the hall?", since=MONDAY + DAY + 150).verdict == "unknown"


@pytest.mark.slow
@pytest.mark.parametrize("count", [3, 60])
def test_many_of_a_kind_keep_their_doubts_their_order_and_their_extents(memory, count):
    for n in range(count):
        shelf = located("shelf", 0, 30 * n, 0.5, (14, 0.6, 1))
        memory.append(pose(10 * n, 0, 30 * n + 2), labels(10 * n, shelf, located("chair", 0, 30 * n + 3)))
    memory.append(
        pose(900, 6, 2),
        labels(900, located("kettle", 6.5, 0, 1.1, (0.2, 0.2, 0.2)), located("red chair", 9, 9)),
    )
    red = ask(memory, "How many red chairs are there?")
    assert (red.count, red.exact, f"perhaps {count} more" in red.text) == (1, False, True)
    assert ask(memory, "When did you see a shelf?").time == 10 * (count - 1)
    assert ask(memory, "Is the kettle on a shelf?").verdict == "yes"


def test_a_place_inside_another_does_not_split_a_visit(memory):
    memory.name_place("warehouse", centre=(0, 0), radius=50)
    memory.name_place("dock", centre=(10, 0), radius=2)
    memory.append(*(pose(10 * x, x) for x in range(20)))
    assert ask(memory, "How many times were you in the warehouse?").count == 1
    assert sorted(ask(memory, "Which rooms did you visit?").places) == ["dock", "warehouse"]


def test_a_visit_by_any_robot_of_a_fleet_is_declined(memory):
    memory.name_place("lab", centre=(0, 0), radius=2)
    memory.append(pose(1, 0, robot="ann"), pose(2, 9, robot="bob"), caption(2, "A door.", robot="bob"))
    answers = [ask(memory, question) for question in ("Has the lab been visited?", "Where is ann?")]
    assert [(answer.understood, "--robot" in answer.text) for answer in answers] == [(False, True)] * 2
    assert ask(memory, "Have you visited the lab?", robot="ann").verdict == "yes"


def test_captions_alone_say_what_was_seen(flat):
    assert "A garage" in flat.ask("What do you see?", memory="vector").text
