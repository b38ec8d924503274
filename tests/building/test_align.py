import random
from importlib.util import find_spec
from pathlib import Path

import pytest

from moses_bridge.building import align
from moses_bridge.building import system_writer as system
from tests.building.builds import build, lines_of, models_in
from tests.support import run

needs_aligner = pytest.mark.skipif(not find_spec("thot"), reason="sil-thot is not installed")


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


@needs_aligner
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


@needs_aligner
def test_the_seed_decides_the_alignment_and_threads_do_not(sample):
    source, target = (b"\n".join(lines_of(sample / name)[:40]) for name in ("train.en", "train.fr"))
    found = []
    for options in (("--threads", 1), ("--threads", 2), ("--seed", 2**32 - 1)):
        build(*options, "--overwrite", source=source, target=target, links=None)
        found.append(links_in("system/alignment.gz"))
    assert found[0] == found[1] != found[2]


@needs_aligner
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


@needs_aligner
def test_symmetrising_by_hand():
    # Both agree on 0-0, from which 1-1 and then 1-2 grow. Of the distant links, 4-4 joins two
    # unaligned words and is added last; 3-0 is not, since target word 0 has a link.
    links = align.symmetrise(of_target=[1, 2, 2, 0, 5], of_source=[1, 0, 0, 1, 0])
    assert links == [(0, 0), (1, 1), (1, 2), (4, 4)]


@needs_aligner
def test_symmetrising_gives_the_reference_alignment(shared):
    names = ("train.forward.align.gz", "train.reverse.align.gz", "train.align.gz")
    alignments = [links_in(shared / "moses-run" / name, 2000) for name in names]
    for forward, reverse, expected in zip(*alignments, strict=True):
        of_target, of_source = [0] * 60, [0] * 60
        for source, target in forward:
            of_target[target] = source + 1
        for source, target in reverse:
            of_source[source] = target + 1
        assert set(align.symmetrise(of_target, of_source)) == expected


@needs_aligner
def test_a_failing_aligner_is_reported(monkeypatch):
    monkeypatch.setattr(align.sampler, "save_side", lambda *_: None)
    result = build("--threads", 2, links=None, status=1)
    assert "the word aligner stopped with status 1: FileNotFoundError" in result.stderr
    assert not list(Path("system").iterdir())


def test_without_the_aligner_an_alignment_is_asked_for_and_suffices(monkeypatch):
    monkeypatch.setattr(align, "find_spec", lambda _: None)
    assert "Give --alignment" in build(links=None, status=2).stderr
    build()
    translated = run("hybrid-decoder", "-f", "system/moses.ini", stdin="the black cat\n")
    assert translated.stdout.split() == ["le", "chat", "noir"]
