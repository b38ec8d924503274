"""Text comes back from a model's tokens and pieces as it went in."""

import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moses_bridge.core.words import canonical, escape, split_words
from moses_bridge.io.reading import ReadOptions, read_lines
from moses_bridge.text.parallel_corpus import ParallelCorpus, ParallelText, TextOptions
from moses_bridge.text.reversible_text import JOIN, NO_CAPITAL, SPACE, ReversibleText
from phrase_scorer.models.architectures import sentence_recipe
from phrase_scorer.models.description import ModelManifest, save_description
from phrase_scorer.models.model_folder import WEIGHTS
from phrase_scorer.models.storage import load_model, save_tensors
from phrase_scorer.text.vocabulary import VocabularyConfig, learn_vocabularies
from phrase_scorer.training.sentence_training import model_for
from tests.support import ROOT

FAULTS = ROOT / "tests" / "faults"
SCRIPTS = {
    "hi": "क्\u200dष और \u095bरा हिन्दी।",  # a joiner, and a letter that NFC decomposes
    "fa": "من نمی\u200cخورم، چر\u0627؟",
    "ar": "عَل\u0651\u064eمَ",  # marks in the order of typing, which is not that of NFC
    "zh": "他说\uff1a“你好\uff0c世界。”",
    "fr": "«\xa0L\u2019eau\u202f?\xa0» dit-il… 1\xa0000,5\xa0€",
    "de": "„ßig“ \u2013 z.\xa0B. iPhone, d.h. so",
    "en": "iPhones & 'R&amp;D' [sic] | <s> 👩\u200d💻 ❤\ufe0f cafe\u0301 ▁",
}


def stored(target, language=None, **sizes):
    """An untrained model of this text, after it has been written and read."""
    recipe = sentence_recipe("cho", "default", {"hidden": 2, "embedding": 2, "maxout": 2, **sizes})
    options = TextOptions(kind="raw" if language else "tokens", languages=(language, language))
    pairs = [(line, line) for _, line in read_lines(target)]
    corpus = ParallelCorpus.learn(ParallelText(pairs, (target, target)), options)
    model = model_for(corpus, ModelManifest(recipe=recipe, unit="sentence"))
    save_description(model, Path())
    save_tensors(dict(model.network.named_parameters()), Path(WEIGHTS))
    return load_model(".")


def through_ids(vocabulary, words):
    ids = vocabulary.encode(words)
    return [vocabulary.spell(ids[group.start : group.stop]) for group in vocabulary.group(ids)]


def round_trip(model, line):
    sentence = model.pipeline.sentence(line, ReadOptions(), "text", 1)
    words = through_ids(model.target.vocabulary, sentence.words)
    return model.pipeline.restore(tuple(map(escape, words)), sentence)


@pytest.mark.parametrize(
    ("folder", "suffix", "language"),
    [
        ("pieces", "fr", None),
        ("scripts", "th", "th"),
        ("scripts", "ka", "ka"),
        ("addresses", "en", "en"),
    ],
)
def test_a_stored_model_can_spell_its_training_text(folder, suffix, language):
    model = stored(FAULTS / folder / f"train.{suffix}", language)
    wanted = (FAULTS / folder / f"want.{suffix}").read_text().splitlines()
    assert [round_trip(model, line) for line in wanted] == wanted


@pytest.mark.parametrize("subwords", [0, 50])
@pytest.mark.parametrize(("language", "line"), SCRIPTS.items(), ids=SCRIPTS)
def test_marks_joiners_quotes_and_odd_spaces_come_back(language, line, subwords):
    Path("text").write_text(line)
    assert round_trip(stored("text", language, subwords=subwords), line) == line


AWKWARD = f"你ก①aAiIİ\u0131ßǅǆა1.,!'\u2019\"-(&;| \t\xa0\u0301\u200d\u037e{JOIN}{SPACE}{NO_CAPITAL}"
LINES = st.text(AWKWARD, max_size=20) | st.text(max_size=20)


@settings(max_examples=100)
@given(st.sampled_from(["en", "fr", "tr"]), st.lists(LINES, max_size=4), LINES, st.booleans())
def test_any_line_is_restored_whatever_was_learned(language, training, unseen, is_fine):
    text = ReversibleText(ReversibleText.learn(language, training), is_fine)
    for line in (*training, unseen):
        words = text.prepare(line)
        assert words == split_words(" ".join(words))
        restored = text.restore(tuple(escape(canonical(word)) for word in words))
        expected = " ".join(split_words(line))
        assert unicodedata.normalize("NFD", restored) == unicodedata.normalize("NFD", expected)


@pytest.mark.parametrize(
    ("language", "lines", "tokens"),
    [
        (
            "en",
            ["Cats don't see cats, Anna.", "Anna sees (Anna)."],
            "cats don &apos;t see cats , Anna .",
        ),
        (
            "fr",
            ["L'eau vaut 1,5. L'eau, c'est l'eau !"],
            "l&apos; eau vaut 1,5 . l&apos; eau , c&apos; est l&apos; eau !",
        ),
        ("tr", ["İyi, iyi."], "iyi , iyi ."),
        ("en", ["all in lower case."], "all in lower case ."),
    ],
)
def test_usual_text_gets_the_tokens_of_moses_and_no_markers(language, lines, tokens):
    assert (
        " ".join(ReversibleText(ReversibleText.learn(language, lines)).prepare(lines[0])) == tokens
    )


def test_misplaced_markers_are_ignored():
    text = ReversibleText(ReversibleText.learn("en", ["A cat."]))
    assert text.restore((SPACE, JOIN, "a", NO_CAPITAL, "cat", ".", JOIN)) == "A cat."


RESERVED = [
    "▁",
    "▅",
    "\0",
    "\x1f",
    "\udce9",
    "<unk>",
    "</s>",
    "\U00102581",
    "\U0010fffd",
    "\ufffd",
    "\r",
]


def pieces_of(words):
    config = VocabularyConfig(source_words=9, target_words=9, subwords=30)
    return learn_vocabularies([], [tuple(words)], config)[1]


@pytest.mark.parametrize("word", [*RESERVED, "ก" * 1400], ids=lambda word: ascii(word[:5]))
def test_subwords_keep_what_sentencepiece_reserves(word):
    assert through_ids(pieces_of([word]), (word, word * 2)) == [word, word * 2]


@given(st.lists(st.lists(st.sampled_from([*RESERVED, "a"]), min_size=1, max_size=4).map("".join)))
def test_subwords_keep_any_mixture_of_it(words):
    assert through_ids(pieces_of([*RESERVED, "a"]), words) == words
