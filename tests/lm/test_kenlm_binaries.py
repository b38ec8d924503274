"""KenLM binaries of every kind against KenLM's own `query`, and damaged ones."""

import gzip
import math
import random
import re
import shlex
import struct
from base64 import b64decode, b64encode
from contextlib import suppress
from pathlib import Path

import pytest

from moses_bridge.core.errors import InputError
from moses_bridge.io.reading import DEFAULT_READING, ReadOptions
from moses_bridge.lm.ngram_loader import load_ngram_model
from moses_bridge.lm.ngram_scorer import LanguageModelScorer
from tests.decoding.toy import lm_score, random_lm, write_arpa
from tests.moses import moses_answer, run_moses
from tests.support import ROOT

FOLDER = ROOT / "tests" / "faults" / "lm"
WORDS = ["a", "été", "eight888", "a-word-of-over-sixteen-bytes", "x", "y"]
KINDS = {
    "probing": "-p 9 probing",  # with room for the suffixes that the pruned model lacks
    "trie": "trie",
    "quantised": "-q 4 -b 3 trie",
    "compressed": "-a 64 trie",
    "both": "-q 11 -b 9 -a 2 trie",
}


def load(data, options=DEFAULT_READING, **keywords):
    Path("binary").unlink(missing_ok=True)  # an earlier model may still have it mapped
    Path("binary").write_bytes(data)
    return load_ngram_model("binary", options, **keywords)


@pytest.mark.parametrize("order", [2, 5])
def test_every_kind_scores_as_in_kenlm(order):
    rng = random.Random(order)
    lm = random_lm(rng, order, WORDS)
    if order == 2:
        lm = {gram: scores for gram, scores in lm.items() if "<unk>" not in gram}
    write_arpa("arpa", lm, order)
    sentences = [rng.choices([*WORDS * 4, "new"], k=length % 12) for length in range(60)]
    text = "".join(" ".join(words) + "\n" for words in sentences)

    def ask(options):
        run_moses("build_binary", *shlex.split(options), "arpa", "built")
        totals = re.findall(r"Total: (\S+)", run_moses("query", "built", stdin=text))
        return {"file": b64encode(Path("built").read_bytes()).decode(), "totals": totals}

    answers = moses_answer(
        f"kenlm-order-{order}",
        lambda: {name: ask(options) for name, options in KINDS.items()},
        given=[Path("arpa"), text, KINDS],
    )
    for name, answer in answers.items():
        expected = [float(total) * math.log(10) for total in answer["totals"]]
        scores = load(b64decode(answer["file"])).score_all(sentences)
        assert list(scores) == pytest.approx(expected, rel=1e-5), name
    if order == 5:
        bigrams = {gram: (p, b * (len(gram) < 2)) for gram, (p, b) in lm.items() if len(gram) < 3}
        expected = [lm_score(bigrams, [*words, "</s>"]) for words in sentences]
        scores = load(b64decode(answers["trie"]["file"]), order=2).score_all(sentences)
        assert list(scores) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("kind", "error"), [("probing", 1e-4), ("trie", 1e-4), ("quantised", 0.2)])
def test_rescoring_reads_a_binary_as_its_arpa_file(kind, error):
    lines = (FOLDER / "small.arpa").read_text().splitlines()
    pairs = [
        ((), (*line.split("\t")[1].split(), "a\fb")) for line in lines[300:-2:9] if "\t" in line
    ]
    expected = LanguageModelScorer(FOLDER / "small.arpa", "LM").score(pairs)
    scores = LanguageModelScorer(FOLDER / f"small.{kind}.blm", "LM").score(pairs)
    assert scores == pytest.approx(expected, abs=error)


def test_words_are_looked_up_in_the_files_encoding():
    data = (FOLDER / "small.trie.blm").read_bytes()
    word = re.search(r"\t(\S*é\S*)\t", (FOLDER / "small.arpa").read_text())[1]
    assert word in load(data)
    latin = load(data, ReadOptions("latin-1"))
    assert [w in latin for w in (word.encode().decode("latin-1"), word, "€")] == [
        True,
        False,
        False,
    ]


def edited(kind, at, new):
    data = (FOLDER / f"small.{kind}.blm").read_bytes()
    return data[:at] + new + data[at + len(new) :]


def test_a_binary_without_its_list_of_words_is_read_to_its_last_byte():
    whole = edited("probing", 100, b"\0")
    sentences = [line.split()[1:] for line in (FOLDER / "small.arpa").read_text().splitlines()]
    expected = list(load(whole).score_all(sentences))
    assert list(load(whole[: whole.rindex(b"<unk>\0")]).score_all(sentences)) == expected


REFUSED = {
    "'format version 4', not format version 5": edited("trie", 49, b"4"),
    "build_binary did not finish": edited("trie", 34, b"incomplete\n"),
    "big-endian": edited("trie", 60, struct.pack(">f", 1)),
    "its kind of model": edited("trie", 96, b"\7"),
    "its number of n-grams": edited("probing", 116, struct.pack("<Q", 2**62)),
    "its size of the hash tables": edited("probing", 92, struct.pack("<f", math.inf)),
    "it has 5,000 bytes, but needs at least": edited("quantised", 0, b"")[:5000],
    "its list of words is incomplete": edited("probing", 0, b"")[:-1],
    "compressed or comes through a pipe": gzip.compress(edited("trie", 0, b"")),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_binary_is_refused_with_the_cause(cause):
    with pytest.raises(InputError, match=f"^binary: .*{cause}"):
        load(REFUSED[cause])


@pytest.mark.parametrize("kind", ["probing", "trie", "quantised"])
def test_changed_bytes_give_finite_scores_or_a_refusal(kind):
    rng, original, loaded = random.Random(1), edited(kind, 0, b""), 0
    sentences = [line.split()[1:] for line in (FOLDER / "small.arpa").read_text().splitlines()]
    for _ in range(150):
        data = bytearray(original)
        for _ in range(rng.choice([1, 3, 30])):
            at = rng.randrange(rng.choice([200, *[len(data) - 1500] * 9]))
            length = rng.choice([1, 1, 8, 200])
            data[at : at + length] = rng.choice([rng.randbytes(length), b"\xff" * length])
        with suppress(InputError):
            assert all(map(math.isfinite, load(data).score_all(sentences[::4])))
            loaded += 1
    assert 20 < loaded < 150
