import tracemalloc
from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from moses_bridge.io.disk_sort import RecordFile, SortSpace, whole_groups

RECORD = np.dtype([("group", ">u4"), ("item", ">u2"), ("counts", np.uint32)])
numbers = st.sampled_from([0, 1, 255, 256, 257, 65535])  # zero bytes at either end of a key


@given(
    st.lists(st.lists(st.tuples(numbers, numbers, st.integers(1, 9)), max_size=12), max_size=12),
    st.integers(0, 2000),
    st.integers(1, 10),
)
def test_merges_to_sorted_sums_in_whole_groups(portions, memory, block_size):
    sums = Counter()
    for portion in portions:
        for group, item, count in portion:
            sums[group, item] += count
    with SortSpace(None, memory) as scratch:
        merged = scratch.sort((np.array(portion, RECORD) for portion in portions), "item")
        blocks = list(whole_groups(merged, "group", block_size))
    records = [record for block in blocks for record in block.tolist()]
    assert records == [(*key, count) for key, count in sorted(sums.items())]
    assert sum(len(set(block["group"])) for block in blocks) == len({key[0] for key in sums})


def test_memory_follows_the_budget_and_not_the_data(tmp_path):
    random = np.random.default_rng(1)

    def blocks():
        for _ in range(300):
            records = np.ones(1000, RECORD)
            records["group"] = random.integers(2**32, size=len(records))
            yield records

    with SortSpace(tmp_path, 400_000) as scratch:
        tracemalloc.start()
        total = sum(int(block["counts"].sum()) for block in scratch.sort(blocks(), "item"))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert total == 300_000
    assert peak < total * RECORD.itemsize / 5
    assert not list(tmp_path.iterdir())


def test_runs_that_do_not_overlap_are_read_at_most_twice(monkeypatch):
    records, read, counts = np.ones(20_000, RECORD), RecordFile.read, []
    records["group"] = np.arange(len(records))
    monkeypatch.setattr(RecordFile, "read", lambda *given: counts.append(given[2]) or read(*given))
    with SortSpace(None, 30_000) as scratch:
        blocks = list(scratch.sort(np.split(records[::-1].copy(), 200), "item"))
    assert np.concatenate([block["group"] for block in blocks]).tolist() == list(range(20_000))
    assert sum(counts) <= 2 * len(records)
