"""From a question's words to its plan."""

from datetime import datetime, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from waylog.queries.questions.lexicon import keywords
from waylog.queries.questions.periods import read_period
from waylog.queries.questions.plan import Condition, Plan, Selection


def plan(memory, question):
    return memory.ask(question, explain=True, zone="UTC").plan


def test_filters_compose_and_each_stays_with_its_thing(depot):
    hall = Condition("in", Selection("hall", "places", definite=True), negated=True)
    table = Selection("table", where=(Condition("next to", Selection("blue chair")),), definite=True)
    assert plan(depot, "How many red cups on the table beside a blue chair are not in the hall?") == Plan(
        "count", Selection("red cups", where=(Condition("on", table), hall))
    )


@pytest.mark.parametrize(
    ("plain", "others"),
    [
        (
            "Where is the cup?",
            "Hey robot, where's my cup?|Hi! Can you help me find the cup?|I'm looking for the cup"
            "|I can't find my cup|Fetch the cup, thanks|wheres the cup|WHERE IS THE CUP\uff1f|wher is the cup"
            "|How do I get to the cup?|What's the location of the cup?|the cup, where is it?",
        ),
        ("Where can I sit?", "I'd like to sit|I need to sit"),
        ("Did you see a cup?", "Didn't you see a cup?|Seen a cup yet?|Did you happen to see a cup?"),
        ("Did you see a person?", "Did you see anyone?"),
        ("How many cups are there?", "How many cups do we have?|What is the number of cups?|count cups"),
        ("What is in the store?", "contents of the store|list everything in the store"),
        ("What is the cup on?", "The cup is on top of what?"),
        ("Where are you?", "Where am I?|your position?"),
    ],
)
def test_it_is_the_same_question_however_it_is_put(depot, plain, others):
    assert plan(depot, plain)
    assert [other for other in others.split("|") if plan(depot, other) != plan(depot, plain)] == []


@pytest.mark.parametrize(
    "name", ["can opener", "first aid kit", "robot arm", "u-bolt", "still life", "hi-fi"]
)
def test_a_name_keeps_a_word_that_could_be_grammar(depot, name):
    assert plan(depot, f"Where is the {name}?").select.text == name


@pytest.mark.parametrize(
    ("question", "trouble"),
    [
        ("Who owns the cup?", "owns"),
        ("Is the kettle hot?", "hot"),
        ("Where is Maria's cup?", "maria's"),
        ("Is Bob in the hall?", "bob"),
        ("Is the crate locked?", "locked"),
        ("What fell?", "fell"),
        ("Did you move the ladder?", "you move"),
        ("Did you stop at the table?", "stop at"),
        ("Which room has the most chairs?", "most"),
        ("How long is the table?", "how long"),
        ("How many cups are in the attic?", "attic"),
        ("How many tools are there?", "tools"),
        ("Wo ist die Tasse?", "wo ist die tasse"),
        ("Where was the cup on 31 February?", "31 february"),
        ("What is " + "on the table " * 5, "at most 4 things"),
        ("cup " * 200, "60 words"),
        ("Where is it?", "it"),
    ],
)
def test_what_it_cannot_place_is_named(depot, question, trouble):
    answer = depot.ask(question)
    assert (answer.understood, answer.found, answer.exact) == (False, False, False)
    assert trouble in answer.text.lower()
    assert answer.verdict == ("unknown" if question.startswith(("Is", "Did")) else None)


def test_a_typo_is_forgiven_and_told(depot):
    answer = depot.ask("Where is the fire extingusher?")
    assert (answer.exact, answer.text.endswith('(I read "extingusher" as "extinguisher".)')) == (True, True)
    assert not depot.ask("Where is the laddr?").exact  # A short word may be another thing's name.


def stamp(text):
    return text and datetime.fromisoformat(f"2026-{text}").replace(tzinfo=timezone.utc).timestamp()


@pytest.mark.parametrize(
    ("phrases", "since", "until"),
    [
        ("yesterday", "03-03", "03-04"),
        ("on monday", "03-02", "03-03"),
        ("last wednesday", "02-25", "02-26"),
        ("on 28 february", "02-28", "03-01"),
        ("this morning", "03-04", "03-04T12"),
        ("last night", "03-03T18", "03-04T06"),
        ("at 10:30", "03-04T10:30", "03-04T10:30"),
        ("at 3 pm", "03-03T15", "03-03T15"),
        ("yesterday|at 9:15", "03-03T09:15", "03-03T09:15"),
        ("between 9 and 11|on monday", "03-02T09", "03-02T11"),
        ("last night|at 1:30", "03-04T01:30", "03-04T01:30"),
        ("last night|at 11", "03-03T23", "03-03T23"),
        ("at midnight|last night", "03-04", "03-04"),
        ("between 2 and 4 pm|yesterday", "03-03T14", "03-03T16"),
        ("from 9 to 5|yesterday", "03-03T09", "03-03T17"),
        ("between 22:00 and 02:00|on monday", "03-02T22", "03-03T02"),
        ("between 6 and 20:00|on monday", "03-02T06", "03-02T20"),
        ("half a day ago", "03-04T02", "03-04T02"),
        ("since 10:00", "03-04T10", None),
        ("before monday", None, "03-02"),
        ("since monday|at 10:30", "03-02T10:30", None),
        ("on monday|before midnight", "03-02", "03-03"),
        ("last night|before midnight", "03-03T18", "03-04"),
        ("yesterday|after 3 pm", "03-03T15", "03-04"),
        ("by 2026-03-03|14:30:00 utc", None, "03-03T14:30:01"),
        ("after 2026-03-03|14:30:00 utc", "03-03T14:30:01", None),
        ("before yesterday|3 pm", None, "03-03T15"),
        ("since last week|until 10:30", "02-23", "03-04T10:30"),
        ("at 12:00|noon", "03-04T12", "03-04T12"),
        ("half an hour ago", "03-04T13:30", "03-04T13:30"),
        ("twenty-five mins ago", "03-04T13:35", "03-04T13:35"),
        ("in the last 1.5 hours", "03-04T12:30", None),
    ],
)
def test_a_period_is_read_on_a_wednesday_at_two(phrases, since, until):
    period = read_period(phrases.split("|"), stamp("03-04T14"), timezone.utc, compares=False)
    assert period == pytest.approx((stamp(since), stamp(until)), abs=1e-3)


@pytest.mark.parametrize(
    "time",
    [
        "2026-03-02T09:05:00Z",
        "2026-03-02T09:05:00.4Z",
        "2026-03-01T23:05-10:00",
        "2026-03-02T10:05:00.4",
        "2026-03-02 09:05Z",
        "2026-03-02 11:05:00+02:00",
        "2026-03-02T11:05:00 +02:00",
    ],
)
def test_a_time_is_taken_as_answers_print_it(depot, time):
    def period(word):
        asked = depot.ask(f"Did you see a cup {word} {time}?", explain=True, zone="+01:00").plan
        return asked.since, asked.until

    assert period("since") == (stamp("03-02T09:05"), None)
    assert period("before") == (None, stamp("03-02T09:05"))


@pytest.mark.parametrize("time", ["2026-02-30T09:05Z", "2026-03-02T25:05Z", "0001-01-01T00:00+01:00"])
def test_a_time_that_never_was_is_not_understood(depot, time):
    assert not depot.ask(f"What did you see at {time}?").understood


@pytest.mark.parametrize(
    "time",
    [
        "at 10:30+01:00",
        "since 10:30 -05:00",
        "since 2026-03-02T09:05+1:00",
        "on Monday 9:00 - 11:00",
        "since last week at 10:30",
        "two weeks ago between 9 and 11",
        "after 11:00 before 9:00 on Monday",
    ],
)
def test_a_time_is_not_read_in_part_or_backwards(depot, time):
    assert not depot.ask(f"Did you see a cup {time}?", zone="UTC").understood


@pytest.mark.parametrize(
    ("time", "period"),
    [
        ("after 9:15 on 1 March 2026", "from 2026-03-01T09:15:00Z up to 2026-03-01T23:59:59Z"),
        ("before 1 March 2026 at 3", "up to 2026-03-01T03:00:00Z"),
    ],
)
def test_an_answer_says_how_it_read_a_start_or_an_end(depot, time, period):
    assert depot.ask(f"Did you see a cup {time}?", zone="UTC").text.endswith(f"the time as {period}.)")


PIECES = (
    "where|how many|how long|how far|which room|what|when|is|did|you|I|can|the|a|nearest|to the|last|no|not"
    "|red|cup|table|hall|rooms|on|in|and|or|see|go|all|before|0 minutes ago|at 25:61|yesterday"
    "|999999999 weeks ago|?|-|猫"
)
WORDS = st.sampled_from(PIECES.split("|")) | st.sampled_from(sorted(keywords())) | st.text(max_size=5)


@pytest.mark.slow
@given(st.lists(WORDS, max_size=8))
def test_any_string_of_words_gets_an_answer_or_a_reason(depot, pieces):
    answer = depot.ask(" ".join(["cup" if not pieces else "", *pieces, "?"]))
    assert answer.found == bool(answer.candidates)
    assert answer.understood or not (answer.found or answer.exact)
