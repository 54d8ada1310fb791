import argparse
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

from tools import broker
from tools.chaos import __doc__ as description
from tools.chaos.faults import BROKER, CLIENT, Fleet
from tools.chaos.load import CHECKED, SCOPES, Load, committed_outputs
from waylog import Memory, WaylogError
from waylog.api.wiring import open_log
from waylog.schemas.events import Origin

PREFIX = "chaos"
DRAIN_SECONDS = 300


def run(folder: Path, faults: int, seed: int, transactions: bool) -> list[str]:
    """Returns what went wrong."""
    chance, load = random.Random(seed), Load(folder, seed)
    brokers = broker.cluster(folder, broker.free_ports(3), BROKER)
    settings = folder / "client.properties"
    settings.write_text("".join(f"{name}={value}\n" for name, value in CLIENT.items()))
    with broker.running(brokers) as servers, closing(open_log(folder / "feeder", servers, PREFIX)) as log:
        arguments = ["--kafka", servers, "--topic-prefix", PREFIX, "--kafka-config", str(settings)]
        arguments += [] if transactions else ["--without-transactions"]
        with closing(Fleet(folder, brokers, arguments, chance)) as fleet:
            finished, progress = threading.Event(), [(0, time.monotonic())]

            def feed() -> None:
                while not finished.wait(0.3):
                    # Each fault has its share of the input, which thins out and never runs dry.
                    done, began = progress[-1]
                    seconds = time.monotonic() - began
                    load.send(log, (done + seconds / (seconds + 10)) / faults)
                load.send(log, 1.0)

            feeder = threading.Thread(target=feed, daemon=True)
            feeder.start()
            plan = [Fleet.FAULTS[number % len(Fleet.FAULTS)] for number in range(faults)]
            chance.shuffle(plan)
            for number, fault in enumerate(plan, 1):
                time.sleep(chance.uniform(2, 5))
                for worker in fleet.workers:
                    worker.check_alive()
                print(f"fault {number}: {fault.replace('_', ' ')}", flush=True)
                getattr(fleet, fault)()
                progress.append((min(number, faults - 1), time.monotonic()))
            finished.set()
            feeder.join()
            print(f"{dict(Counter(plan))}; {fleet.struck_mid_commit} struck between outputs and offsets")
            digests = {
                scope: _drained_digest(folder, servers, scope, load.ends[scope], fleet) for scope in SCOPES
            }
        found = committed_outputs(servers, PREFIX, log.partitions)

    problems = [f"{scope}: another digest" for scope in SCOPES if digests[scope] != load.digests[scope]]
    for (scope, topic), expected in load.outputs.items():
        if found[scope, topic] != expected:
            problems.append(
                f"{scope}: {len(found[scope, topic])} {topic} that differ from the {len(expected)} expected"
            )
    totals = ", ".join(f"{sum(len(found[scope, topic]) for scope in SCOPES)} {topic}" for topic in CHECKED)
    print(f"{load.size} events in {len(SCOPES)} scopes gave {totals}")
    return problems


def _drained_digest(folder: Path, servers: str, scope: str, end: Origin, fleet: Fleet) -> str:
    """From a home that has never run a processor."""
    deadline = time.monotonic() + DRAIN_SECONDS
    while time.monotonic() < deadline:
        for worker in fleet.workers:
            worker.check_alive()
        with (
            suppress(WaylogError),
            Memory(folder / "reader", scope=scope, kafka=servers, topic_prefix=PREFIX) as memory,
        ):
            with memory._handle.replica.view(scope) as projection:
                is_folded = projection.progress(end.source).next_number > end.number
            if is_folded and not any(memory.lag().values()):
                return memory.status().digest
        time.sleep(0.5)
    raise RuntimeError(f"The workers never finished {scope}.")


parser = argparse.ArgumentParser(prog="python -m tools.chaos", description=description)
parser.add_argument("--faults", type=int, default=30)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--without-transactions", action="store_true", help="The check must then fail.")
options = parser.parse_args()
with tempfile.TemporaryDirectory(prefix="waylog-chaos-") as temporary:
    problems = run(Path(temporary), options.faults, options.seed, not options.without_transactions)
print("\n".join(problems) or "Every digest is the undisturbed one, and every output is there exactly once.")
sys.exit(bool(problems))
