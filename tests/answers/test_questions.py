import pytest
from hypothesis import given
from hypothesis import strategies as st

from waylog import WaylogError
from waylog.recall.answers.question import understand


@pytest.mark.parametrize(
    ("text", "kind", "order", "form", "subject"),
    [
        ("Where's the nearest trash can?", "where", "nearest", "thing", "trash can"),
        ("where is the can opener", "where", "best", "thing", "can opener"),
        ("Where is the first aid kit\uff1f", "where", "best", "thing", "first aid kit"),
        ("Could you take me to the first floor, please?", "where", "best", "thing", "first floor"),
        ("Where did I leave my keys?", "where", "last", "thing", "keys"),
        ("Where was the cup last seen?", "where", "last", "thing", "cup"),
        ("FIRE HYDRANT", "where", "best", "thing", "fire hydrant"),
        ("Where I can wash my hands?", "where", "best", "purpose", "wash my hands"),
        ("Is there somewhere to sit?", "whether", "best", "purpose", "somewhere to sit"),
        ("When was the last time you saw a dog?", "when", "last", "thing", "dog"),
        ("What time did you first open the gate?", "when", "first", "deed", "open the gate"),
        ("How many minutes ago did you pass the gate?", "ago", "last", "thing", "gate"),
        ("How many red chairs are there?", "count", "best", "thing", "red chairs"),
        ("How often have you seen the cat?", "visits", "best", "thing", "cat"),
        ("What colour was the van?", "what", "best", "thing", "van"),
    ],
)
def test_a_question_is_taken_apart(text, kind, order, form, subject):
    question = understand(text)
    assert (question.kind, question.order, question.form, question.subject) == (kind, order, form, subject)


def test_a_recent_span_is_not_the_last_sighting():
    question = understand("Did you see a cup in the last ten minutes?")
    assert (question.within, question.order, question.subject) == (600, "best", "cup")
    assert understand("What did you see 1.5 hours ago?").ago == 5400


@pytest.mark.parametrize("text", ["???", "Where is it?"])
def test_a_question_about_nothing_is_refused(text):
    with pytest.raises(WaylogError, match="names nothing"):
        understand(text)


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
