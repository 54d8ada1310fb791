"""The real sequencer and fold, joined without a log or threads, so that an exception reaches the test."""

import hashlib
import json
from collections import Counter, defaultdict
from contextlib import closing
from functools import cache
from itertools import count

import msgspec
import numpy as np
from msgspec.structs import replace

from waylog.connectors.sources import Recording
from waylog.errors import WaylogError
from waylog.models.embedding import DEFAULT_EMBEDDER, quantise
from waylog.processors.sequencer import Sequencer
from waylog.projections.fold import Projection
from waylog.projections.store.rocksdb import RocksStore
from waylog.projections.store.tables import TableStore
from waylog.replay.history import input_history, with_settings
from waylog.schemas.codec import codec
from waylog.schemas.edits import EditOfObjects, Purge
from waylog.schemas.events import Origin
from waylog.schemas.fields import DEFAULT_DIMENSIONS
from waylog.schemas.json_events import parse_event
from waylog.schemas.ledger import Entry
from waylog.schemas.records import ObjectChanged, Reject
from waylog.schemas.retention import SetRetention
from waylog.schemas.task_events import PauseTasks
from waylog.topics.catalogue import INPUTS
from waylog.topics.log import OutgoingRecord, Record
from waylog.topics.sqlite import SqliteLog

START = 1_700_000_000.0
MODELS = {DEFAULT_EMBEDDER: DEFAULT_DIMENSIONS, "test/small": 64}
"""The dimensions of each embedding model that can be loaded."""


def embedder(model):
    """Return a cheap embedder, by which texts with the same last word are alike."""
    if model not in MODELS:
        raise WaylogError(f"Cannot load the model {model}.")
    return lambda texts: [_vector(text, MODELS[model]) for text in texts]


@cache
def _vector(text, dimensions):
    def noise(seed):
        return np.frombuffer(hashlib.shake_128(seed.encode()).digest(dimensions), np.int8).astype(np.float32)

    return quantise(np.array([3 * noise(text.rpartition(" ")[2]) + noise(f"whole {text}")]))[0]


class Home:
    """The files that a run's examples share, since making them takes longer than an example does."""

    def __init__(self, folder):
        self.folder = folder
        self.log = SqliteLog(folder / "log.sqlite")
        self.disk = RocksStore.writer(folder / "store", wait=0)
        self.scopes = (f"scope-{number}" for number in count())
        self.folded_types = Counter()

    def reopen(self):
        self.disk.close()
        self.disk = RocksStore.writer(self.folder / "store", wait=0)

    def close(self):
        with closing(self.log):
            self.disk.close()


class Pipeline:
    """One new scope, with its ledger and all that its fold has emitted."""

    def __init__(self, home, check_edit):
        """`check_edit` is given the projection and each edit of objects that was applied."""
        self.home, self.now, self.sent = home, START, []
        self._check_edit, self._steps = check_edit, []
        self._begin_scope()

    @property
    def is_all_live(self):
        return not any(entry.event.recording for entry in self.ledger)

    def send(self, event, recording=None):
        """Sequence and fold an event, given as a line of JSON Lines has it. Return its outputs."""
        self.sent.append(event)
        self._steps.append({**event, "recording": recording} if recording else event)
        source = f"{recording or 'live'}-{self._purges}"  # A purge forgets how far each source has come.
        origin = Origin(source, self._numbers[source], live=not recording, recording=recording)
        self._numbers[source] += 1
        return self._sequence(replace(self._parsed(event), origin=origin))

    def replay(self, settings):
        """Go on in a new scope, which holds this one's history as if the settings had always held."""
        self._steps.append({"replay": settings})
        events = list(Recording.of(with_settings(input_history(self, self.scope), settings)).numbered())
        self._begin_scope()
        for event in events:
            self._sequence(event)

    def restart(self):
        """Write the store, and go on as a new process does."""
        self._steps.append({"restart": True})
        self.store.flush()
        self.home.reopen()
        self._open()

    def refold(self):
        """Fold the ledger from nothing. Return the projection, and each record's encoded outputs."""
        projection = Projection(TableStore(), self.scope)
        outputs = [projection.fold(entry, offset) for offset, entry in enumerate(self.ledger)]
        return projection, [[codec.encode(output) for output in of_record] for of_record in outputs]

    def partition_of(self, scope):
        return 0

    def end(self, topic, partition):
        """So short a log is read through, and never searched."""
        return 0

    def read_scope(self, topic, scope, start=0):
        """Return the records of the ledger or of an output since the last purge, as a log does."""
        return self._records[topic][start:]

    def transcript(self):
        return "\n".join(json.dumps(step) for step in self._steps)

    def _begin_scope(self):
        self.scope, self.ledger, self.outputs = next(self.home.scopes), [], []
        self._numbers, self._inputs, self._purges = Counter(), 0, 0
        self._forget()
        self._open()

    def _forget(self):
        self.published, self.sightings = {}, 0
        """What a reader of `mutations` knows: each object's last state, and the number of sightings."""
        self._records = defaultdict(list)

    def _open(self):
        self.store = TableStore(self.home.disk)
        self.projection = Projection(self.store, self.scope)
        self._sequencer = Sequencer(self.home.log, 0, None, embedder, clock=lambda: self.now)
        for offset, entry in enumerate(self.ledger):
            self._sequencer.fold(self.scope, entry, offset)

    def _parsed(self, fields):
        """No file can bring a purge, a pause or retention's ages."""
        if fields["type"] == "purge":
            return msgspec.convert(
                {**fields, "ends": {f"{topic}/0": self._inputs for topic in INPUTS}}, Purge
            )
        kind = {"pause": PauseTasks, "retention": SetRetention}.get(fields["type"])
        return msgspec.convert(fields, kind) if kind else parse_event(fields)

    def _sequence(self, event):
        message = OutgoingRecord.of(self.scope, event)
        work = self._sequencer.process([Record(message.topic, 0, self._inputs, self.scope, message.value)])
        self._inputs += 1
        assert work.outputs, "an input was held back"
        return [output for message in work.outputs for output in self._fold(message)]

    def _fold(self, message):
        entry, offset = codec.decode(message.value, Entry), len(self.ledger)
        assert "could not be processed" not in (getattr(entry.event, "reason", None) or ""), (
            "the sequencer raised"
        )
        self.ledger.append(entry)
        self.home.folded_types[entry.event.type] += 1
        if isinstance(entry.event, Purge) and entry.event.frames is None:
            self._purges += 1
            self._forget()
        self._write(message, offset)
        outputs = self.projection.fold(entry, offset)
        messages = [OutgoingRecord.of(self.scope, output) for output in outputs]
        self.outputs.append([message.value for message in messages])
        for output, message in zip(outputs, messages, strict=True):
            codec.decode(message.value, type(output))
            self._write(message, len(self._records[message.topic]))
            if isinstance(output, ObjectChanged):
                self.published[output.after.id] = output.after
                self.sightings += output.sighting is not None
        if isinstance(entry.event, EditOfObjects) and Reject not in map(type, outputs):
            self._check_edit(self.projection, entry.event)
        return outputs

    def _write(self, message, offset):
        self._records[message.topic].append(Record(message.topic, 0, offset, self.scope, message.value))
