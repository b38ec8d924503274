"""The tables beside their definitions, worked out by brute force."""

import math
import tempfile
from collections import Counter, defaultdict
from itertools import combinations_with_replacement, product
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moses_bridge.building import pair_scorer, table_writer
from moses_bridge.building.pair_scorer import TableOptions
from moses_bridge.core.encoded_text import EncodedText
from moses_bridge.core.errors import InputError
from moses_bridge.formats.alignment import encode_links
from tests.building.builds import lines_of

# Words that sort before and after the separator, and one that begins another.
sentences = st.lists(st.sampled_from(["a", "a!", "~", "é"]), min_size=1, max_size=10)


@st.composite
def aligned_pairs(draw):
    source, target = draw(sentences), draw(sentences)
    link = st.tuples(st.integers(0, len(source) - 1), st.integers(0, len(target) - 1))
    return source, target, draw(st.sets(link, max_size=6))


def spans(words, width):
    ends = combinations_with_replacement(range(len(words)), 2)
    return [range(first, last + 1) for first, last in ends if last - first < width]


def orientation(in_order, crossed):
    return 2 if in_order == crossed else int(crossed)


def occurrences(corpus, width):
    """{(source phrase, target phrase): [(links, backward orientation, forward orientation)]}"""
    found = defaultdict(list)
    for source, target, links in corpus:
        corners = links | {(-1, -1), (len(source), len(target))}
        for f, e in product(spans(source, width), spans(target, width)):
            inside = {(i - f[0], j - e[0]) for i, j in links if i in f}
            if inside and all((i in f) == (j in e) for i, j in links):
                left, right, before, after = f[0] - 1, f[-1] + 1, e[0] - 1, e[-1] + 1
                backward = orientation((left, before) in corners, (right, before) in corners)
                forward = orientation((right, after) in corners, (left, after) in corners)
                pair = tuple(source[i] for i in f), tuple(target[j] for j in e)
                found[pair].append((inside, backward, forward))
    return found


def word_table(corpus):
    counts = defaultdict(Counter)
    for source, target, links in corpus:
        for i, word in enumerate(source):
            counts[word].update([target[j] for k, j in links if k == i] or [None])
        counts[None].update(w for j, w in enumerate(target) if all(j != k for _, k in links))
    return lambda f, e: round(counts[f][e] / counts[f].total(), 7)


def lexical_weight(source, target, alignments, probability):
    """The weight under the commonest alignment, and that alignment as it is printed."""
    seen = Counter(
        tuple(tuple(sorted(i for i, k in links if k == j)) for j in range(len(target)))
        for links in alignments
    )
    best = max(seen, key=lambda alignment: (seen[alignment], alignment))
    weight = math.prod(
        sum(probability(source[i], word) for i in linked) / len(linked)
        if linked
        else probability(None, word)
        for word, linked in zip(target, best, strict=True)
    )
    return weight, " ".join(f"{i}-{j}" for j, linked in enumerate(best) for i in linked)


def flipped(links):
    return {(j, i) for i, j in links}


def write(corpus, width, sort_bytes):
    sources, targets, links = zip(*corpus, strict=True)
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.multiple(pair_scorer, _BATCH_WORDS=25, _BLOCK_RECORDS=20),
    ):
        paths = Path(folder, "phrases.gz"), Path(folder, "reordering.gz")
        table_writer.write_tables(
            EncodedText.of(sources),
            EncodedText.of(targets),
            encode_links(links),
            *paths,
            TableOptions(width, sort_bytes, "utf-8"),
        )
        return [lines_of(path) for path in paths]


@given(
    st.lists(aligned_pairs(), min_size=1, max_size=6),
    st.sampled_from([1, 2, 3, 7, 9, 20]),
    st.sampled_from([20_000, 10**7]),
)
def test_every_field_of_every_line(corpus, width, sort_bytes):
    found = occurrences(corpus, width)
    if not found:
        with pytest.raises(InputError, match="no phrase pair"):
            write(corpus, width, sort_bytes)
        return
    phrase_lines, reordering_lines = write(corpus, width, sort_bytes)
    assert phrase_lines == sorted(set(phrase_lines))
    assert len(phrase_lines) == len(found)
    direct = word_table(corpus)
    inverse = word_table([(target, source, flipped(links)) for source, target, links in corpus])
    source_counts = Counter(f for (f, _), seen in found.items() for _ in seen)
    target_counts = Counter(e for (_, e), seen in found.items() for _ in seen)
    for phrase_line, reordering_line in zip(phrase_lines, reordering_lines, strict=True):
        *phrases, scores, printed_links, counts, _ = phrase_line.decode().split(" ||| ")
        f, e = (tuple(phrase.split(" ")) for phrase in phrases)
        alignments, *directions = zip(*found[f, e], strict=True)
        joint = len(alignments)
        weight, links = lexical_weight(f, e, alignments, direct)
        inverse_weight, _ = lexical_weight(e, f, map(flipped, alignments), inverse)
        expected = [joint / target_counts[e], inverse_weight, joint / source_counts[f], weight]
        assert list(map(float, scores.split())) == pytest.approx(expected, rel=1e-5, abs=0)
        assert printed_links == links
        assert counts == f"{target_counts[e]} {source_counts[f]} {joint}"
        shares = [(seen.count(k) + 0.5) / (joint + 1.5) for seen in directions for k in range(3)]
        columns = " ".join(f"{share:g}" for share in shares)
        assert reordering_line.decode() == " ||| ".join([*phrases, columns])
