import json
import os
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import NewPartitions
from prometheus_client.parser import text_string_to_metric_families

from examples.office import patrol
from tests.support import eventually, finish, frame, pose, reasons, relation, task, values
from tests.tasks.test_executors import DISTURBED, running
from tools import broker
from tools.broker import free_ports, is_listening
from waylog import WaylogError
from waylog.schemas.codec import SCHEMAS, codec
from waylog.schemas.events import PoseMeasured
from waylog.schemas.fields import MAX_RECORD_BYTES
from waylog.topics.catalogue import Topic

ROOT = Path(__file__).parents[2]


def scrape(port):
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as reply:
        families = text_string_to_metric_families(reply.read().decode())
    return {
        (sample.name, *sample.labels.values()): sample.value for each in families for sample in each.samples
    }


@pytest.mark.slow
def test_roles_run_apart_show_their_lag_and_metrics_and_stop_cleanly(place):
    memory, [port] = place.memory(), free_ports(1)
    memory.append(pose(1), pose(2), task("on cup tray"), wait=False)
    eventually(lambda: memory.lag() == {"sequencer": 3, "projector": 0})
    sequencer = place.start("run", "sequencer", "--json", "--metrics", port)
    eventually(lambda: memory.lag() == {"sequencer": 0, "projector": 3} and is_listening(port))
    eventually(lambda: scrape(port).get(("waylog_records_written_total", "ledger")) == 3)
    eventually(
        lambda: sum(n for name, n in scrape(port).items() if "projector" in name and "lag" in name[0]) == 3
    )

    projector = place.start("run", "projector")
    eventually(lambda: place.run("status")["lag"] == {"sequencer": 0, "projector": 0})
    for process in (sequencer, projector):
        process.terminate()
    logged = [json.loads(line) for line in sequencer.communicate()[1].splitlines()]
    assert (sequencer.returncode, projector.wait(), logged[-1]["message"]) == (0, 0, "Stopped.")
    assert [line["role"] for line in logged if "partition" in line] == ["sequencer"]


@pytest.mark.parametrize(("role", "message"), [("indexer", "needs --milvus"), ("cook", "not one of")])
def test_a_role_that_cannot_run_is_refused(memory, role, message):
    with pytest.raises(WaylogError, match=message):
        memory.run(roles=[role])


def test_a_service_mends_its_own_damaged_store(local, memory):
    memory.append(*frame(1, 0, 0, "cup"))
    for current in local.home.glob("projections/*/*/CURRENT"):
        current.write_text("damaged")
    with running(memory, lambda instruction: None):
        memory.append(*frame(2, 0, 0, "cup"), wait=False)
        eventually(lambda: len(list(memory._handle.log.read_scope(Topic.MUTATIONS, memory.scope))) == 2)
    assert [each.sightings for each in memory.objects()] == [2]


@pytest.mark.kafka
def test_records_that_are_not_waylogs_go_to_rejects_and_the_partition_goes_on(fleet):
    memory, partition = fleet.memory(), fleet.log().partition_of("default")
    good = codec.encode(PoseMeasured(1.0, 2.0, time=3.0))
    producer = Producer({"bootstrap.servers": fleet.kafka, "message.max.bytes": 2 * MAX_RECORD_BYTES})
    for key, value, where in [
        (b"default", b"not Avro", partition),
        (b"default", None, partition),
        (b"default", good[:2] + bytes(8) + good[10:], partition),
        (b"default", good + bytes(MAX_RECORD_BYTES), partition),
        (None, good, partition),
        (b"\xff", good, partition),
        (b"default", good, 1 - partition),
    ]:
        producer.produce(f"{fleet.prefix}.poses", value, key, where)
    producer.flush()
    with running(memory, None):
        memory.append(*frame(5, 0, 0, "cup"))
        found = eventually(lambda: len(found := reasons(memory)) == 7 and found)
    causes = ["not Avro", "unknown schema", "over the limit", "no scope's name", "murmur2"]
    assert [sum(cause in reason for reason in found) for cause in causes] == [2, 1, 1, 2, 1]
    assert memory.status().objects == 1


@pytest.mark.kafka
def test_a_program_with_only_a_kafka_client_and_avro_takes_part(fleet):
    example = ROOT / "examples" / "kafka_client.py"
    assert "import waylog" not in example.read_text().replace("from", "import")
    with running(fleet.memory(), None):
        seen = finish(fleet.start(fleet.kafka, SCHEMAS, fleet.prefix, program=[example]))
    assert (seen["label"], seen["position"]) == ("pallet", [3, 4, 0])


@pytest.mark.kafka
def test_without_the_groups_offsets_an_empty_home_answers_and_no_instruction_repeats(fleet, admin, tmp_path):
    memory = fleet.memory()
    memory.ingest(fleet.file([*patrol(1), "junk"]))
    memory.append(*DISTURBED, pose(1))  # The last record emits nothing.
    before = memory.status(), [values(memory, topic) for topic in ("instructions", "repairs", "rejects")]
    for deleted in admin.delete_consumer_groups(
        [f"{fleet.prefix}.{g}" for g in ("sequencer", "projector")]
    ).values():
        deleted.result()

    elsewhere = fleet.memory(home=tmp_path / "empty")
    assert elsewhere.status() == memory.rebuild() == before[0]
    assert elsewhere.find("fire hydrant").objects
    with running(elsewhere, None):
        eventually(lambda: memory.lag() == {"sequencer": 0, "projector": 0})
    elsewhere.append(relation(9, "at cup table", source="operator"))
    assert [values(memory, topic) for topic in ("instructions", "repairs", "rejects")] == before[1]
    assert memory.status().objects == before[0].objects


@pytest.mark.kafka
def test_a_store_from_a_deleted_and_recreated_log_is_refolded(fleet, admin, tmp_path):
    fleet.memory().append(*frame(1, 0, 0, "stale"))
    names = [f"{fleet.prefix}.{topic}" for topic in Topic]
    for deleted in admin.delete_topics(names).values():
        deleted.result()
    eventually(lambda: not set(names) & set(admin.list_topics().topics))
    fleet.memory(home=tmp_path / "other").append(*frame(1, 0, 0, "cup"), *frame(2, 0, 0, "cup"))
    assert [each.label for each in fleet.memory().objects()] == ["cup"]
    fleet.memory().append(*frame(3, 0, 0, "stale"))
    assert [(each.label, each.sightings) for each in fleet.memory().objects()] == [("cup", 2), ("stale", 1)]


@pytest.mark.kafka
def test_a_worker_goes_on_after_its_only_broker_is_killed_and_comes_back(local, tmp_path):
    [only] = brokers = broker.cluster(tmp_path, free_ports(1))
    with broker.running(brokers) as local.kafka:
        log = local.log()
        elsewhere = next(name for name in "abcdefgh" if log.partition_of(name) != log.partition_of("default"))
        with running(local.memory(), None):
            local.memory(home=tmp_path / "robot").append(*frame(1, 0, 0, "cup"), wait=False)
            eventually(lambda: values(local.memory(), "mutations"))
            only.kill()
            only.start()
            only.await_ready()
            memory = local.memory(home=tmp_path / "robot", scope=elsewhere)
            memory.append(*frame(1, 0, 0, "cup"), wait=False)
            eventually(lambda: values(memory, "mutations"))
        local.stack.close()


@pytest.mark.kafka
def test_a_worker_stops_when_a_partition_count_changes_under_it(fleet, admin):
    memory = fleet.memory(kafka_config={"topic.metadata.refresh.interval.ms": "500"})
    admin.create_partitions([NewPartitions(f"{fleet.prefix}.poses", 9)])[f"{fleet.prefix}.poses"].result()
    with pytest.raises(WaylogError, match="two writers"):
        memory.run()


def chaos(*arguments):
    command = [sys.executable, "-m", "tools.chaos", "--faults", "6", *arguments]
    env = {name: value for name, value in os.environ.items() if not name.startswith("WAYLOG_")}
    return subprocess.run(command, cwd=ROOT, env=env, stdout=subprocess.PIPE, text=True, check=False)


@pytest.mark.kafka
def test_a_short_chaos_run_loses_and_repeats_nothing():
    result = chaos()
    assert (result.returncode, "exactly once" in result.stdout) == (0, True), result.stdout


@pytest.mark.kafka
def test_the_same_run_fails_without_transactions():
    result = chaos("--without-transactions")
    assert (result.returncode, "that differ from" in result.stdout) == (1, True), result.stdout
