import subprocess

import pytest

from tests.support import frame
from tools import broker
from waylog import Memory, WaylogError

PASSWORD = "correct-horse"


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """A broker that takes only SASL over TLS. Yields its address and its certificate."""
    folder = tmp_path_factory.mktemp("secured")
    store = ["-keystore", folder / "broker.p12", "-storepass", "changeit", "-alias", "broker"]
    subprocess.run(
        ["keytool", "-genkeypair", "-keyalg", "EC", "-dname", "CN=test", "-ext", "san=ip:127.0.0.1", *store],
        check=True,
    )
    subprocess.run(["keytool", "-exportcert", "-rfc", "-file", folder / "broker.pem", *store], check=True)
    port, internal = broker.free_ports(2)
    login = "org.apache.kafka.common.security.plain.PlainLoginModule"
    properties = {
        "listeners": f"CLIENT://127.0.0.1:{{port}},SELF://127.0.0.1:{internal},CONTROLLER://127.0.0.1:{{controller}}",
        "listener.security.protocol.map": "CLIENT:SASL_SSL,SELF:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "inter.broker.listener.name": "SELF",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.client.plain.sasl.jaas.config": f'{login} required user_robot="{PASSWORD}";',
        "ssl.keystore.location": folder / "broker.p12",
        "ssl.keystore.password": "changeit",
    }
    with broker.running(broker.cluster(folder, [port], properties)) as address:
        yield address, folder / "broker.pem"


@pytest.fixture
def place(local, secured):
    local.kafka = secured[0]
    return local


def settings(place, secured, password):
    lines = ["# Waylog", "security.protocol = SASL_SSL", "sasl.mechanism=PLAIN", "sasl.username=robot"]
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
