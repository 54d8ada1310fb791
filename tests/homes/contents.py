"""What a user can see of a home, as JSON."""

import msgspec

from waylog import Memory
from waylog.topics.catalogue import Topic

SCOPES = ("office", "bench", "purged")


def contents(home):
    found = {}
    for scope in SCOPES:
        with Memory(home, scope=scope, kafka="", milvus="") as memory:
            found[scope] = {
                "records": {topic: [each.value.get("type") for each in memory.log(topic)] for topic in Topic},
                "objects": memory.objects(),
                "histories": [memory.history(each.id) for each in memory.objects()],
                "captions": memory.captions(limit=100).captions,
                "places": memory.places(),
                "edits": memory.edits(),
                "tasks": memory.tasks(),
                "settings": memory.settings(),
            }
    return msgspec.json.decode(msgspec.json.encode(found))
