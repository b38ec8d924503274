"""The lines that end an experiment."""

from phrase_scorer.experiment.verdict import verdict


def results(scores, p_value=0.01, losses=(3, 2), metric="bleu"):
    systems = {n: {metric: {"score": s, "p_value": {"smt": p_value}}} for n, s in scores.items()}
    compared = {"systems": systems, "sentences": 1000}
    costs = {name: {"training": 600, "translating": 40} for name in scores}
    return {
        "settings": {"metric": metric},
        "dev": compared,
        "tests": {"news": compared},
        "choices": {"rescored": "rnn"},
        "timing": {
            "systems": costs | {"smt": {"training": 30, "translating": 5}},
            "learning_curves": {"rnn": [{"dev_loss": loss} for loss in losses]},
        },
    }


def test_a_winner_is_named_with_its_gain_and_its_cost():
    assert list(verdict(results({"smt": 40, "smt+rnn": 50, "rnn": 39, "hybrid": 44.5}))) == [
        "Ship hybrid, the best system on dev, columns apart.",
        "On news its BLEU is 44.5, against 40.0 for smt: +4.5, which is significant (p = 0.010).",
        "On one core it takes 40.0 s to translate 1,000 sentences and 10.0 minutes to train; "
        "smt takes 5.0 s and 0.5 minutes.",
    ]
    assert "may be chance" in list(verdict(results({"smt": 40, "rnn": 41}, p_value=0.2)))[1]


def test_a_tie_goes_to_smt_and_a_network_that_was_still_learning_is_called_undertrained():
    scores = {"smt": 40, "rnn": 20, "hybrid": 40}
    choice, advice = verdict(results(scores))
    assert choice.startswith("Ship smt") and advice.startswith("The network rnn is undertrained")
    assert list(verdict(results(scores, losses=(3, 2, 2.1)))) == [choice]


def test_a_lower_error_rate_wins():
    lines = list(verdict(results({"smt": 4, "rnn": 6, "hybrid": 3}, metric="cer")))
    assert "Ship hybrid" in lines[0] and "-1.0" in lines[1] and "undertrained" in lines[-1]
