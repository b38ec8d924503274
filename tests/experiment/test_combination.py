import json
import random
from pathlib import Path

from moses_bridge.core.features import FeatureLayout
from moses_bridge.formats.nbest.nbest_lines import Hypothesis, write_nbest
from moses_bridge.formats.weights_file import read_weights
from moses_bridge.io.writing import write_lines
from phrase_scorer.experiment.steps.hybrid import TuneHybrid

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
    TuneHybrid(Path("list"), Path(), "mira", seed=1).run(Path(), "cpu")
    choice = json.loads(Path("data.json").read_text())
    assert choice["chosen"] == "merged candidates"
    assert choice["cross_validated_bleu"]["merged candidates"] == 100
    assert choice["cross_validated_bleu"]["phrase-based candidates"] < 70
    assert read_weights("weights")["Model0"][0] > 0
