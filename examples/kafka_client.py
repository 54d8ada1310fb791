"""Write to Waylog's log and read from it with confluent-kafka and fastavro alone.

Usage: kafka_client.py SERVERS SCHEMA_FOLDER [TOPIC_PREFIX]
"""

import io
import json
import sys
import time
import uuid
from pathlib import Path

import fastavro
from confluent_kafka import Consumer, Producer
from fastavro.schema import fingerprint, to_parsing_canonical_form

servers, folder, prefix = [*sys.argv[1:], "waylog"][:3]
SCOPE = b"dock"


def header(schema):
    return b"\xc3\x01" + bytes.fromhex(fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO"))


by_name = {
    path.stem: fastavro.parse_schema(json.loads(path.read_text())) for path in Path(folder).glob("*.avsc")
}
by_header = {header(schema): schema for schema in by_name.values()}


def encode(name, fields):
    body = io.BytesIO()
    fastavro.schemaless_writer(body, by_name[name], fields)
    return header(by_name[name]) + body.getvalue()


def decode(value):
    return fastavro.schemaless_reader(io.BytesIO(value[10:]), by_header[value[:10]])


producer = Producer(
    {"bootstrap.servers": servers, "partitioner": "murmur2_random", "enable.idempotence": True}
)
now = time.time()
producer.produce(f"{prefix}.poses", encode("PoseMeasured.1", {"time": now, "x": 3, "y": 4}), SCOPE)
producer.produce(
    f"{prefix}.labels", encode("LabelsSeen.1", {"time": now, "labels": [{"text": "pallet"}]}), SCOPE
)
producer.flush()

reading = {"group.id": uuid.uuid4().hex, "auto.offset.reset": "earliest", "isolation.level": "read_committed"}
consumer = Consumer({"bootstrap.servers": servers, **reading})
consumer.subscribe([f"{prefix}.mutations"])
while True:
    message = consumer.poll(1)
    if message is not None and not message.error() and message.key() == SCOPE:
        mutation = decode(message.value())
        if mutation["type"] == "object" and mutation["after"]["last_seen"] == now:
            print(json.dumps(mutation["after"]))
            break
consumer.close()
