import random
from pathlib import Path

import pytest

from moses_bridge.core.features import FeatureLayout
from moses_bridge.evaluation.objectives import FOR_BLEU
from moses_bridge.formats.nbest.nbest_lines import Hypothesis, write_nbest
from moses_bridge.io.writing import write_lines
from moses_bridge.tuning.development_set import References
from moses_bridge.tuning.optimiser import Optimiser
from phrase_scorer.translators.system_spec import RerankingSpec, SystemSpec
from phrase_scorer.translators.system_tuning import tune_reranking

NAMES = ("SmtFound0", "SmtScore0", "SmtConsensus0", "NeuralConsensus0", "Model0")


def test_tuning_finds_the_model_that_knows_the_answer_that_the_decoder_missed():
    draw, layout = random.Random(0).random, FeatureLayout().extended(NAMES)
    write_lines("target.txt", ["a b c d e"] * 40)
    candidates = [("a b c d x", 1, -9), ("a b x x x", 1, -20), ("a b c d e", 0, -3)]
    write_nbest(
        "list",
        (
            Hypothesis(
                number, tuple(text.split()), layout, (found, draw(), 0, 0, score + draw()), 0
            )
            for number in range(40)
            for text, found, score in candidates
        ),
    )
    spec = SystemSpec(system="pool", beams=[[Path()]], pool=RerankingSpec(features=[]))
    references = References.read(["target.txt"])
    tuned = tune_reranking(spec, Path("list"), references, FOR_BLEU, Optimiser(), seed=1)
    assert tuned.combination == "merged candidates"
    assert tuned.cross_validated["merged candidates"] == tuned.after == pytest.approx(100)
    assert tuned.cross_validated["phrase-based candidates"] < 70
    assert tuned.weights["Model0"][0] > 0
