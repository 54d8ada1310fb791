"""A real Apache Kafka broker on loopback, without Docker. It needs Java 17 or later, and Maven."""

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
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

POM = Path(__file__).with_name("kafka-jars.xml")
BUILD = Path(__file__).parents[1] / "build" / "kafka"
START_SECONDS = 120

PROPERTIES = """
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:{controller_port}
listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller_port}
controller.listener.names=CONTROLLER
log.dirs={data}
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
transaction.abort.timed.out.transaction.cleanup.interval.ms=1000
group.initial.rebalance.delay.ms=0
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def jars() -> Path:
    if missing := [program for program in ("java", "mvn") if not shutil.which(program)]:
        sys.exit(
            f"The broker needs {' and '.join(missing)}. On Debian: apt install default-jre-headless maven"
        )
    folder = BUILD / f"jars-{hashlib.sha256(POM.read_bytes()).hexdigest()[:8]}"
    if not folder.exists():
        BUILD.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=BUILD) as draft:
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={draft}/jars"]
            subprocess.run(["mvn", "--batch-mode", "--quiet", "--file", POM, *goal], check=True)
            with suppress(OSError):  # Another process may have got there first.
                Path(draft, "jars").rename(folder)
    return folder


def prepare(folder: Path, port: int) -> list[str]:
    """Configure a broker in the folder, keeping any data that it has. Returns the command that runs it."""
    folder.mkdir(parents=True, exist_ok=True)
    config, data = folder / "server.properties", folder.absolute() / "data"
    config.write_text(PROPERTIES.format(port=port, controller_port=free_port(), data=data))
    java = ["java", "-Xmx1g", "-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
    java += ["-cp", f"{jars()}/*"]
    if not (data / "meta.properties").exists():
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        formatter = ["kafka.tools.StorageTool", "format", f"--cluster-id={cluster_id}", f"--config={config}"]
        subprocess.run([*java, *formatter], check=True, stdout=subprocess.DEVNULL)
    return [*java, "kafka.Kafka", str(config)]


@contextmanager
def running(folder: Path) -> Iterator[str]:
    """A broker in the background on a free port. Yields its address."""
    port, output = free_port(), folder / "output.txt"
    command = prepare(folder, port)
    with output.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as broker:
        try:
            deadline = time.monotonic() + START_SECONDS
            while not is_listening(port):
                if broker.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"The broker did not start:\n{output.read_text()}")
                time.sleep(0.1)
            yield f"127.0.0.1:{port}"
        finally:
            broker.kill()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9092)
    port = parser.parse_args().port
    folder = BUILD / f"broker-{port}"
    command = prepare(folder, port)
    print(f"Starting Kafka with its data in {folder}. Ctrl-C stops it.")
    print(f"Use it with: export WAYLOG_KAFKA=127.0.0.1:{port}", flush=True)
    os.execvp(command[0], command)
