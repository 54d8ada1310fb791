"""The Python API. Each module holds the methods of one job."""

from waylog.memory.answering import Answering
from waylog.memory.replaying import Replaying
from waylog.memory.reviewing import Reviewing
from waylog.memory.searching import Searching
from waylog.memory.tasking import Tasking
from waylog.memory.watching import Watching
from waylog.memory.writing import Writing


class Memory(Writing, Searching, Answering, Watching, Tasking, Reviewing, Replaying):
    """One scope of one log. Arguments that are left out come from the `WAYLOG_*` environment variables."""
