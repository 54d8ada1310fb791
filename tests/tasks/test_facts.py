import pytest

from tests.support import relation, task
from tests.tasks.bench import Bench
from waylog.projections.views import ScopeView
from waylog.queries.tasks import explain_fact

IN_BOWL = "inside block bowl"


@pytest.fixture
def bench():
    return Bench(IN_BOWL)


@pytest.mark.parametrize(
    ("second", "accepted"),
    [
        (relation(0.35, IN_BOWL), True),
        (relation(10.1, IN_BOWL, confidence=0.8), True),
        (relation(-1, IN_BOWL), True),
        (relation(0.34, IN_BOWL), False),
        (relation(10.2, IN_BOWL), False),
        (relation(1, IN_BOWL, observation="first"), False),
        (relation(1, IN_BOWL, confidence=0.79), False),
        (relation(1, IN_BOWL, False), False),
    ],
)
def test_vision_needs_two_distinct_confident_observations_suitably_apart(bench, second, accepted):
    bench.send(relation(0.1, IN_BOWL, observation="first"), second)
    assert (bench.active, bool(bench.candidates)) == ({IN_BOWL} if accepted else set(), not accepted)


@pytest.mark.parametrize(
    "contrary", [relation(2, IN_BOWL, False), relation(2, "on block tray"), relation(2, "at block floor")]
)
def test_a_contrary_observation_between_two_keeps_them_apart(bench, contrary):
    bench.send(relation(1, IN_BOWL), contrary, relation(3, IN_BOWL))
    assert bench.active == set()
    assert "contrary" in bench.candidates[-1]
    assert bench.send(relation(4, IN_BOWL)).active == {IN_BOWL}


def test_the_gripper_and_an_operator_need_one_observation_and_have_their_own_floors(bench):
    bench.send(relation(1, "held cup", source="gripper", confidence=0.4))
    bench.send(relation(1, IN_BOWL, source="operator", confidence=0.1))
    assert (bench.active, bench.reasons) == (
        {IN_BOWL},
        ["held(cup): confidence 0.4 is under gate.gripper (0.5)"],
    )


def test_a_missing_detection_retracts_nothing(bench):
    assert bench.see(IN_BOWL).see("on cup tray", at=9999).goals == ["satisfied"]


@pytest.mark.slow
def test_a_place_follows_to_any_depth_with_the_lowest_confidence():
    names = [f"box{depth}" for depth in range(1500)]
    bench = Bench().send(task("at box0 shelf", entities=[*names, "shelf", "floor"]))
    for inner, outer in zip(reversed(names[:-1]), reversed(names[1:]), strict=True):
        bench.send(
            relation(
                1, f"inside {inner} {outer}", source="operator", confidence=0.6 if inner == "box7" else 1
            )
        )
    bench.see(f"at {names[-1]} shelf")
    supports = explain_fact(ScopeView(bench.fold.projection), ("at", "box0", "shelf")).supports
    assert (bench.goals, supports[0].confidence, supports[-1].depth) == (["satisfied"], 0.6, 1499)
    assert bench.see(f"held {names[-1]}").goals == ["withdrawn"]


STORIES = {
    "losing a support invalidates its descendants and nothing else": (
        ["at tray shelf", "on bowl tray", IN_BOWL, "on cup tray", "not on bowl tray"],
        {"at bowl shelf": "invalidated", "at block shelf": "invalidated", "on bowl tray": "superseded"},
    ),
    "a new hold supersedes the old": ([IN_BOWL, "covered_by block cup"], {IN_BOWL: "superseded"}),
    "a new place supersedes the old": (["at cup table", "at cup shelf"], {"at cup table": "superseded"}),
    "an observed support outlives the derived one": (
        ["at bowl shelf", IN_BOWL, "at block shelf", f"not {IN_BOWL}"],
        {IN_BOWL: "superseded"},
    ),
    "an observed place stays if it follows from the new holder": (
        ["at block shelf", "at bowl shelf", IN_BOWL],
        {},
    ),
    "a new hold invalidates the places of the contents": (
        ["at bowl shelf", IN_BOWL, "at block shelf", "held bowl"],
        {"at bowl shelf": "invalidated", "at block shelf": "invalidated"},
    ),
    "so does a denied place": (
        ["at bowl shelf", IN_BOWL, "at block shelf", "not at bowl shelf"],
        {"at bowl shelf": "superseded", "at block shelf": "invalidated"},
    ),
    "denying another place changes nothing": (["at bowl shelf", IN_BOWL, "not at bowl floor"], {}),
    "a newer derived place supersedes an observed one": (
        ["at bowl shelf", IN_BOWL, "at block shelf", "at bowl table"],
        {"at bowl shelf": "superseded", "at block shelf": "superseded"},
    ),
    "a false place supersedes the hold from which it follows": (
        ["at bowl shelf", IN_BOWL, "not at block shelf"],
        {IN_BOWL: "superseded", "at block shelf": "invalidated"},
    ),
    "a newer derivation supersedes a false place": (
        [IN_BOWL, "not at block shelf", "at bowl shelf"],
        {"not at block shelf": "superseded"},
    ),
    "a cycle loses its oldest link": (
        ["on bowl tray", IN_BOWL, "inside tray box", "on box block"],
        {"on bowl tray": "superseded"},
    ),
    "letting go with any gripper ends a hold": (
        ["held cup left", "not held cup"],
        {"held cup left": "superseded"},
    ),
}


@pytest.mark.parametrize("story", STORIES)
def test_what_evidence_ends(bench, story):
    phrases, ended = STORIES[story]
    assert {
        fact: status for fact, status in bench.then(*phrases).facts.items() if status != "active"
    } == ended


@pytest.mark.parametrize("order", [1, -1])
def test_a_frame_that_shows_both_keeps_the_hold_and_the_place(bench, order):
    bench.then("at bowl table", IN_BOWL).see(*[IN_BOWL, "at block shelf"][::order])
    assert bench.active == {"at bowl table", IN_BOWL, "at block shelf"}


def test_an_entity_that_becomes_a_place_is_the_place_of_what_it_holds(bench):
    assert "at cup tray" in bench.then("on cup tray", "at box tray").active


@pytest.mark.parametrize("late", ["on block tray", "at block floor", f"not {IN_BOWL}", "inside bowl block"])
def test_late_evidence_is_kept_and_overrides_nothing(bench, late):
    bench.see(IN_BOWL, at=100).see(late, at=50)
    assert bench.active == {IN_BOWL}
    assert late in bench.facts


def test_late_evidence_that_was_itself_overtaken_still_ends_what_is_older(bench):
    bench.see(IN_BOWL, at=1).see("not held block", at=10).see("held block", at=9)
    assert (bench.active, bench.goals) == ({"not held block"}, ["withdrawn"])


def test_a_vaguer_word_of_a_grip_confirms_it():
    bench = Bench("held cup left").then("held cup left", "held cup")
    assert (bench.goals, bench.instructions[0].text) == (
        ["satisfied"],
        "Pick up the cup. Use the left gripper.",
    )


def test_a_late_sighting_from_before_its_container_moved_does_not_take_a_thing_out(bench):
    bench.see("at bowl table", at=1).see(IN_BOWL, at=2).see("held bowl", at=9).see("at block table", at=5)
    assert bench.active == {IN_BOWL, "held bowl"}


def test_a_user_adds_a_predicate_that_carries_a_place_and_rewords_another():
    bench = Bench()
    bench.send(
        {
            "type": "predicate",
            "time": 0,
            "name": "hung",
            "kind": "hold",
            "instruction": "Hang {thing} on {target}",
        }
    )
    bench.send(
        {"type": "predicate", "time": 0, "name": "open", "kind": "state", "instruction": "Open {thing}"}
    )
    bench.send({"type": "predicate", "time": 0, "name": "at", "instruction": "Bring {thing} to {target}"})
    bench.send(task("hung cup box", "at cup shelf", "open box"))
    bench.then("hung cup box", "finished", "at box shelf", "finished", "open box")
    assert [each.text for each in bench.instructions] == ["Hang cup on box", "Bring box to shelf", "Open box"]
    assert bench.goals == ["satisfied"] * 3
