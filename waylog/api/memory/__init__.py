"""The Python API. Each module holds the methods of one job."""

from waylog.api.memory.answering import Answering
from waylog.api.memory.replaying import Replaying
from waylog.api.memory.reviewing import Reviewing
from waylog.api.memory.searching import Searching
from waylog.api.memory.tasking import Tasking
from waylog.api.memory.watching import Watching
from waylog.api.memory.writing import Writing


class Memory(Writing, Searching, Answering, Watching, Tasking, Reviewing, Replaying):
    """One scope of one log. Arguments that are left out come from the `WAYLOG_*` environment variables."""
