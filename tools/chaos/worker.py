"""`waylog run`, which can be made to fail at the worst moment: outputs on the broker, offsets not yet.

SIGUSR1 makes it kill itself at the next such moment, SIGUSR2 freeze, and SIGHUP neither.
`--without-transactions` swaps in plain writes and then an offset commit, to show that the check can fail.
"""

import os
import signal
import sys

from confluent_kafka import Producer

from waylog.cli import main
from waylog.topics.kafka.cluster import Cluster

armed: list[signal.Signals] = []


class Faulty:
    """Stands between a writer and its producer."""

    def __init__(self, producer: Producer) -> None:
        self.producer = producer

    def __getattr__(self, name: str):
        return getattr(self.producer, name)

    def send_offsets_to_transaction(self, offsets, membership, timeout) -> None:
        if armed and len(self.producer):
            self.producer.flush(timeout)
            os.kill(os.getpid(), armed.pop())
        self.producer.send_offsets_to_transaction(offsets, membership, timeout)


class Untransacted:
    """A transactional producer's methods, without the transactions."""

    def __init__(self, cluster: Cluster, group: str) -> None:
        self._plain = Producer(cluster._settings({"enable.idempotence": True}, {}))
        self._group = group
        self.produce, self.flush = self._plain.produce, self._plain.flush
        self.init_transactions = self.begin_transaction = self.abort_transaction = lambda *timeout: None
        self.commit_transaction = lambda timeout: None

    def __len__(self) -> int:
        return len(self._plain)

    def send_offsets_to_transaction(self, offsets, membership, timeout) -> None:
        self._plain.flush(timeout)
        members[self._group].commit(offsets=offsets, asynchronous=False)


members = {}
real_producer, real_consumer = Cluster.producer, Cluster.consumer


def consumer(cluster: Cluster, group: str, **options):
    made = real_consumer(cluster, group, **options)

    class Member:
        def __getattr__(self, name: str):
            if name == "subscribe":
                members[group] = made
            return getattr(made, name)

    return Member()


def untransacted(cluster: Cluster, name: str):
    """Only the projector is struck: the sequencer would drop its repeats even without transactions."""
    group = name.partition(".")[0]
    return Faulty(Untransacted(cluster, group)) if group == "projector" else Untransacted(cluster, group)


if "--without-transactions" in sys.argv:
    sys.argv.remove("--without-transactions")
    Cluster.consumer = consumer
    Cluster.producer = untransacted
else:
    Cluster.producer = lambda cluster, name: Faulty(real_producer(cluster, name))
signal.signal(signal.SIGUSR1, lambda *details: armed.append(signal.SIGKILL))
signal.signal(signal.SIGUSR2, lambda *details: armed.append(signal.SIGSTOP))
signal.signal(signal.SIGHUP, lambda *details: armed.clear())
main()
