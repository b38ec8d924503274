"""A corpus keeps its lines' numbers and its links through cleaning, and needs no file."""

from pathlib import Path

import pytest

from moses_bridge.building.system_writer import BuildOptions, write_system
from moses_bridge.core.errors import InputError
from moses_bridge.io.reading import DEFAULT_READING
from moses_bridge.text.parallel_corpus import ParallelCorpus, ParallelText, TextOptions
from tests.building.builds import lines_of

PAIRS = [("a b", "x y"), ("", "z"), ("c c c", "w w w"), ("b", "y v")]


def cleaned(links):
    Path("links").write_text(links)
    corpus = ParallelCorpus.learn(ParallelText(PAIRS, ("en", "fr")), TextOptions())
    return corpus.cleaned(None).cleaned(2).with_alignment("links", DEFAULT_READING)


def test_links_follow_their_pairs_through_cleaning_and_inverting(caplog):
    corpus = cleaned("0-1 1-0\n\n2-2\n0-1\n").inverted()
    assert caplog.messages[-1] == "fr: dropped 1 of 3 pairs: 1 of over 2 words (first on line 3)."
    assert list(corpus.pairs) == [(("x", "y"), ("a", "b")), (("y", "v"), ("b",))]
    assert list(corpus.links) == [[[1, 0], [0, 1]], [[1, 0]]]


def test_a_bad_link_is_named_by_its_line_in_the_file():
    with pytest.raises(InputError, match="links:4: the link 1-0 lies outside"):
        cleaned("0-0\n\n0-0\n1-0\n")


def test_a_system_is_built_from_pairs_in_memory():
    write_system(cleaned("0-0 1-1\n\n0-0\n0-0 0-1\n"), Path("out"), BuildOptions(order=2))
    pairs = [tuple(line.split(b" ||| ")[:2]) for line in lines_of("out/phrase-table.gz")]
    assert set(pairs) == {(b"a", b"x"), (b"a b", b"x y"), (b"b", b"y"), (b"b", b"y v")}
