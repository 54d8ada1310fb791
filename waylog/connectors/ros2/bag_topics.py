"""The topics of a bag, looked up by name or by type, with the first message of each."""

from waylog.connectors.bags.bag import Bag
from waylog.errors import NotFoundError


def topic_listing(bag: Bag) -> str:
    """Return a line for each topic of the bag, with its type and message count, for an error message."""
    channels = sorted(bag.channels.items())
    lines = (f"\n  {topic!r:.200}  {kind!r:.100}  {count}" for topic, (kind, count) in channels)
    return "".join(lines).replace("'", "")


def find_topic(bag: Bag, topic: str, *types: str) -> str:
    """Return the bag's spelling of a topic that the user named. It must be of one of these types."""
    for known in bag.topics(*types):
        if known.strip("/") == topic.strip("/") and bag.first(known):
            return known
    raise NotFoundError(
        f"The bag has no {' or '.join(types)} on {topic}. Its topics are:{topic_listing(bag)}"
    )
