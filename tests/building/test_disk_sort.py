import io
import tracemalloc
from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from moses_bridge.building.disk_sort import DiskSorter, whole_groups

RECORD = np.dtype([("group", ">u4"), ("item", ">u2"), ("counts", np.uint32)])
numbers = st.sampled_from([0, 1, 255, 256, 257, 65535])  # zero bytes at either end of a key


@given(
    st.lists(st.lists(st.tuples(numbers, numbers, st.integers(1, 9)), max_size=12), max_size=12),
    st.integers(0, 30),
    st.integers(1, 10),
)
def test_merges_to_sorted_sums_in_whole_groups(portions, capacity, block_size):
    sorter = DiskSorter(io.BytesIO(), RECORD, "item", capacity)
    sums = Counter()
    for portion in portions:
        sorter.add(np.array(portion, RECORD))
        for group, item, count in portion:
            sums[group, item] += count
    blocks = list(whole_groups(sorter.sorted_blocks(), "group", block_size))
    records = [record for block in blocks for record in block.tolist()]
    assert records == [(*key, count) for key, count in sorted(sums.items())]
    assert sum(len(set(block["group"])) for block in blocks) == len({key[0] for key in sums})


def test_memory_follows_the_capacity_and_not_the_data(tmp_path):
    random = np.random.default_rng(1)
    with (tmp_path / "runs").open("w+b") as file:
        sorter = DiskSorter(file, RECORD, "item", capacity=5000)
        tracemalloc.start()
        for _ in range(300):
            records = np.ones(1000, RECORD)
            records["group"] = random.integers(2**32, size=len(records))
            sorter.add(records)
        total = sum(int(block["counts"].sum()) for block in sorter.sorted_blocks())
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert total == 300_000
    assert peak < total * RECORD.itemsize / 5
