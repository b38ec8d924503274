import gzip
import math
import random
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import phrase_scorer
from moses_bridge.core.words import canonical
from moses_bridge.formats.nbest.nbest_lines import read_nbest
from moses_bridge.io.writing import write_lines
from phrase_scorer.text.vocabulary import VocabularyConfig, learn_vocabularies
from tests.support import run
from tests.training.commands import small, train, translate

SOURCE, TARGET = "a1 a2 n0 v1 n2", "N0 A2 A1 N2 V1"


def test_one_line_out_per_line_in_in_order(task, trained):
    sources = (task / "test.source").read_text().splitlines() * 10
    sources[3] = sources[-1] = ""
    model = trained("rnnsearch")
    lines = translate(model, "\n".join(sources) + "\n", "--threads", 2).split("\n")[:-1]
    assert len(lines) == 600
    for number in (0, 3, 300, 598, 599):
        assert translate(model, sources[number] + "\n") == lines[number] + "\n"
    assert lines[3] == ""
    assert translate(model, "") == ""


@pytest.mark.parametrize(
    "data",
    [
        gzip.compress(SOURCE.encode()),
        f"{SOURCE}\r\n".encode("utf-16"),
        f"\ufeff {SOURCE}  \n".replace(" ", "\t").encode(),
    ],
    ids=["gzip", "UTF-16", "tabs"],
)
def test_variants_of_the_input_translate_alike(trained, data):
    assert translate(trained("rnnsearch"), data) == f"{TARGET}\n"


@pytest.mark.parametrize(
    "members", [["rnnsearch"], ["rnnsearch --right-to-left"], ["cho", "deep-att"]]
)
def test_an_nbest_list_is_ranked_and_holds_the_scores_that_score_gives(trained, members):
    models = [trained(*member.split()) for member in members]
    write_lines("source", [SOURCE, "", "n1 v0 n1"])
    phrase_scorer.translate(models, "source", "list", nbest=4)
    found = [line.hypothesis for line in read_nbest("list")]
    assert [h.sentence for h in found] == [0] * 4 + [1] + [2] * 4
    assert " ".join(found[0].words) == TARGET
    assert [h.total for h in found[:4]] == sorted((h.total for h in found[:4]), reverse=True)
    assert found[0].total == pytest.approx(found[0].dense[0] / 6, rel=1e-4)
    write_lines("source", [SOURCE] * 4)
    write_lines("target", [" ".join(h.words) for h in found[:4]])
    scores = phrase_scorer.score_text(models, source="source", target="target")
    assert scores.sentences == pytest.approx([h.dense[0] for h in found[:4]], abs=1e-3)


def test_samples_vary_with_the_seed_and_only_with_it(trained):
    def samples(*options):
        return translate(trained("cho"), f"{SOURCE}\n" * 40, "--sample", *options)

    assert samples() == samples("--threads", 1) != samples("--seed", 2)
    assert len(set(samples().splitlines())) > 3
    assert samples("--temperature", 0.01) == f"{TARGET}\n" * 40


@pytest.mark.parametrize("options", [[], ["--right-to-left"], ["--inverse"]])
def test_word_scores_are_in_reading_order_and_blame_the_wrong_word(trained, options):
    is_inverse = options == ["--inverse"]
    write_lines("source", [SOURCE.replace("a2", "a0") if is_inverse else SOURCE, ""])
    write_lines("target", [TARGET if is_inverse else TARGET.replace("A2", "A0"), ""])
    files = ["--model", trained("rnnsearch", *options), "--source=source", "--target=target"]
    result = run("hybrid-mt", "score", *files, "--per-word")
    words, empty = ([float(x) for x in line.split()] for line in result.stdout.splitlines())
    assert (len(words), len(empty), words.index(min(words))) == (6, 1, 1)
    totals = [float(x) for x in run("hybrid-mt", "score", *files).stdout.split()]
    assert totals == pytest.approx([sum(words), sum(empty)], abs=1e-4)
    perplexity = float(result.stderr.split("Perplexity: ")[1].split()[0])
    assert perplexity == pytest.approx(math.exp(-sum(totals) / 7), rel=1e-3)


def test_models_that_do_not_fit_together_are_refused(task, trained):
    train(task, "cho", "words", "--shortlist", 5, "--set", "updates=1")
    for other, message in [
        ("words", "vocabularies differ"),
        (trained("rnnsearch", "--right-to-left"), "right-to-left"),
    ]:
        result = run(
            "hybrid-mt", "translate", "--model", trained("cho"), "--model", other, status=2
        )
        assert message in result.stderr
    result = run("hybrid-mt", "translate", "--model", trained("cho"), "--alignments", status=2)
    assert "or a model with attention" in result.stderr


def train_with_names(architecture, *options):
    """Sentences of three words are reversed; one is a name that occurs only once."""
    generator, sources = random.Random(0), []
    for number in range(600):
        words = [f"w{generator.randrange(6)}" for _ in range(3)]
        words[generator.randrange(3)] = f"name{number}"
        sources.append(words)
    write_lines("source", map(" ".join, sources))
    write_lines("target", (" ".join(words[::-1]).upper() for words in sources))
    write_lines("links", ["0-2 1-1 2-0"] * 600)
    files = ["--source=source", "--target=target", "--alignment=links", "--shortlist=6"]
    run("hybrid-mt", "train", *small(architecture), *files, "--epochs=10", "-o", "model", *options)


@pytest.mark.parametrize("options", [[], ["--right-to-left"]])
def test_posunk_fills_in_unknown_words_without_attention(options):
    train_with_names("seq2seq", "--posunk", *options)
    text = "zoe w1 w2\nw1 name7 w2\nw1 w2 l&apos;eau\n"
    assert translate("model", text) == "W2 W1 zoe\nW2 NAME7 W1\nl&apos;eau W2 W1\n"
    assert translate("model", "zoe w1 w2\n", "--no-replace-unknown") == "W2 W1 <unk>\n"
    write_lines("dictionary", ["zoe Zed 0.1", "", "zoe Zoé 0.9"])
    assert translate("model", "zoe w1 w2\n", "--dictionary=dictionary") == "W2 W1 Zoé\n"


def test_attention_fills_in_unknown_words_and_gives_alignments():
    train_with_names("rnnsearch")
    assert translate("model", "name7 w1 w2\nw3 w1 zoe\n") == "W2 W1 NAME7\nzoe W1 W3\n"
    assert translate("model", "w1 zoe w2\n", "--alignments") == "W2 zoe W1 ||| 2-0 1-1 0-2\n"
    assert translate("model", "w1 ||| w2\n", "--nbest", 1).count("|||") == 3


def test_any_model_can_fill_a_table_column(trained):
    Path("table").write_text(f"{SOURCE} ||| {TARGET} ||| 1\n")
    models = [trained("seq2seq"), trained("deep-ed"), trained("rnnsearch", "--inverse")]
    phrase_scorer.score_table("table", "out", model=models)
    assert all(0.2 < float(score) < 1 for score in Path("out").read_text().split()[-3:])


ALPHABET = "abé'&\xa0\u2028"
PIECES = learn_vocabularies(
    [], [(ALPHABET, "abab", "abé")], VocabularyConfig(source_words=9, target_words=9, subwords=16)
)[1]


@given(st.lists(st.text(ALPHABET, min_size=1, max_size=6), max_size=5).map(tuple))
def test_subwords_spell_the_words_back_and_ignore_their_neighbours(words):
    ids = PIECES.encode(words)
    groups = [tuple(ids[group.start : group.stop]) for group in PIECES.group(ids)]
    assert groups == [PIECES.word_ids(word) for word in words]
    assert list(map(PIECES.spell, groups)) == list(map(canonical, words))
    variants = (unicodedata.normalize("NFD", word).replace("'", "&apos;") for word in words)
    assert PIECES.encode(tuple(variants)) == ids
