"""What training does for a small corpus: fitted settings, and examples made of phrase pairs."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import phrase_scorer
from moses_bridge.formats.alignment import link_rows
from moses_bridge.text.parallel_corpus import ParallelCorpus, ParallelText
from moses_bridge.text.text_pipeline import TextPipeline
from phrase_scorer.models.architectures import ARCHITECTURES, sentence_recipe
from phrase_scorer.models.description import read_manifest
from phrase_scorer.models.small_corpus import FITTED_SETTINGS, fit_to_corpus
from phrase_scorer.training.phrase_examples import phrase_examples
from tests.support import SAMPLE
from tests.training.commands import small_settings

SOURCE, TARGET = "abcde", "VWXYZ"
LINKS = st.sets(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=6)


def brute_force(links):
    """Spans that no link leaves, and whose four edge words are linked."""
    spans = [range(first, end) for end in range(1, 6) for first in range(end)]
    sources, targets = map(set, zip(*links, strict=True))
    return {
        (SOURCE[s.start : s.stop], TARGET[t.start : t.stop])
        for s in spans
        for t in spans
        if all((i in s) == (j in t) for i, j in links)
        and {s[0], s[-1]} <= sources
        and {t[0], t[-1]} <= targets
    }


def is_chain(source, target, parts, most=4):
    return (source, target) == ("", "") or any(
        is_chain(source[len(s) :], target[len(t) :], parts, most - 1)
        for s, t in parts
        if most and source.startswith(s) and target.startswith(t)
    )


@given(LINKS)
def test_the_examples_are_the_linked_phrase_pairs_and_short_chains_of_them(links):
    text = ParallelText([(" ".join(SOURCE), " ".join(TARGET))], ("source", "target"))
    corpus = replace(ParallelCorpus.of(text, TextPipeline()), links=link_rows([sorted(links)]))
    examples = [("".join(s), "".join(t)) for s, t in phrase_examples(corpus, longest=9)]
    phrases = brute_force(links)
    assert sorted(examples[: len(phrases)]) == sorted(phrases)
    for source, target in examples[len(phrases) :]:
        assert is_chain(source, target, phrases | {(SOURCE, TARGET)})
        assert max(len(source), len(target)) <= 9


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_large_corpus_and_stated_settings_keep_the_recipe(architecture):
    recipe = sentence_recipe(architecture, "default", {})
    assert fit_to_corpus(recipe, (), 3_000_000) == recipe
    assert fit_to_corpus(recipe, FITTED_SETTINGS, 50_000) == recipe


@pytest.mark.parametrize("stated", [{"subwords": 0}, {"joint": False}, {"tied": False}])
def test_copying_gives_way_to_the_users_settings(stated):
    recipe = fit_to_corpus(sentence_recipe("rnnsearch", "default", stated), stated, 50_000)
    assert recipe.model.jumps and not recipe.model.copying


def test_fitted_models_of_other_architectures_form_an_ensemble_and_are_not_trained_again(caplog):
    def train(architecture):
        files = {"source": SAMPLE / "train.en", "target": SAMPLE / "train.fr"}
        settings = small_settings(architecture, 4) | {"updates": 1}
        links = SAMPLE / "train.align.gz"
        return phrase_scorer.train(
            architecture, architecture, **files, alignment=links, set=settings
        )

    models = list(map(train, ["rnnsearch", "transformer", "cho"]))
    recipe = read_manifest("rnnsearch").recipe
    assert recipe.model.copying and recipe.training.phrase_pairs and recipe.model.embedding == 4
    assert recipe.vocabulary.subwords < 4000
    assert all(phrase_scorer.load(models, beam=1).translate(["open the file"]))
    caplog.set_level("INFO", "phrase_scorer")
    train("rnnsearch")
    assert "already trained" in caplog.text
