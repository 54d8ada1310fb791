"""docker-compose.yml as Compose reads it. No container runs: its commands and settings run natively."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from examples.office import patrol
from tests.fleet.test_services import scrape
from tests.support import eventually, finish
from tools import broker

pytestmark = pytest.mark.kafka

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def services():
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    config = subprocess.run(
        [*compose, "config", "--format", "json"], cwd=ROOT, check=True, stdout=subprocess.PIPE
    )
    return json.loads(config.stdout)["services"]


def test_every_service_is_pinned_checked_stored_and_only_on_loopback(services):
    base = re.search(r"^FROM (.*)", (ROOT / "Dockerfile").read_text())[1]
    for service in services.values():
        assert re.search(r":v?\d+\.\d+\.\d+", service.get("image", base))
        assert service["healthcheck"]["test"]
        assert {volume["type"] for volume in service["volumes"]} == {"volume"}
        assert {port["host_ip"] for port in service["ports"]} == {"127.0.0.1"}


def test_its_images_are_of_the_versions_that_the_tests_run(services):
    jar = re.search(r"kafka_2.13</artifactId>\s*<version>(.*)<", broker.POM.read_text())[1]
    client = re.search(r"^pymilvus==(\d+\.\d+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE)[1]
    assert services["kafka"]["image"] == f"apache/kafka:{jar}"
    assert services["milvus"]["image"].startswith(f"milvusdb/milvus:v{client}.")


def test_its_broker_settings_and_commands_run_the_main_job(services, local, milvus, tmp_path):
    ports = dict(zip(["9092", "19092", "9093", "9464"], broker.free_ports(4), strict=True)) | {
        "19530": milvus.port
    }

    def here(value):
        return re.sub(
            r"(?:kafka|milvus|[\d.]{7,})?:(\d{4,5})\b", lambda m: f"127.0.0.1:{ports[m[1]]}", str(value)
        )

    kafka = dict(services["kafka"]["environment"])
    cluster_id = kafka.pop("CLUSTER_ID")
    properties = {name.removeprefix("KAFKA_").lower().replace("_", "."): here(kafka[name]) for name in kafka}
    waylog = services["waylog"]
    env = {name: here(value) for name, value in waylog["environment"].items()}
    with broker.running([broker.Broker(tmp_path / "kafka", ports["9092"], cluster_id, properties)]) as host:
        service = local.start(*waylog["command"], env=env)
        eventually(lambda: broker.is_listening(ports["9464"]))
        assert waylog["healthcheck"]["test"][:2] == ["CMD", "waylog"]
        finish(local.start(*waylog["healthcheck"]["test"][2:], "--json", env=env))

        user = local.memory(home=tmp_path / "user", kafka=host)
        events = list(patrol(1))
        user.append(*events, wait=False)
        eventually(lambda: milvus.count() == sum(event["type"] == "caption" for event in events), 120)
        assert user.find("fire hydrant").objects
        assert scrape(ports["9464"])["waylog_records_read_total", "sequencer"] == len(events)
        service.terminate()
        assert service.wait() == 0
