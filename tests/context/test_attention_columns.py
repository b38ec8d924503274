"""The columns that attention models give, against their definitions in plain loops."""

from pathlib import Path

import numpy as np
import pytest

from moses_bridge.context.context_scorer import Option
from phrase_scorer.inference.neural_search import BeamResult
from phrase_scorer.scorers.context_columns import AttentionScorer, attention_blocks
from tests.support import ROOT, SAMPLE, run

MODELS = ROOT / "tests" / "frozen" / "models-1"
SOURCE = ("a1", "n2", "v0", "n0")


def blocks(links, sources):
    words = tuple("ABCDEF"[: len(links)])
    translation = BeamResult(words, 0.0, 0.0, list(np.eye(sources, dtype=np.float32)[links]))
    return {(start, end, "".join(target)) for start, end, target in attention_blocks(translation)}


def test_a_swap_stays_inside_a_block():
    inner = {(0, 1, "A"), (1, 3, "BC"), (3, 4, "D")}
    assert blocks([0, 2, 1, 3], 4) == inner | {(0, 3, "ABC"), (1, 4, "BCD"), (0, 4, "ABCD")}
    assert blocks([0, 0], 1) == {(0, 1, "AB")}
    assert blocks([], 2) == set()


def expected_columns(beam, option):
    weights, (start, end, target) = [1 / rank for rank in range(1, len(beam.texts) + 1)], option

    def lacking(holds):
        return sum(w for w, has in zip(weights, holds, strict=True) if not has) / sum(weights)

    texts = [f" {' '.join(words)} " for words in beam.texts]
    columns = [
        -sum(
            lacking(f" {' '.join(target[at : at + n])} " in text for text in texts)
            for at in range(len(target) - n + 1)
        )
        for n in (1, 2, 3)
    ]
    return [*columns, -lacking(option in own for own in beam.blocks) * (end - start)]


@pytest.mark.parametrize("options", [(), ("--right-to-left",)])
def test_the_columns_follow_their_definitions(trained, options):
    scorer = AttentionScorer([trained("rnnsearch", *options)], "cpu")
    empty, reading = scorer.read([(), SOURCE])
    assert scorer.proposals(empty) == []
    assert Option(0, 4, ("N2", "A1", "N0", "V0")) in scorer.proposals(reading)
    others = [Option(0, 2, ("N2", "A1")), Option(0, 2, ("A1", "N0", "V2")), Option(3, 4, ())]
    tried = [*scorer.proposals(reading), *others]
    scores = scorer.score(reading, tried)
    expected = [expected_columns(reading[0], option) for option in tried]
    np.testing.assert_allclose(scores, expected, atol=1e-9)
    assert scores[-3].sum() > scores[-2].sum()


def test_several_models_give_the_mean_of_their_columns(trained):
    folders = [trained("rnnsearch"), trained("rnnsearch", "--right-to-left")]

    def scores(members):
        scorer = AttentionScorer(members, "cpu")
        return scorer.score(scorer.read([SOURCE])[0], [Option(0, 2, ("N2", "A0"))])

    np.testing.assert_allclose(2 * scores(folders), scores(folders[:1]) + scores(folders[1:]))


def test_a_model_without_attention_is_refused():
    Path("text").write_text("open the file\n")
    arguments = [SAMPLE / "phrase-table.gz", "--context=text", "--model", MODELS / "phrase"]
    arguments += ["--ini", SAMPLE / "moses.ini"]
    assert "needs a model with attention" in run("phrase-score", *arguments, status=2).stderr
