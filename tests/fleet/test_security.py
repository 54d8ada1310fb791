import base64
import subprocess
import time
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from confluent_kafka import Consumer, Producer, TopicPartition, admin

from tests.alerts.receiver import receiving
from tests.alerts.scenes import FIRE_EXIT, rule
from tests.cameras.conftest import encoded, finder  # noqa: F401
from tests.fleet.acls import PASSWORD, RIGHTS, grant, secured_broker, sign_in
from tests.support import eventually, frame, relation, running, task, values
from tools import broker
from waylog import Memory, WaylogError
from waylog.api.wiring import open_log
from waylog.topics.catalogue import Topic
from waylog.topics.log import OutgoingRecord


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """A broker with ACLs that takes only SASL over TLS. Yields its address and its certificate."""
    folder = tmp_path_factory.mktemp("secured")
    store = ["-keystore", folder / "broker.p12", "-storepass", "changeit", "-alias", "broker"]
    subprocess.run(
        ["keytool", "-genkeypair", "-keyalg", "EC", "-dname", "CN=test", "-ext", "san=ip:127.0.0.1", *store],
        check=True,
    )
    subprocess.run(["keytool", "-exportcert", "-rfc", "-file", folder / "broker.pem", *store], check=True)
    properties = {
        **secured_broker("SASL_SSL")[0],
        "ssl.keystore.location": folder / "broker.p12",
        "ssl.keystore.password": "changeit",
    }
    with broker.running(broker.cluster(folder, broker.free_ports(1), properties)) as address:
        yield address, folder / "broker.pem"


@pytest.fixture
def place(local, secured):
    local.kafka = secured[0]
    return local


def settings(place, secured, password):
    lines = ["# Waylog", "security.protocol = SASL_SSL", "sasl.mechanism=PLAIN", "sasl.username=owner"]
    return place.file(
        [*lines, f"sasl.password={password}", f"ssl.ca.location={secured[1]}"], "client.properties"
    )


@pytest.mark.kafka
def test_sasl_over_tls_works_and_the_password_is_stored_nowhere(place, secured):
    config = settings(place, secured, PASSWORD)
    assert place.run("ingest", place.file(frame(1, 0, 0, "cup")), "--kafka-config", config)["rejected"] == 0
    memory = place.memory(kafka_config=config)
    assert memory.status().objects == 1
    stored = [path.read_bytes() for path in place.home.rglob("*") if path.is_file()]
    assert PASSWORD not in repr([*stored, *memory.log("ledger")])

    for wrong in (
        settings(place, secured, "wrong-donkey"),
        place.file(["security.protocol=SSL"], "untrusting"),
    ):
        process = place.start("status", "--kafka-config", wrong)
        [message] = process.communicate()[1].splitlines()
        assert (process.returncode, "Could not sign in" in message, "donkey" in message) == (1, True, False)


class Accounts:
    """The secured broker's accounts, and their rights on a prefix whose topics the owner has made."""

    def __init__(self, place, secured, prefix):
        self.place, self._certificate, place.prefix = place, secured[1], prefix
        self.owner = {"bootstrap.servers": place.kafka, **self.config("owner")}
        self.admin = place.stack.enter_context(admin.AdminClient(self.owner))
        self.memory("owner")

    def config(self, name):
        return {**sign_in(name, "SASL_SSL"), "ssl.ca.location": str(self._certificate)}

    def memory(self, name, **options):
        return self.place.memory(home=self.place.home / name, kafka_config=self.config(name), **options)

    def log(self, name):
        log = open_log(self.place.home, self.place.kafka, self.place.prefix, self.config(name))
        return self.place.stack.enter_context(closing(log))

    def grant(self, *rights):
        grant(self.admin, self.place.prefix, rights)

    def resources(self, **options):
        return [admin.ConfigResource("topic", f"{self.place.prefix}.{topic}", **options) for topic in Topic]

    def timestamp_types(self):
        described = self.admin.describe_configs(self.resources()).values()
        return {settings.result()["message.timestamp.type"].value for settings in described}

    def date_by_producer(self):
        """As Kafka does by default, and so the topics of earlier releases."""
        change = admin.ConfigEntry(
            "message.timestamp.type", None, incremental_operation=admin.AlterConfigOpType.DELETE
        )
        for altered in self.admin.incremental_alter_configs(
            self.resources(incremental_configs=[change])
        ).values():
            altered.result()
        eventually(lambda: self.timestamp_types() == {"CreateTime"})


@pytest.mark.kafka
def test_a_robot_that_may_only_read_and_write_is_dated_by_the_broker(place, secured, monkeypatch):
    accounts, error = Accounts(place, secured, "clocks"), 0
    assert accounts.timestamp_types() == {"LogAppendTime"}
    accounts.date_by_producer()
    with pytest.raises(WaylogError, match="missing or hidden from this account"):
        accounts.log("robot")

    class WrongProducer(Producer):
        def produce(self, *arguments, timestamp=0, **options):
            time.sleep(0.3)  # A producer with no right to write then fails before its first record.
            super().produce(*arguments, timestamp=timestamp or int((time.time() + error) * 1000), **options)

    wrong_clock = SimpleNamespace(
        time=lambda: time.time() + error, monotonic=time.monotonic, sleep=time.sleep
    )
    monkeypatch.setattr("waylog.topics.kafka.cluster.Producer", WrongProducer)
    monkeypatch.setattr("waylog.topics.kafka.broker_clock.time", wrong_clock)

    record, began, error = OutgoingRecord(Topic.FRAMES, "a", b"pixels"), time.time(), 7200
    accounts.grant(("robot", "read", "topic", ""))
    log = accounts.log("robot")
    with pytest.raises(WaylogError, match=r"denies this account a right.*clocks\.\*"):
        log.send([record])
    accounts.grant(("robot", "write", "topic", ""))
    log.send([record])  # With no right to a transaction, and so with no timestamp.

    accounts.grant(("robot", "read", "group", ""), ("robot", "write", "transactional_id", ""))
    for error in (-30 * 86_400, 7200):  # noqa: B007
        log.send([record])
        log.append([record])
    with closing(Consumer({**accounts.owner, "group.id": "check"})) as reader:
        reader.assign([TopicPartition("clocks.frames", log.partition_of("a"), 0)])
        undated, *dated = (message.timestamp()[1] / 1000 for message in reader.consume(5, 30))
    assert (undated < 0, len(dated)) == (True, 4)
    assert all(began - 1 < stamp < time.time() + 1 for stamp in dated)

    robot = accounts.memory("robot")
    assert robot.ingest(place.file(frame(1, 0, 0, "cup"))).rejected == 0
    assert robot.find("cup").objects
    assert accounts.timestamp_types() == {"CreateTime"}

    accounts.grant(*(("sequencer", right, "topic", "") for right in ("read", "describe_configs")))
    accounts.log("sequencer")
    assert accounts.timestamp_types() == {"CreateTime"}
    accounts.grant(*(("sequencer", right, "topic", "") for right in ("alter_configs", "create")))
    accounts.admin.delete_topics(["clocks.alerts"])["clocks.alerts"].result()
    eventually(lambda: "clocks.alerts" not in accounts.admin.list_topics().topics)
    accounts.log("sequencer")
    eventually(lambda: accounts.timestamp_types() == {"LogAppendTime"})


@pytest.mark.kafka
@pytest.mark.usefixtures("finder")
def test_each_role_works_with_the_rights_that_the_manual_lists(place, secured, milvus, caplog):
    accounts, stack, instructions = Accounts(place, secured, "roles"), place.stack, []
    accounts.grant(*(right for rights in RIGHTS.values() for right in rights))
    receiver = stack.enter_context(receiving())
    roles = {
        "sequencer": {},
        "projector": {},
        "perceiver": {"detector": "finder", "captioner": "finder"},
        "executor": {"executor": instructions.append},
        "indexer": {},
        "webhook": {"webhook": receiver.url},
    }
    assert RIGHTS.keys() == {"queries", *roles, "robot"}
    for role, options in roles.items():
        memory = accounts.memory(role, milvus=milvus.uri if role == "indexer" else None)
        stack.enter_context(running(memory, roles=[role], **options))

    robot, queries = accounts.memory("robot"), accounts.memory("queries")
    image = f"data:,{base64.b64encode(encoded(np.full((48, 64, 3), 200, np.uint8))).decode()}"
    seen = {"type": "frame", "time": 1, "image": image}
    accounts.log("robot").send([OutgoingRecord(Topic.FRAMES, "default", b"junk")])
    robot.append(FIRE_EXIT, rule(0, "live", find="crate"), *frame(1, 2, 0, "crate"), seen, wait=False)
    robot.append(task("inside block bowl"), relation(3, "inside block bowl", False, "operator"), wait=False)
    eventually(lambda: instructions and receiver.taken)
    eventually(lambda: values(queries, "rejects"))
    eventually(milvus.count)
    eventually(lambda: not any(queries.lag().values()))
    assert queries.find("crate").objects
    assert accounts.memory("robot", scope="other").ingest(place.file(frame(1, 0, 0, "cup"))).rejected == 0
    assert "denies" not in caplog.text
    with pytest.raises(WaylogError, match="denies this account a right"):
        queries.append(*frame(4, 0, 0, "cup"), wait=False)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("partition.assignment.strategy=roundrobin", "partition.assignment.strategy cannot be changed"),
        ("Partitioner=random", "partitioner cannot be changed"),
        ("isolation.level=read_uncommitted", "isolation.level cannot be changed"),
        ("enable.auto.commit=true", "enable.auto.commit cannot be changed"),
        (f"sasl.pasword={PASSWORD}", "No such configuration property"),
        (f"sasl.jaas.config=Login required password={PASSWORD};", "JAAS"),
        (f"security.protocol=SASL_SSL sasl.password={PASSWORD}", "security.protocol"),
        ("acks=1", "acks"),
        (f"{PASSWORD}==", "Line 1 of"),
    ],
)
def test_a_setting_that_is_fixed_or_wrong_is_refused_without_its_value(local, line, message):
    [port] = broker.free_ports(1)
    with pytest.raises(WaylogError, match=message) as refused:
        Memory(kafka=f"127.0.0.1:{port}", kafka_config=local.file([line]))
    assert PASSWORD not in str(refused.value)
