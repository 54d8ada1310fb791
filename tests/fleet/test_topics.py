import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, NewPartitions

from tests.support import eventually
from waylog import WaylogError
from waylog.topics.catalogue import Topic

pytestmark = pytest.mark.kafka


def refusal(fleet):
    try:
        fleet.memory()
    except WaylogError as error:
        return str(error)
    return None


def test_topics_are_made_as_stated(fleet, admin, monkeypatch):
    monkeypatch.setenv("WAYLOG_PARTITIONS", "3")
    monkeypatch.setenv("WAYLOG_FRAME_DAYS", "2")
    fleet.memory()
    resources = [ConfigResource("topic", f"{fleet.prefix}.{topic}") for topic in Topic]
    retention = {
        r.name: found.result()["retention.ms"].value for r, found in admin.describe_configs(resources).items()
    }
    assert retention == {resource.name: "-1" for resource in resources} | {
        f"{fleet.prefix}.frames": "172800000"
    }
    assert {len(admin.list_topics().topics[name].partitions) for name in retention} == {3}

    monkeypatch.setenv("WAYLOG_PARTITIONS", "4")
    assert "have 3 partitions, not 4" in refusal(fleet)


@pytest.mark.parametrize(("name", "value"), [("retention.ms", "604800000"), ("cleanup.policy", "compact")])
def test_a_ledger_that_would_lose_records_is_refused_with_the_fix(fleet, admin, name, value):
    fleet.memory()
    change = ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", f"{fleet.prefix}.ledger", incremental_configs=[change])
    admin.incremental_alter_configs([resource])[resource].result()
    assert f"--topic {fleet.prefix}.ledger --add-config {name}=" in eventually(lambda: refusal(fleet))


def test_a_ledger_that_is_gone_is_not_made_again_beside_its_outputs(fleet, admin):
    fleet.memory()
    admin.delete_topics([f"{fleet.prefix}.ledger"])[f"{fleet.prefix}.ledger"].result()
    eventually(lambda: f"{fleet.prefix}.ledger" not in admin.list_topics().topics)
    assert "ledger is gone" in refusal(fleet)


@pytest.mark.parametrize("topics", [[Topic.POSES], list(Topic)], ids=["one", "all"])
def test_a_changed_partition_count_is_refused(fleet, admin, topics):
    fleet.memory()
    for grown in admin.create_partitions(
        [NewPartitions(f"{fleet.prefix}.{topic}", 9) for topic in topics]
    ).values():
        grown.result()
    assert "were made with 2 partitions, but" in eventually(lambda: refusal(fleet))
