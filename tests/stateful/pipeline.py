"""The real sequencer and fold, joined without a log or threads, so that an exception reaches the test."""

import hashlib
import json
from collections import Counter
from contextlib import closing
from functools import cache
from itertools import count

import msgspec
import numpy as np
from msgspec.structs import replace

from waylog.errors import WaylogError
from waylog.models.embedding import DEFAULT, quantise
from waylog.processors.sequencer import Sequencer
from waylog.projections.disk import Disk
from waylog.projections.scope import Projection
from waylog.projections.store import Store
from waylog.schemas.codec import codec
from waylog.schemas.edits import Purge
from waylog.schemas.events import Origin
from waylog.schemas.fields import DIMENSIONS
from waylog.schemas.jsonform import parse_event
from waylog.schemas.ledger import Entry
from waylog.schemas.records import ObjectChanged, Reject
from waylog.topics.catalogue import INPUTS
from waylog.topics.log import Message, Record
from waylog.topics.sqlite import SqliteLog

START = 1_700_000_000.0
MODELS = {DEFAULT: DIMENSIONS, "test/small": 64}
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
        self.disk = Disk.writer(folder / "store", wait=0)
        self.scopes = (f"scope-{number}" for number in count())
        self.folded_types = Counter()

    def reopen(self):
        self.disk.close()
        self.disk = Disk.writer(self.folder / "store", wait=0)

    def close(self):
        with closing(self.log):
            self.disk.close()


class Pipeline:
    """One new scope, with its ledger and all that its fold has emitted."""

    def __init__(self, home):
        self.home, self.scope, self.now = home, next(home.scopes), START
        self.sent, self.ledger, self.outputs = [], [], []
        self.published, self.sightings = {}, 0
        """What a reader of `mutations` knows: each object's last state, and the number of sightings."""
        self._numbers, self._purges = Counter(), 0
        self._open()

    def send(self, event, recording=None):
        """Sequence and fold an event, given as a line of JSON Lines has it. Return its outputs."""
        self.sent.append({**event, "recording": recording} if recording else event)
        [message] = self._sequencer.process([self._record(event, recording)]).outputs
        entry = codec.decode(message.value, Entry)
        self.ledger.append(entry)
        self.home.folded_types[entry.event.type] += 1
        outputs = self.projection.fold(entry, len(self.ledger) - 1)
        self.outputs.append([codec.encode(output) for output in outputs])
        for output, encoded in zip(outputs, self.outputs[-1], strict=True):
            codec.decode(encoded, type(output))
            if isinstance(output, ObjectChanged):
                self.published[output.after.id] = output.after
                self.sightings += output.sighting is not None
        if isinstance(entry.event, Purge) and entry.event.frames is None:
            self.published, self.sightings = {}, 0
            self._purges += 1
        return outputs

    def was_refused(self, outputs):
        """Whether these outputs of the last event say only that it was rejected."""
        return [(type(output), output.causes) for output in outputs] == [(Reject, (len(self.ledger) - 1,))]

    def restart(self):
        """Write the store, and go on as a new process does."""
        self.store.flush()
        self.home.reopen()
        self._open()

    def refold(self):
        """Fold the ledger from nothing. Return the projection, and each record's encoded outputs."""
        projection = Projection(Store(), self.scope)
        outputs = [projection.fold(entry, offset) for offset, entry in enumerate(self.ledger)]
        return projection, [[codec.encode(output) for output in of_record] for of_record in outputs]

    def transcript(self):
        return "\n".join(json.dumps(event) for event in self.sent)

    def _open(self):
        self.store = Store(self.home.disk)
        self.projection = Projection(self.store, self.scope)
        self._sequencer = Sequencer(self.home.log, 0, None, embedder, clock=lambda: self.now)
        for offset, entry in enumerate(self.ledger):
            self._sequencer.fold(self.scope, entry, offset)

    def _record(self, fields, recording):
        offset = len(self.ledger)
        if fields["type"] == "purge":
            event = msgspec.convert({**fields, "ends": {f"{topic}/0": offset for topic in INPUTS}}, Purge)
        else:
            event = parse_event(fields)
        source = f"{recording or 'live'}-{self._purges}"  # A purge forgets how far each source has come.
        origin = Origin(source, self._numbers[source], live=not recording, recording=recording)
        self._numbers[source] += 1
        message = Message.of(self.scope, replace(event, origin=origin))
        return Record(message.topic, 0, offset, self.scope, message.value)
