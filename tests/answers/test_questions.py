import pytest
from hypothesis import given
from hypothesis import strategies as st

from waylog import WaylogError
from waylog.queries.questions.parser import parse_question


@pytest.mark.parametrize(
    ("text", "kind", "order", "form", "subject"),
    [
        ("Where's the nearest trash can?", "where", "nearest", "noun", "trash can"),
        ("where is the can opener", "where", "best", "noun", "can opener"),
        ("Where is the first aid kit\uff1f", "where", "best", "noun", "first aid kit"),
        ("Could you take me to the first floor, please?", "where", "best", "noun", "first floor"),
        ("Where did I leave my keys?", "where", "last", "noun", "keys"),
        ("Where was the cup last seen?", "where", "last", "noun", "cup"),
        ("FIRE HYDRANT", "where", "best", "noun", "fire hydrant"),
        ("Where I can wash my hands?", "where", "best", "purpose", "wash my hands"),
        ("Is there somewhere to sit?", "whether", "best", "purpose", "somewhere to sit"),
        ("When was the last time you saw a dog?", "when", "last", "noun", "dog"),
        ("What time did you first open the gate?", "when", "first", "action", "open the gate"),
        ("How many minutes ago did you pass the gate?", "ago", "last", "noun", "gate"),
        ("How many red chairs are there?", "count", "best", "noun", "red chairs"),
        ("How often have you seen the cat?", "visits", "best", "noun", "cat"),
        ("What colour was the van?", "what", "best", "noun", "van"),
    ],
)
def test_a_question_is_taken_apart(text, kind, order, form, subject):
    question = parse_question(text)
    assert (question.kind, question.order, question.form, question.subject) == (kind, order, form, subject)


@pytest.mark.parametrize(
    ("plain", "others"),
    [
        (
            "Where is the cup?",
            "Hey robot, where's my cup?|Hi! Can you help me find the cup?|I'm looking for a cup|I need a cup"
            "|I can't find my cup|Fetch the cup, thanks|wheres the cup|where did u see the cup"
            "|How do I get to the cup?|What's the location of the cup?|Any idea where you saw the cup?",
        ),
        ("Where is the nearest cup?", "How far is the cup?|How far away is the closest cup?"),
        ("Where can I sit?", "I'd like to sit|I need to sit"),
        ("Did you see a cup?", "Didn't you see a cup?|Do you know if there is a cup?|Seen a cup yet?"),
        ("Did you see a person?", "Did you see anyone?"),
        ("How many cups are there?", "How many cups do we have?|What is the number of cups?"),
        ("What did you see last?", "What was the last thing you saw?"),
        ("Where are you?", "Where am I?"),
    ],
)
def test_it_is_the_same_question_however_it_is_put(plain, others):
    assert [other for other in others.split("|") if parse_question(other) != parse_question(plain)] == []


@pytest.mark.parametrize("name", ["robot arm", "u-bolt", "still life", "hi-fi", "all terrain vehicle"])
def test_a_name_keeps_a_word_that_could_be_chatter(name):
    assert parse_question(name).subject == parse_question(f"Where is the {name}?").subject == name


@pytest.mark.parametrize(
    ("said", "seconds"),
    [
        ("half an hour", 1800),
        ("twenty-five secs", 25),
        ("a couple of mins", 120),
        ("an hour", 3600),
        ("5min", 300),
    ],
)
def test_a_span_is_read_as_people_say_it(said, seconds):
    question = parse_question(f"What did you see {said} ago?")
    assert (question.ago, question.subject) == (seconds, "")


def test_a_recent_span_is_not_the_last_sighting():
    question = parse_question("Did you see a cup in the last ten minutes?")
    assert (question.within, question.order, question.subject) == (600, "best", "cup")
    assert parse_question("What did you see 1.5 hours ago?").ago == 5400


@pytest.mark.parametrize("text", ["???", "Where is it?"])
def test_a_question_about_nothing_is_refused(text):
    with pytest.raises(WaylogError, match="names nothing"):
        parse_question(text)


PIECES = (
    "where|how many|you|I|can|the|nearest|to the|last|no|red|cup|sofa|0 minutes ago|in the past day|?|-|猫"
)


@pytest.mark.slow
@given(st.lists(st.sampled_from(PIECES.split("|")), min_size=1, max_size=7))
def test_any_string_of_words_gets_an_answer_or_a_reason(flat, pieces):
    try:
        answer = flat.ask(" ".join(pieces))
    except WaylogError as error:
        assert "names nothing" in str(error)  # noqa: PT017
    else:
        assert answer.found == bool(answer.candidates) == bool(answer.evidence)
