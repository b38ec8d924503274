"""Recombined lines, against every crossing found by brute force."""

from itertools import product

from hypothesis import given
from hypothesis import strategies as st

from moses_bridge.distilling.recombining import lines_wanted, recombined

LINES = st.lists(st.lists(st.sampled_from("abcde"), max_size=8).map(" ".join), max_size=6)


@given(LINES, st.integers(0, 60))
def test_each_line_is_a_new_crossing_at_a_shared_word(lines, count):
    crossings = {
        " ".join(first[:i] + second[j:])
        for first, second in product(map(str.split, lines), repeat=2)
        for i, j in product(range(2, len(first) - 2), range(2, len(second) - 2))
        if first[i] == second[j]
    }
    made = recombined(lines, count)
    assert set(made) <= crossings - set(lines)
    assert len(set(made)) == len(made) <= min(count, 8 * len(lines))
    assert made == recombined(iter(lines), count)


def test_two_lines_give_both_crossings():
    made = recombined(["a dog in the park", "two cats in a box", "too short"], 100)
    assert sorted(made) == ["a dog in a box", "two cats in the park"]


def test_a_text_is_filled_up_to_the_count():
    assert len(recombined((f"{n} {n} and {n} {n}" for n in range(100)), 300)) == 300


def test_a_large_text_wants_none():
    assert list(map(lines_wanted, (29_000, 100_000, 5_000_000))) == [213_000, 0, 0]
