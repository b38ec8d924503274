"""What held-out sentences make of new features, on lists whose truth is known."""

from pathlib import Path

import numpy as np
import pytest

from moses_bridge.evaluation.bleu_stats import bleu, bleu_statistics
from moses_bridge.tuning.held_out import Gain
from moses_bridge.tuning.tune_lists import tune_lists

REFERENCE = tuple("abcdefghij")


def hypothesis(errors):
    return (*REFERENCE[errors:], *"x" * errors)


def tune(sentences=120, start="LM0= 1\n", seed=0, **keywords):
    """LM0 knows a little about the errors, Good0 more, and the others nothing."""
    random, lines, names = np.random.default_rng(seed), [], keywords.pop("features")
    for number in range(sentences):
        for score, errors in sorted(((random.normal(-e, 3), e) for e in range(6)), reverse=True):
            added = (f"{n}= {random.normal(-errors * (n == 'Good0')):.4f}" for n in names)
            features = f"LM0= {score:.4f} {' '.join(added)}"
            lines.append(
                f"{number} ||| {' '.join(hypothesis(errors))} ||| {features} ||| {score:.4f}\n"
            )
    Path("list").write_text("".join(lines))
    Path("ref").write_text(f"{' '.join(REFERENCE)}\n" * sentences)
    Path("start").write_text(start)
    return tune_lists("list", "ref", weights="start", restarts=4, **keywords)


@pytest.mark.parametrize("method", ["mira", "mert", "pro"])
def test_noise_gets_no_weight_and_is_named(method, caplog):
    noise = [f"Noise{number}" for number in range(3)]
    tuned = tune(features=noise, method=method)
    assert [tuned.weights[name] for name in noise] == [(0,)] * 3
    assert tuned.after == tuned.before
    assert "Noise0, Noise1, Noise2 has not earned" in caplog.text


def test_without_the_check_noise_raises_bleu_on_the_development_set():
    tuned = tune(features=["Noise0", "Noise1", "Noise2"], method="mert", shrink=False)
    assert tuned.after > tuned.before + 1


def test_a_good_feature_keeps_its_whole_weight_beside_a_useless_one(caplog):
    tuned = tune(features=["Good0", "Noise0"])
    [warning] = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert warning.startswith("Noise0 has not earned its weight")
    assert tuned == tune(features=["Good0", "Noise0"], shrink=False)
    assert tuned.after > tuned.before + 5


def test_a_bad_start_is_still_tuned_beside_a_useless_feature():
    tuned = tune(features=["Good0", "Noise0"], start="LM0= 1\nGood0= -1\n")
    assert tuned.weights["Good0"][0] > tuned.weights["LM0"][0] > 0


def test_the_standard_error_is_that_of_a_paired_bootstrap():
    random = np.random.default_rng(1)
    table = bleu_statistics(list(map(hypothesis, range(6))), [REFERENCE])
    first, second = table[random.integers(0, 6, (2, 200))]
    samples = random.integers(0, 200, (4000, 200))
    differences = bleu(first[samples].sum(1)) - bleu(second[samples].sum(1))
    assert Gain.of(first, second).error == pytest.approx(differences.std(), rel=0.05)
