import random
from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy.special import gammaln

from moses_bridge.building import align, sampler
from moses_bridge.building import system_writer as system
from moses_bridge.core.ragged import Ragged
from tests.building.builds import build, lines_of, models_in


def links_in(path, limit=None):
    return [
        {tuple(map(int, link.split(b"-"))) for link in line.split()}
        for line in lines_of(path)[:limit]
    ]


def cipher(size):
    """A language pair whose alignment is known: capitals, with the first two words swapped."""
    generator = random.Random(1)
    sentences = [generator.sample("abcdefghijklmnop", generator.randint(3, 5)) for _ in range(size)]
    texts = {
        "source": "".join(" ".join(words) + "\n" for words in sentences),
        "target": "".join(" ".join([b, a, *rest]).upper() + "\n" for a, b, *rest in sentences),
    }
    return texts, [{(0, 1), (1, 0), *((i, i) for i in range(2, len(s)))} for s in sentences]


def test_finds_a_known_alignment_and_keeps_a_line_for_each_dropped_pair():
    texts, truth = cipher(100)
    source = texts["source"] + "\n" + "a " * 81 + "\na\n"
    target = texts["target"] + "A\n" + "A " * 81 + "\n" + "A " * 10 + "\n"
    result = build(source=source, target=target, links=None)
    assert "dropped 3 of 103 pairs: 1 with an empty side (first on line 101)" in result.stderr
    assert links_in("system/alignment.gz") == [*truth, set(), set(), set()]
    again = ("--alignment", "system/alignment.gz", "--max-length", 80)
    build(*again, source=source, target=target, links=None, output="again")
    assert models_in("again") == models_in("system")


def test_the_seed_decides_the_alignment_and_threads_do_not(sample):
    source, target = (b"\n".join(lines_of(sample / name)[:40]) for name in ("train.en", "train.fr"))
    found = []
    for options in (("--threads", 1), ("--threads", 2), ("--seed", 2**32 - 1)):
        build(*options, "--overwrite", source=source, target=target, links=None)
        found.append(links_in("system/alignment.gz"))
    assert found[0] == found[1] != found[2]


def test_a_rerun_keeps_the_alignment(monkeypatch):
    texts = cipher(20)[0]
    texts = {"source": "\n" + texts["source"], "target": "A\n" + texts["target"], "links": None}
    build(**texts, output="whole")
    with monkeypatch.context() as patch:
        patch.setattr(system, "write_tables", lambda *_, **__: signal_interrupt())
        assert build(**texts, status=1).stderr.endswith("Aborted!\n")
    monkeypatch.delattr(system, "align")
    assert "Keeping alignment.gz" in build(**texts).stderr
    assert models_in("system") == models_in("whole")


def signal_interrupt():
    raise KeyboardInterrupt


def test_symmetrising_by_hand():
    # Both agree on 0-0, from which 1-1 and then 1-2 grow. Of the distant links, 4-4 joins two
    # unaligned words and is added last; 3-0 is not, since target word 0 has a link.
    links = align.symmetrise(Ragged.of([[1, 2, 2, 0, 5]]), Ragged.of([[1, 0, 0, 1, 0]]))
    assert list(links) == [[[0, 0], [1, 1], [1, 2], [4, 4]]]


def test_symmetrising_gives_the_reference_alignment(shared):
    names = ("train.forward.align.gz", "train.reverse.align.gz", "train.align.gz")
    forward, reverse, expected = (links_in(shared / "moses-run" / name, 2000) for name in names)
    of_target, of_source = np.zeros((2, 2000, 60), int)
    for row in range(2000):
        for source, target in forward[row]:
            of_target[row, target] = source + 1
        for source, target in reverse[row]:
            of_source[row, source] = target + 1
    found = align.symmetrise(Ragged.of(of_target), Ragged.of(of_source))
    assert [list(map(tuple, links)) for links in found] == list(map(sorted, expected))


def test_pairs_with_an_empty_side_get_no_links():
    source, target = Ragged.of([[0], [], [0, 1], []]), Ragged.of([[0], [0, 1], [], []])
    assert list(align.align(source, target, seed=1, threads=1))[1:] == [[], [], []]
    for other in (Ragged.of([[0]]), Ragged.of([[]])):
        assert list(align.align(Ragged.of([[]]), other, seed=1, threads=1)) == [[]]


def test_the_sampler_draws_from_the_models_posterior():
    """The posterior of every alignment by brute force, with jumps and fertilities held fixed."""
    given, explained = [[0, 1], [1]], [[0, 1], [0]]
    drawing = sampler.Sampler(Ragged.of(given), Ragged.of(explained), [1], chains=1)
    chains, generator = drawing._chains, np.random.default_rng(1)
    chains.jumps[:] = generator.uniform(0.3, 1, chains.jumps.shape)
    chains.gains[:] = generator.uniform(0.3, 2, chains.gains.shape)
    jumps, gains, prior = chains.jumps[0], chains.gains[0], sampler._WORD_PRIOR

    def weight(partners):
        counts, factor = np.zeros((3, 2)), 1.0
        for words, others, links in zip(
            given, explained, (partners[:2], partners[2:]), strict=True
        ):
            for other, link in zip(others, links, strict=True):
                counts[words[link - 1] if link else -1, other] += 1
            path = [0, *filter(None, links), len(words) + 1]
            factor *= jumps[len(jumps) // 2 + np.diff(path)].prod() * 0.2 ** links.count(0)
            for position, word in enumerate(words, 1):
                factor *= gains[word, : links.count(position)].prod()
        logs = gammaln(counts + prior).sum() - gammaln(counts.sum(1) + 2 * prior).sum()
        return factor * np.exp(logs)

    states, seen = list(product(range(3), range(3), range(2))), Counter()
    for _ in range(20_000):
        drawing.sweep(sampler.WORDS)
        seen[tuple(chains.partners[0])] += 1 / 20_000
    weights = np.array([weight(state) for state in states])
    assert [seen[state] for state in states] == pytest.approx(weights / weights.sum(), abs=0.015)
