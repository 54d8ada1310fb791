"""Alerts among robots whose clocks disagree."""

import pytest

from tests.alerts.scenes import FIRE_EXIT, PALLET, rule, state, tick, told
from tests.map.scenery import looks
from tests.support import pose, relation

HOUR = 3600


def other(time):
    return pose(time, 50, 50, robot="other")


@pytest.mark.slow
@pytest.mark.parametrize(
    "ahead",
    [
        [other(60)],
        [other(HOUR), other(HOUR + 1)],
        [other(1), other(HOUR)],
        [relation(HOUR, "open door", source="operator")],
        [tick(HOUR) | {"id": "executor:1"}],
    ],
    ids=["a minute", "an hour", "it jumps", "a person", "an executor"],
)
def test_another_clock_that_is_ahead_neither_hastens_an_alert_nor_delays_it(memory, ahead):
    memory.append(FIRE_EXIT, rule(), *looks([0], PALLET), *ahead, pose(2))
    memory.alert("later", find="pallet", seconds=120)
    memory.append(pose(119))
    assert told(memory) == []
    memory.append(pose(120))
    assert told(memory) == [("raised", 120)] * 2


def test_a_robot_whose_clock_is_behind_times_what_it_sees_by_its_own_frames(memory):
    memory.append(
        FIRE_EXIT, rule(), other(HOUR), *looks([0, 10], PALLET), *looks([HOUR + 1], x=50, robot="other")
    )
    memory.alert("later", find="pallet", seconds=120)
    assert told(memory) == []
    memory.append(*looks([120], PALLET))
    assert told(memory) == [("raised", 120)] * 2


def test_a_robot_whose_clock_is_ahead_still_lets_time_pass_and_so_it_does_once_it_is_set_right(memory):
    memory.append(FIRE_EXIT, rule(), rule(200, "long"), *looks([0], PALLET), other(HOUR), other(HOUR + 120))
    memory.append(other(200))
    assert told(memory) == [("raised", HOUR + 120), ("raised", 200)]


@pytest.mark.slow
@pytest.mark.parametrize("start", [100, HOUR])
def test_a_robot_that_breaks_its_silence_does_not_hasten_what_a_newcomer_has_seen(memory, start):
    memory.append(FIRE_EXIT, rule(), other(0), *looks([start], PALLET), other(start + 30), other(start + 119))
    assert told(memory) == []
    memory.append(other(start + 120))
    assert told(memory) == [("raised", start + 120)]


def test_a_long_silence_counts_for_a_lone_robot_and_for_two_that_agree_on_it(local):
    lone, pair = local.memory(scope="lone"), local.memory(scope="pair")
    lone.append(FIRE_EXIT, rule(HOUR), *looks([0], PALLET), pose(2 * HOUR))
    pair.append(FIRE_EXIT, rule(HOUR), *looks([0], PALLET), other(0), pose(2 * HOUR))
    assert (state(lone), state(pair)) == ("raised", "pending")
    pair.append(other(2 * HOUR))
    assert told(pair) == told(lone) == [("raised", 2 * HOUR)]
