"""The compiled tokeniser against Python's own splitting and parsing."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from moses_bridge.core.hashing import word_hashes
from moses_bridge.core.words import NUMBER, split_words
from moses_bridge.formats.tokens import Tokens
from moses_bridge.io.blocks import Block

PIECES = st.sampled_from([*" \t\r\f|aé\udcff", "|||", " ||| "])


@given(st.lists(st.lists(PIECES).map("".join), min_size=1), st.sampled_from([1, 3]))
def test_fields_and_words_are_those_that_python_finds(lines, fields):
    tokens = Tokens(Block.at(1, "".join(f"{line}\n" for line in lines)), fields)
    for row, line in enumerate(text.removesuffix("\r") for text in lines):
        parts = line.split("|||") if fields > 1 else [line]
        assert (tokens.line(row), tokens.field_counts[row]) == (line, len(parts))
        for field, part in enumerate([*parts, "", ""][:fields]):
            found = np.arange(*tokens.firsts[field : field + 2, row])
            assert tuple(map(tokens.word, found)) == split_words(part)
            assert list(tokens.hashes(found)) == list(word_hashes(split_words(part)))


@given(st.lists(st.text("0019.e+-Ex", min_size=1, max_size=6) | st.floats(-1e30, -1e-30).map(str)))
def test_a_number_is_read_as_by_python_or_left_to_it(texts):
    values = Tokens(Block.at(1, " ".join(texts) + "\n")).numbers(np.arange(len(texts)))
    for text, value in zip(texts, values, strict=True):
        if not NUMBER.fullmatch(text):
            assert math.isnan(value)
        elif not math.isnan(value) or abs(int(text.lower().partition("e")[2] or 0)) < 70:
            assert value == pytest.approx(float(text), rel=1e-14, abs=0)
