import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest
from confluent_kafka.admin import AdminClient

from tests.support import eventually
from tools.broker import free_ports, is_listening


@pytest.fixture
def fleet(new_place):
    return new_place("kafka")


@pytest.fixture
def admin(kafka):
    return AdminClient({"bootstrap.servers": kafka})


class MilvusServer:
    """Milvus Lite in a process of its own, which speaks a server's protocol and can be killed."""

    def __init__(self, folder):
        [self.port], self._folder, self._process = free_ports(1), folder, None
        self.uri = f"http://127.0.0.1:{self.port}"

    def start(self):
        options = ["--data-dir", self._folder, "--host", "127.0.0.1", "--port", str(self.port)]
        self._process = subprocess.Popen([Path(sys.executable).with_name("milvus-lite"), "server", *options])
        eventually(lambda: is_listening(self.port))

    def kill(self):
        self._process.kill()
        self._process.wait()

    def count(self):
        """None while the client is still finding its way back to a restarted server."""
        from pymilvus import MilvusClient, MilvusException

        with suppress(MilvusException), closing(MilvusClient(self.uri)) as client:
            if not client.has_collection("waylog_captions"):
                return 0
            client.load_collection("waylog_captions")
            return client.query("waylog_captions", "number >= 0", ["count(*)"])[0]["count(*)"]
        return None


@pytest.fixture
def milvus(tmp_path):
    server = MilvusServer(tmp_path / "milvus")
    server.start()
    yield server
    server.kill()
