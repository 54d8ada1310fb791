"""Real Apache Kafka brokers on loopback, without Docker. They need Java 17 or later, and Maven."""

import argparse
import base64
import hashlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

POM = Path(__file__).with_name("kafka-jars.xml")
BUILD = Path(__file__).parents[1] / "build" / "kafka"
JAVA = ["java", "-Xmx1g", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
QUICK_START = "-XX:TieredStopAtLevel=1"
START_SECONDS = 180


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        probes = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def jars() -> Path:
    if missing := [program for program in ("java", "mvn") if not shutil.which(program)]:
        sys.exit(f"Kafka needs {' and '.join(missing)}. On Debian: apt install default-jre-headless maven")
    folder = BUILD / f"jars-{hashlib.sha256(POM.read_bytes()).hexdigest()[:8]}"
    if not folder.exists():
        BUILD.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=BUILD) as draft:
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={draft}/jars"]
            subprocess.run(["mvn", "--batch-mode", "--quiet", "--file", POM, *goal], check=True)
            with suppress(OSError):  # Another process may have got there first.
                Path(draft, "jars").rename(folder)
    return folder


class Broker:
    """Keeps its data in `folder`, so that it can be killed and started again."""

    def __init__(self, folder: Path, port: int, cluster_id: str, properties: Mapping[str, object]) -> None:
        self.port, self.address, self.output = port, f"127.0.0.1:{port}", folder / "output.txt"
        self.process: subprocess.Popen | None = None
        folder.mkdir(parents=True, exist_ok=True)
        config, data = folder / "server.properties", folder.absolute() / "data"
        config.write_text("".join(f"{k}={v}\n" for k, v in {**properties, "log.dirs": data}.items()))
        java = [*JAVA, QUICK_START, "-cp", f"{jars()}/*"]
        if not (data / "meta.properties").exists():
            formatter = [
                "kafka.tools.StorageTool",
                "format",
                f"--cluster-id={cluster_id}",
                f"--config={config}",
            ]
            subprocess.run([*java, *formatter], check=True, stdout=subprocess.DEVNULL)
        self.command = [*java, "kafka.Kafka", str(config)]

    def start(self) -> None:
        with self.output.open("a") as file:
            self.process = subprocess.Popen(self.command, stdout=file, stderr=file)

    def await_ready(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not is_listening(self.port):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"The broker did not start:\n{self.output.read_text()}")
            time.sleep(0.1)

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()


def cluster(folder: Path, ports: list[int], properties: Mapping[str, object] | None = None) -> list[Broker]:
    """A broker for each port, each a controller too. A property's `{port}` stands for the broker's own."""
    controllers = free_ports(len(ports))
    cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
    shared = {
        "process.roles": "broker,controller",
        "controller.quorum.voters": ",".join(
            f"{node}@127.0.0.1:{port}" for node, port in enumerate(controllers, 1)
        ),
        "listeners": "CLIENT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}",
        "listener.security.protocol.map": "CLIENT:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "inter.broker.listener.name": "CLIENT",
        "controller.listener.names": "CONTROLLER",
        "auto.create.topics.enable": "false",
        "offsets.topic.replication.factor": len(ports),
        "offsets.topic.num.partitions": len(ports),
        "transaction.state.log.replication.factor": len(ports),
        "transaction.state.log.min.isr": len(ports) // 2 + 1,
        "transaction.state.log.num.partitions": len(ports),
        "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
        "group.initial.rebalance.delay.ms": 0,
        **(properties or {}),
    }
    brokers = []
    for node, (port, controller) in enumerate(zip(ports, controllers, strict=True), 1):
        own = {name: str(value).format(port=port, controller=controller) for name, value in shared.items()}
        brokers.append(Broker(folder / f"node-{node}", port, cluster_id, {"node.id": node, **own}))
    return brokers


@contextmanager
def running(brokers: list[Broker]) -> Iterator[str]:
    """Yields their addresses."""
    with ExitStack() as stack:
        for broker in brokers:
            stack.callback(broker.kill)
            broker.start()
        for broker in brokers:
            broker.await_ready()
        yield ",".join(broker.address for broker in brokers)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9092)
    port = parser.parse_args().port
    folder = BUILD / f"broker-{port}"
    [broker] = cluster(folder, [port])
    print(f"Starting Kafka with its data in {folder}. Ctrl-C stops it.")
    print(f"Use it with: export WAYLOG_KAFKA={broker.address}", flush=True)
    os.execvp(broker.command[0], broker.command)
