import base64
from itertools import chain

import pytest
from PIL import Image

from tests.alerts.scenes import ELSEWHERE, FIRE_EXIT, PALLET, rule, state, tick, told
from tests.map.scenery import looks, the, thing
from tests.support import labels, pose, reasons, values
from waylog import InvalidInputError, NotFoundError, RefusedError
from waylog.projections.map import lookup

pytestmark = pytest.mark.slow


def test_a_pallet_that_stays_four_minutes_raises_one_alert_which_is_cleared_once(memory, caplog):
    memory.append(FIRE_EXIT, rule(), *looks(range(0, 241, 10), PALLET))
    [raised] = values(memory, "alerts")
    assert (raised["name"], raised["state"], raised["since"], raised["time"]) == ("blocked", "raised", 0, 120)
    assert [found["id"] for found in raised["objects"]] == [the(memory, "pallet").id]
    memory.append(*looks(range(250, 300, 10)))
    assert told(memory) == [("raised", 120), ("cleared", 270)]
    assert [found["status"] for found in values(memory, "alerts")[1]["objects"]] == ["missing"]
    assert memory.verify().digest == memory.status().digest
    assert not caplog.records


def test_a_pallet_that_goes_after_a_minute_raises_none_and_its_time_is_not_carried_over(memory):
    memory.append(FIRE_EXIT, rule(), *looks(range(0, 61, 10), PALLET))
    assert state(memory) == "pending"
    memory.append(*looks([61, 62, 63]), *looks(range(200, 301, 10), PALLET))
    assert (state(memory), told(memory)) == ("pending", [])


@pytest.mark.parametrize(
    "seen", [ELSEWHERE, thing("crate", 2), PALLET | {"score": 0.3}], ids=["elsewhere", "a crate", "doubtful"]
)
def test_nothing_else_raises_it(memory, seen):
    memory.append(FIRE_EXIT, rule(), *looks([0], seen), *looks(range(1, 20), wall=0), tick(500))
    assert (state(memory), told(memory)) == ("clear", [])


def plain(time, *seen):
    """A frame without depth."""
    return pose(time), labels(time, *seen)


def test_a_person_who_only_crosses_the_place_raises_none_though_the_track_leaves_a_ghost(memory):
    memory.name_place("dock", centre=(4, 0), radius=2)
    memory.alert("loitering", find="person", place="dock", seconds=10)
    for time in range(20):
        person = {"text": "person", "position": [4, time - 4, 1], "extent": [0.5, 0.5, 1.7]}
        memory.append(*plain(time, *[person] * (time < 9)))
    assert (state(memory), told(memory)) == ("clear", [])


@pytest.mark.parametrize(("sightings", "misses"), [(5, 6), (20, 12)])
def test_a_thing_that_the_detector_keeps_missing_raises_it_only_when_seen_again(memory, sightings, misses):
    frames = [plain(time, *[PALLET] * (time < sightings)) for time in range(sightings + misses)]
    memory.append(FIRE_EXIT, rule(), rule(sightings + misses - 1, "short"), *chain(*frames), tick(200))
    assert [alert.state for alert in memory.alerts()] == ["pending", "raised"]
    memory.append(*plain(201, PALLET))
    assert told(memory)[1:] == [("raised", 201)]
    assert memory.verify().digest == memory.status().digest


def test_a_new_rule_dates_a_long_stay_without_reading_all_of_it(memory, monkeypatch):
    monkeypatch.setattr(lookup, "MAX_SIGHTINGS_READ", 3)
    memory.append(FIRE_EXIT, *looks(range(10, 20), PALLET))
    assert [alert.since for alert in memory.alert("first", find="pallet")] == [10]
    memory.append(*looks([20, 21, 22]), *looks(range(30, 40), PALLET))
    assert [alert.since for alert in memory.alert("second", find="pallet")] == [30, 37]


def test_a_tick_moves_the_clock_and_an_operators_command_does_not(memory):
    memory.append(FIRE_EXIT, rule(), *looks([0], PALLET), tick(119))
    memory.name_place("yard", centre=(50, 50), radius=1)
    assert told(memory) == []
    memory.append(tick(120), tick(500))
    assert told(memory) == [("raised", 120)]


def test_frames_that_lag_behind_the_poses_are_timed_by_their_own_stamps(memory):
    memory.append(FIRE_EXIT, rule(), *map(pose, range(0, 601, 2)))
    memory.append(*looks([0, 60], PALLET)[1::2], pose(601), *looks([61, 62, 63])[1::2])
    assert told(memory) == []
    memory.append(*looks([200, 310, 330], PALLET)[1::2])
    assert told(memory) == [("raised", 330)]


def test_an_absence_counts_from_the_scopes_first_time_and_ends_with_a_sighting(memory):
    memory.append(FIRE_EXIT, rule(absent=True))
    assert [(alert.state, alert.since) for alert in memory.alerts()] == [("pending", None)]
    memory.append(pose(1000), pose(1119), pose(1120), *looks([1130], PALLET), *looks([1140, 1141, 1142]))
    memory.append(tick(1300))
    assert told(memory) == [("raised", 1120), ("cleared", 1130), ("raised", 1300)]
    statuses = [[found["status"] for found in record["objects"]] for record in values(memory, "alerts")]
    assert statuses == [[], ["present"], ["missing"]]


def test_a_new_rule_counts_the_time_since_the_thing_last_came(memory):
    memory.append(FIRE_EXIT, *looks([0], PALLET), *looks([10, 11, 12]), *looks([100, 150, 200], PALLET))
    memory.alert("long", find="pallets", place="Fire Exit", seconds=120)
    alerts = memory.alert("short", find="pallet", seconds=60)
    assert [(alert.state, alert.since) for alert in alerts] == [("pending", 100), ("raised", 100)]


def test_it_is_cleared_only_when_the_last_thing_has_gone_and_a_merge_is_no_going(memory):
    three = [thing("pallet", 2, y) for y in (-1, 0, 1)]
    memory.append(FIRE_EXIT, rule(0), *looks([0], *three))
    first, second, third = (found.id for found in memory.alerts()[0].objects)
    memory.retract(first)
    memory.merge(second, third)
    assert told(memory) == [("raised", 0)]
    memory.relabel(third, "crate")
    memory.undo()
    assert [state for state, _ in told(memory)] == ["raised", "cleared", "raised"]


def test_it_follows_synonyms_and_its_place_and_sees_what_is_ignored(memory):
    memory.append(FIRE_EXIT, rule(0), *looks([0], thing("wooden skid", 2)))
    memory.ignore("skid")
    memory.synonyms("pallet", "skid")
    assert state(memory) == "raised"
    memory.name_place("fire exit", centre=(9, 9), radius=1)
    assert state(memory) == "clear"
    memory.append(pose(1, 9, 9), labels(1, "pallet"))
    assert [state for state, _ in told(memory)] == ["raised", "cleared", "raised"]


def test_a_rule_whose_place_is_forgotten_is_clear_until_the_place_is_named_again(memory):
    memory.append(FIRE_EXIT, rule(0, absent=True), pose(1))
    memory.name_place("fire exit")
    memory.append(pose(2))
    assert state(memory) == "clear"
    memory.name_place("fire exit", centre=(2, 0), radius=1)
    assert told(memory) == [("raised", 1), ("cleared", 1), ("raised", 2)]


def test_setting_a_rule_again_changes_nothing_and_replacing_or_forgetting_it_clears_it(memory):
    memory.append(FIRE_EXIT, rule(0), *looks([0], PALLET))
    memory.alert("blocked", find="pallet", place="fire exit")
    memory.alert("Blocked", find="Pallet", place="Fire Exit")
    assert told(memory) == [("raised", 0)]
    memory.alert("blocked", find="pallet", place="fire exit", seconds=5)
    memory.append(tick(5))
    assert memory.alert("Blocked", forget=True) == []
    assert told(memory) == [("raised", 0), ("cleared", 0), ("raised", 5), ("cleared", 5)]
    assert len({record["id"] for record in values(memory, "alerts")}) == 4


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"find": "pallet", "place": "attic"}, NotFoundError, "there is no place 'attic'"),
        ({"forget": True}, NotFoundError, "there is no alert 'blocked'"),
        ({"find": "the"}, RefusedError, "names no thing"),
        ({}, InvalidInputError, "either `find`"),
        ({"find": "pallet", "seconds": -1}, InvalidInputError, "for"),
    ],
)
def test_a_bad_rule_is_refused_with_the_cause(memory, options, error, cause):
    with pytest.raises(error, match=cause):
        memory.alert("blocked", **options)
    assert memory.alerts() == []


def test_an_audit_leads_to_the_sightings_the_empty_views_and_the_rule(memory):
    memory.append(FIRE_EXIT, rule(), *looks([5, 20, 50], PALLET), tick(200), *looks([210, 211, 212]))

    def inputs(offset):
        chain = memory.audit(offset, topic="alerts").chain[1:]
        return {(link.value["type"], link.value["time"]) for link in chain if link.topic != "ledger"}

    assert inputs(0) >= {("labels", 5), ("labels", 50), ("tick", 200), ("alert", 0)}
    assert inputs(1) >= {("labels", time) for time in (50, 210, 211, 212)}


def test_a_recording_raises_the_same_alerts_but_none_is_live_and_the_past_can_be_asked(local, memory):
    memory.append(FIRE_EXIT, rule(), *looks(range(0, 241, 60), PALLET))
    memory.export(path := local.home.with_name("export.jsonl"))
    copy = local.memory(scope="copy")
    copy.ingest(path)
    assert (told(copy), reasons(copy), copy.status().digest) == (told(memory), [], memory.status().digest)
    copy.alert("second", find="pallet")
    assert [record["live"] for record in values(memory, "alerts")] == [True]
    assert [record["live"] for record in values(copy, "alerts")] == [False, False]
    assert [state(memory.at(time)) for time in (60, 120)] == ["pending", "raised"]


@pytest.mark.parametrize(
    "shape",
    [{"centre": [9, 0], "radius": 4.05}, {"polygon": [[4.95, -1], [9, -1], [9, 1], [4.95, 1]]}],
    ids=["circle", "polygon"],
)
def test_a_thing_that_creeps_over_the_edge_is_noticed_at_once(memory, shape):
    memory.name_place("fire exit", **shape)
    steps = [(pose(step / 4), labels(step / 4, thing("pallet", step / 4))) for step in range(1, 24)]
    memory.append(rule(0), *(event for step in steps for event in step))
    moves = (change for change in values(memory, "mutations") if change["type"] == "object")
    crossing = next(change for change in moves if change["after"]["position"][0] >= 4.95)
    assert [record["offset"] for record in values(memory, "alerts")] == [crossing["offset"]]


def test_an_audit_saves_the_frame_in_which_the_thing_was_seen(local, memory, tmp_path):
    Image.new("RGB", (64, 48), "red").save(seen := tmp_path / "seen.png")
    image = f"data:,{base64.b64encode(seen.read_bytes()).decode()}"
    frame = {
        "type": "frame",
        "time": 0,
        "image": image,
        "detections": [{"text": "pallet", "box": [8, 8, 40, 40]}],
    }
    memory.append(FIRE_EXIT, rule(), pose(0, 2), frame)
    memory.append(tick(120))
    local.run("audit", 0, "--topic", "alerts", "--save", saved := tmp_path / "saved.png")
    with Image.open(saved) as picture:
        assert picture.size == (64, 48)
