"""The columns that attention models give, against their definitions in plain loops."""

import math
from pathlib import Path

import numpy as np
import pytest
import torch

from moses_bridge.context.context_scorer import Option
from phrase_scorer.inference.attention_blocks import attention_blocks
from phrase_scorer.inference.neural_search import Translation
from phrase_scorer.models.storage import load_model
from phrase_scorer.scorers.context_columns import AttentionScorer
from phrase_scorer.text.sequences import IdSequences
from phrase_scorer.text.vocabulary import END
from tests.support import ROOT, SAMPLE, run

MODELS = ROOT / "tests" / "frozen" / "models-1"
SOURCE = ("a1", "n2", "v0", "n0")


def blocks(links, sources):
    words = tuple("ABCDEF"[: len(links)])
    translation = Translation(words, 0.0, 0.0, list(np.eye(sources, dtype=np.float32)[links]))
    return {(start, end, "".join(target)) for start, end, target in attention_blocks(translation)}


def test_a_swap_stays_inside_a_block():
    inner = {(0, 1, "A"), (1, 3, "BC"), (3, 4, "D")}
    assert blocks([0, 2, 1, 3], 4) == inner | {(0, 3, "ABC"), (1, 4, "BCD"), (0, 4, "ABCD")}
    assert blocks([0, 0], 1) == {(0, 1, "AB")}
    assert blocks([], 2) == set()


def expected_columns(folder, beam, option):
    model, (start, end, target) = load_model(folder), option
    weights = [1 / rank for rank in range(1, len(beam.translations) + 1)]

    def lacking(holds):
        return sum(w for w, has in zip(weights, holds, strict=True) if not has) / sum(weights)

    texts = [f" {' '.join(each.words)} " for each in beam.translations]
    columns = [
        -sum(
            lacking(f" {' '.join(target[at : at + n])} " in text for text in texts)
            for at in range(len(target) - n + 1)
        )
        for n in (1, 2, 3)
    ]
    columns.append(-lacking(option in own for own in beam.blocks) * (end - start))
    network, reads, predicts = model.network, model.source.vocabulary, model.target.vocabulary
    owners = [place for place, word in enumerate(SOURCE) for _ in reads.word_ids(word)]
    memory = network.encode(IdSequences.of([reads.encode(SOURCE)]).padded(np.array([0]), "cpu"))
    ids = predicts.encode(beam.translations[0].words)[:: -1 if model.manifest.right_to_left else 1]
    state, counts, attended = network.start(memory), 0.0, 0.0
    for previous in [END, *ids[:-1]]:
        features, state = network.step(memory, state, torch.tensor([previous]))
        looks = (state.attention[0, :-1] / state.attention[0, :-1].sum()).tolist()
        share = sum(a for a, at in zip(looks, owners, strict=True) if start <= at < end)
        counts, attended = counts + share * network.log_probs(features)[0].exp(), attended + share
    own = [min(float(counts[piece]), 1) for piece in predicts.encode(target)]
    return [*columns, sum(math.log(max(n, 1e-3)) for n in own), min(sum(own) - attended, 0)]


@pytest.mark.parametrize("options", [(), ("--right-to-left",)])
def test_the_columns_follow_their_definitions_whatever_else_is_in_the_batch(trained, options):
    folder = trained("rnnsearch", *options)
    scorer = AttentionScorer([folder], "cpu")
    readings = scorer.read([("n1", "v1", "a0", "a2", "n1"), (), SOURCE])
    others = [Option(0, 2, ("N2", "A1")), Option(0, 2, ("A1", "N0", "V2")), Option(3, 4, ())]
    tried = [*scorer.proposals(readings[2])[:3], *others]
    first, empty, scores = scorer.score(readings, [others[:1], [], tried])
    assert (first.shape, empty.shape) == ((1, scorer.columns), (0, scorer.columns))
    expected = [expected_columns(folder, readings[2][0], option) for option in tried]
    np.testing.assert_allclose(scores, expected, atol=1e-3)
    assert scores[-3].sum() > scores[-2].sum()


def test_several_models_give_the_mean_of_their_columns(trained):
    folders = [trained("rnnsearch"), trained("rnnsearch", "--right-to-left")]

    def scores(members):
        scorer = AttentionScorer(members, "cpu")
        return scorer.score(scorer.read([SOURCE]), [[Option(0, 2, ("N2", "A0"))]])[0]

    np.testing.assert_allclose(2 * scores(folders), scores(folders[:1]) + scores(folders[1:]))


def test_a_model_without_attention_is_refused():
    Path("text").write_text("open the file\n")
    arguments = [SAMPLE / "phrase-table.gz", "--context=text", "--model", MODELS / "phrase"]
    assert "needs a model with attention" in run("phrase-score", *arguments, status=2).stderr
