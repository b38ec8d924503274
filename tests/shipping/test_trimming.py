"""Cheaper settings for an export, and leaving out networks that have no weight."""

import re
import shutil
from pathlib import Path

import pytest
import sacrebleu

from moses_bridge.formats.weights_file import read_weights, write_weights
from phrase_scorer import export, load
from phrase_scorer.scorers.neural_scorer import NeuralScorer
from phrase_scorer.shipping import trimming
from tests.promises.support import FROZEN
from tests.shipping.support import lines_of, sources


@pytest.fixture
def exported(sample, monkeypatch):
    monkeypatch.setattr(trimming, "FEWEST_SENTENCES", 12)
    for language in ("en", "fr"):
        Path(language).write_text("\n".join(lines_of(sample / f"dev.{language}")[:12]) + "\n")

    def exported(folder, **options):
        options |= {"dev_source": "en", "dev_target": "fr", "system": "hybrid"}
        options |= {"decoder_flags": "-search-algorithm 1 -cbp 60"}
        export(sample / "moses.ini", folder, model=FROZEN / "models-1/rnnsearch", **options)
        return load(folder), Path(folder, "README.txt").read_text()

    return exported


def bleu(translator):
    translations = translator.translate(lines_of("en"))
    return sacrebleu.corpus_bleu(translations, [lines_of("fr")], tokenize="none").score


def test_the_card_gives_the_settings_and_what_they_change_on_dev(exported, monkeypatch):
    monkeypatch.setattr(trimming, "_MOST_LOSS", 100)
    (full, full_card), (cheap, card) = exported("full", as_tested=True), exported("cheap")
    assert "for speed" not in full_card and not full.spec.fast
    assert (cheap.spec.decoder.depth, cheap.spec.beam, cheap.spec.fast) == (12, 2, True)
    assert "[cube-pruning-pop-limit]\n50\n" in Path("cheap/moses.ini").read_text()
    stated = re.search(r"for speed: .*lists of 12.* gives (\S+) BLEU", card)[1]
    assert float(stated) == pytest.approx(bleu(cheap) - bleu(full), abs=0.01)


def test_an_export_keeps_its_finalists(exported, monkeypatch):
    monkeypatch.setattr(trimming, "_MOST_LOSS", 100)
    monkeypatch.setattr(trimming, "_CHEAPEST_FIRST", [trimming._Effort(finalists=4)])
    translator, card = exported("out")
    assert "rescoring the likeliest 4" in card
    scored, score = [], NeuralScorer.score
    monkeypatch.setattr(
        NeuralScorer, "score", lambda s, pairs: scored.append(pairs) or score(s, pairs)
    )
    translator.candidates(lines_of("en")[:1])
    assert 4 < len(scored[0]) <= 4 + 1 + translator.spec.beam


def test_settings_that_lose_are_passed_over(exported, monkeypatch):
    greedy = trimming._Effort(search=1, depth=1, candidates=1, beam=1, beams=1)
    monkeypatch.setattr(trimming, "_CHEAPEST_FIRST", [greedy])
    translator, card = exported("out")
    assert translator.spec.decoder.depth == 100 and "for speed" not in card


def test_a_network_without_weight_is_not_run_for_the_best_translation(released, monkeypatch):
    rescored = load(released, "rescored")
    spec, [network] = rescored.spec, rescored.spec.rescoring.features
    weights = read_weights(shutil.copy(spec.rescoring.weights, "weights"))
    write_weights("weights", weights.updated({network.name: [0]}))
    translator = rescored.sibling(spec.with_weights(Path("weights")))
    lists = translator.candidates(sources(released), 2)
    monkeypatch.setattr(NeuralScorer, "score", None)
    assert translator.translate(sources(released)) == [best.text for best, *_ in lists]
