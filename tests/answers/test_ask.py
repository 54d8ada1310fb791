"""Answers with no language model."""

import pytest
from click.testing import CliRunner

from tests.support import caption, frame, labels, pose
from waylog import Memory, WaylogError
from waylog.cli import main


@pytest.mark.slow
@pytest.mark.parametrize(
    ("question", "x", "time"),
    [
        ("Where is the grey couch?", 0, 100),
        ("Where is the cup in the kitchen?", 20, 200),
        ("When did you first see a mug?", 0, 100),
        ("When did you last see a mug?", 20, 200),
        ("Where is the nearest cup?", 20, 200),
        ("Where is the cup nearest to the sofa?", 0, 100),
        ("Did you see a giraffe or a statue?", 60, 300),
        ("Which room is the washing machine in?", 20, 200),
        ("Where are you?", 70, 400),
        ("Where were you 200 seconds ago?", 20, 200),
        ("What did you see five minutes ago?", 0, 100),
    ],
)
def test_an_answer_has_a_place_and_a_time(flat, question, x, time):
    answer = flat.ask(question)
    assert (answer.found, answer.exact, answer.position[0], answer.time) == (True, True, x, time)


@pytest.mark.parametrize(
    "question",
    [
        "Where is the giraffe?",
        "Where is the giraffe in the kitchen?",
        "Which room is the giraffe in?",
        "Did you see a giraffe or a penguin?",
        "Where is the fire hydrant?",
        "Where is the coffee machine?",
        "Where is the red sofa?",
        "Did you see any people?",
        "Is there a sofa in the kitchen?",
        "When did you feed the penguin?",
        "Where is the cup nearest to the piano?",
        "Did you see a sofa in the last minute?",
    ],
)
def test_what_was_not_seen_has_no_place(flat, question):
    answer = flat.ask(question)
    assert answer.text.startswith("Not seen")
    assert (answer.found, answer.position, answer.time, answer.candidates) == (False, None, None, [])


@pytest.mark.parametrize(
    ("question", "x"),
    [("Where can I sit?", 0), ("Where is the marble sculpture?", 60), ("the antique table", 0)],
)
def test_a_likely_match_is_given_as_one(flat, question, x):
    answer = flat.ask(question)
    assert (answer.found, answer.exact, answer.position[0]) == (True, False, x)
    assert answer.text.startswith("Perhaps")


def test_a_measured_object_is_where_it_is_and_not_where_the_robot_stood(flat):
    answer = flat.ask("Where is the nearest ladder?")
    assert [each.position for each in answer.candidates] == [(68, 3, 1), (52, 3, 1)]
    assert {each.object for each in answer.candidates} == {each.id for each in flat.find("ladder").objects}


def test_nearest_and_ago_are_as_of_now(flat):
    assert flat.ask("Where is the nearest cup?", now=150).position == (2, 0, 0)
    answer = flat.ask("How long ago did you see the sofa?", now=702)
    assert (answer.time, "10 minutes ago" in answer.text) == (102, True)


@pytest.mark.parametrize(
    ("question", "count"),
    [
        ("How many cups are there?", 3),
        ("How many cups are in the kitchen?", 1),
        ("How many ladders did you see?", 2),
        ("How many giraffes did you see?", 0),
        ("How many times did you see a cup?", 2),
    ],
)
def test_things_are_counted_and_not_their_sightings(flat, question, count):
    assert flat.ask(question).count == count


@pytest.mark.parametrize(
    ("bounds", "times"),
    [
        ({"since": 101, "until": 199}, [102]),
        ({"since": 200}, [200]),
        ({"now": 100}, [100]),
        ({"until": 99}, []),
    ],
)
def test_no_candidate_is_from_outside_the_bounds(flat, bounds, times):
    assert [each.time for each in flat.ask("Where is the cup?", **bounds).candidates] == times


def test_evidence_audits_back_to_what_was_seen(flat):
    evidence = flat.ask("Where is the red fire extinguisher?").evidence
    inputs = [flat.audit(ref.offset, topic=ref.topic).chain[-1] for ref in evidence]
    assert [(each.topic, each.value["time"]) for each in inputs] == [("captions", 200), ("labels", 200)]


def test_each_memory_answers_from_its_own_records(flat):
    def found(question):
        return [flat.ask(question, memory=mode).found for mode in ("graph", "vector", "both")]

    assert (found("washing machine"), found("table")) == ([True, False, True], [False, True, True])
    assert (flat.ask("washing machine").fallback, flat.ask("table").fallback) == (False, True)


def test_two_words_find_what_a_record_writes_as_one(memory):
    memory.append(*frame(1, 0, 0, "whiteboard", "box"), *frame(99, 50, 0, "red toolbox"))
    answers = map(memory.ask, ["Where is the white board?", "Where is the tool-box?"])
    assert [(each.exact, each.time) for each in answers] == [(True, 1), (True, 99)]


@pytest.mark.parametrize("time", ["an hour ago", "on Monday", "yesterday"])
def test_a_sighting_at_some_other_time_is_no_yes(flat, time):
    assert flat.ask("Did you see a sofa five minutes ago?").text.startswith("Yes")
    assert not flat.ask(f"Did you see a sofa {time}?").text.startswith("Yes")


def test_a_named_place_holds_what_was_seen_in_it(memory):
    ladders = labels(200, *({"text": "ladder", "position": [x, 0, 0]} for x in (22, 33)))
    memory.append(*frame(1, 0, 0, "cup", "sofa"), *frame(100, 20, 0, "cup", "cup"), pose(200, 30), ladders)
    memory.name_place("Tea Corner", centre=(20, 0), radius=3)
    counts = [
        memory.ask(f"How many {each} are in the tea corner?").count for each in ("cups", "ladders", "sofas")
    ]
    assert counts == [2, 1, 0]
    assert memory.ask("When did you first visit the tea corner?").time == 100
    assert [each.position[0] for each in memory.ask("the ladder in the tea corner").candidates] == [22]
    assert memory.ask("Where is the cup nearest to the tea corner?").position[0] == 20
    assert not memory.ask("Is there a sofa in the tea corner?").found


def test_deeds_are_not_counted_as_none(flat):
    answer = flat.ask("How many times did you open the door?")
    assert (answer.found, answer.exact, answer.count) == (True, False, None)


def test_time_in_a_place_that_only_a_caption_names_is_unsure(flat):
    answer = flat.ask("How long were you in the kitchen?")
    assert (answer.found, answer.exact) == (True, False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"since": 5, "now": 4}, "later than"),
        ({"memory": "all"}, "one of both, graph, vector"),
        ({"now": "2026-03-01T09:00"}, "no zone"),
        ({"model": "gpt-4o"}, "add --agent"),
        ({"agent": True, "steps": 1}, "at least 2"),
    ],
)
def test_a_mistake_is_named(flat, options, message):
    with pytest.raises(WaylogError, match=message):
        flat.ask("Where is the cup?", **options)


def test_neighbouring_frames_outvote_a_slip_and_new_records_count_at_once(memory):
    assert not memory.ask("Where is the bench?").found
    seen = ["bench"] * 3 + ["tree"] * 30 + ["bench"] + ["tree"] * 3
    memory.append(*(event for n, label in enumerate(seen) for event in frame(2 * n, 2 * n, 0, label)))
    assert [each.position[0] for each in memory.ask("Where is the bench?").candidates] == [2, 66]


def test_nearest_is_measured_from_the_robot_that_is_asked(memory):
    for time, (robot, x) in enumerate([("ann", 0), ("bob", 50)]):
        memory.append(pose(time, x, robot=robot), caption(time, "A door.", robot=robot))
    assert [memory.ask("nearest door", robot=robot).position[0] for robot in ("ann", "bob", None)] == [
        0,
        50,
        50,
    ]
    with pytest.raises(WaylogError, match="no pose of a robot 'cat'"):
        memory.ask("nearest door", robot="cat")


def test_the_command_prints_a_label_as_text(local):
    local.memory().append(pose(1), labels(1, "\x1b[2J cup"), pose(9, 40), labels(9, "cup"))
    result = CliRunner().invoke(main, ["ask", "first", "cup", "--home", local.home], color=True)
    assert result.output.startswith("First seen from (0.0, 0.0)")
    assert ("\x1b" in result.output, "40.00, 0.00" in result.output) == (False, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "question",
    [
        "Where is the kettle?",
        "Where is the couch?",
        "When did you first see a door?",
        "When did you last see a door?",
        "Where is the nearest door?",
        "Where was the door two minutes ago?",
        "Where is the door beside the statue?",
        "Where is the giraffe?",
        "What did you see three minutes ago?",
    ],
)
def test_a_history_too_long_to_read_gives_the_answer_that_reading_it_would(corridor, monkeypatch, question):
    whole = corridor.ask(question)
    shorten(monkeypatch)
    answer = corridor.ask(question)
    assert (answer.found, answer.exact, answer.time) == (whole.found, whole.exact, whole.time)


def test_a_count_from_part_of_a_history_says_so(corridor, monkeypatch):
    shorten(monkeypatch)
    assert "only some of the matches" in corridor.ask("How many doors are there?").text
    kettles = corridor.ask("How many kettles are there?")
    assert (kettles.count, "only some" in kettles.text) == (1, False)


def test_a_long_history_has_the_sighting_nearest_to_a_time_in_an_objects_life(memory, monkeypatch):
    memory.append(*(each for n in range(200) for each in frame(10 * n, 0, 0, "wall" if n % 10 else "cup")))
    shorten(monkeypatch)
    assert memory.ask("Did you see the cup 1020 seconds ago?").time == 1000


def shorten(monkeypatch):
    for name, value in {"FULL_SCAN_LIMIT": 10, "BACKGROUND_SCENES": 3, "MATCHES_PER_ORDER": 2}.items():
        monkeypatch.setattr(f"waylog.queries.questions.shortlist.{name}", value)


@pytest.fixture(scope="module")
def corridor(tmp_path_factory):
    events = []
    for step in range(60):
        thing = {7: "kettle", 23: "sofa"}.get(step, "door" if step % 2 else "window")
        words = f"A {thing} beside a {'statue' if step == 31 else 'wall'}."
        events += [*frame(10 * step, 6 * step, 0, thing), caption(10 * step, words)]
    with Memory(tmp_path_factory.mktemp("corridor"), kafka="", milvus="") as memory:
        memory.append(*events, pose(600, 100, 0))
        yield memory
