import sys

from tests.support import frame


def test_a_memory_closes_after_many_queries_of_an_unchanged_log(memory):
    memory.append(*frame(1, 0, 0, "cup"))
    for _ in range(sys.getrecursionlimit()):
        assert len(memory.objects()) == 1
    memory.close()
