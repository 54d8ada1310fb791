"""The Python API. Each module holds the methods of one job."""

from waylog.memory.answering import Answering
from waylog.memory.auditing import Auditing
from waylog.memory.searching import Searching
from waylog.memory.tasking import Tasking
from waylog.memory.writing import Writing


class Memory(Writing, Searching, Answering, Tasking, Auditing):
    """One scope of one log. Arguments that are left out come from the `WAYLOG_*` environment variables."""
