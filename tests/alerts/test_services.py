"""Alerts while the processors run as services: in silence, after an upgrade, and through crashes."""

import signal

import pytest
from confluent_kafka.admin import AdminClient

from tests.alerts.scenes import FIRE_EXIT, PALLET, rule, state, told
from tests.map.scenery import looks
from tests.support import eventually, frame, running, values

pytestmark = pytest.mark.slow


def test_when_the_robots_fall_silent_a_tick_raises_a_live_alert_and_no_recorded_one(place):
    memory, recorded = place.memory(scope="live"), place.memory(scope="recorded")
    recorded.ingest(place.file([FIRE_EXIT, rule(0.1), *frame(0, 2, 0, "pallet")]))
    memory.append(FIRE_EXIT, rule(2), *looks([0], PALLET))
    with running(place.memory()):
        assert eventually(lambda: told(memory)) == [("raised", 2)]
    assert values(memory, "alerts")[0]["live"]
    assert (state(recorded), values(recorded, "reports")) == ("pending", [])
    assert memory.verify().digest == memory.status().digest


@pytest.mark.kafka
def test_a_cluster_that_lacks_the_topic_gets_it_with_as_many_partitions(new_place, kafka, monkeypatch):
    fleet, admin = new_place("kafka"), AdminClient({"bootstrap.servers": kafka})
    with fleet.memory() as memory:
        memory.append(FIRE_EXIT, *looks([0, 240], PALLET))
    admin.delete_topics([topic := f"{fleet.prefix}.alerts"])[topic].result()
    eventually(lambda: topic not in admin.list_topics().topics)
    monkeypatch.delenv("WAYLOG_PARTITIONS")
    (memory := fleet.memory()).append(rule())
    assert (told(memory), len(admin.list_topics().topics[topic].partitions)) == ([("raised", 240)], 2)


def test_an_alert_is_raised_once_though_the_projector_is_killed_on_both_sides_of_its_commit(place):
    memory = place.memory()
    memory.append(FIRE_EXIT, rule(), *looks(range(0, 61, 10), PALLET))
    memory.append(*looks(range(70, 241, 10), PALLET), wait=False)
    for moment, records in (("before", []), ("after", [("raised", 120)])):
        process = place.start(moment, "run", "sequencer", "projector", program=("-m", "tests.alerts.fatal"))
        _, errors = process.communicate(timeout=300)
        assert process.returncode == -signal.SIGKILL, errors
        eventually(lambda records=records: told(memory) == records)
    memory.append(*looks([250], PALLET))
    assert (told(memory), state(memory)) == ([("raised", 120)], "raised")
    assert memory.verify().digest == memory.status().digest
