"""Questions in plain words."""

from waylog.memory.handle import Handle


class Answering(Handle):
    pass
