import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from waylog.projections.store.rocksdb import RocksStore
from waylog.projections.store.tables import TableStore, encode_key
from waylog.projections.store.vectors import cosines

keys = st.tuples(st.text("a\x00é😀", max_size=2), st.floats(-2, 2).map(lambda x: round(x * 2) / 2))


@given(*[st.tuples(st.text(), st.floats(allow_nan=False))] * 2)
def test_encoded_keys_sort_as_their_tuples_do(a, b):
    assert (encode_key(a) < encode_key(b), encode_key(a) == encode_key(b)) == (a < b, a == b)


@given(st.lists(st.just("flush") | st.tuples(keys, st.none() | st.integers(0, 99)), max_size=30), keys, keys)
def test_a_table_reads_like_a_sorted_dict_whatever_has_been_flushed(steps, first, last):
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(RocksStore.writer(Path(folder, "db"), wait=0)) as disk,
    ):
        store, model = TableStore(disk), {}
        table = store.table("scope", "rows", int)
        for neighbour in ("scop", "scope2"):
            store.table(neighbour, "rows", int).put(first, -1)
        for step in steps:
            if step == "flush":
                store.flush()
                table.cache.clear()
            else:
                table.put(*step)
                model[step[0]] = step[1]
        rows = sorted((key, row) for key, row in model.items() if row is not None)
        assert list(table.scan(first, last)) == [row for key, row in rows if first <= key <= last]
        assert list(table.scan(first[:1])) == [row for key, row in rows if key[0] == first[0]]
        assert list(table.scan(reverse=True)) == [row for _, row in reversed(rows)]
        assert table.get(*first) == model.get(first)


def test_cosines_are_exact_at_the_largest_values_and_across_chunks():
    matrix = np.random.default_rng(0).choice([-128, -127, 126, 127], (1500, 384))
    matrix[:2] = [[-128], [127]]
    squares = (matrix * matrix).sum(axis=1).astype(float)
    vectors = [row.astype(np.int8).tobytes() for row in matrix]
    expected = (matrix[:3] @ matrix.T) / np.sqrt(np.outer(squares[:3], squares))
    assert (cosines(vectors[:3], vectors) == expected).all()


def test_a_scan_that_was_left_early_does_not_keep_a_closed_store_locked(tmp_path):
    with closing(RocksStore.writer(tmp_path / "db", wait=0)) as store:
        store.write([(b"a", b"1"), (b"b", b"2")])
        assert next(store.scan(b"", b"z", reverse=False)) == (b"a", b"1")
    with closing(RocksStore.writer(tmp_path / "db", wait=0)) as store:
        assert store.get(b"b") == b"2"
