import sys
from pathlib import Path

import pytest
import torch

import phrase_scorer
from moses_bridge.io.writing import write_lines
from phrase_scorer.models.architectures import ARCHITECTURES
from phrase_scorer.training.training_folder import read_curve
from scripts.reordering_task import exact_matches
from tests.interruptions import interrupt
from tests.support import run
from tests.training.commands import small, train, translate


def curve(folder):
    header, *rows = (
        line.split("\t") for line in Path(folder, "learning-curve.tsv").read_text().splitlines()
    )
    return {name: [float(row[column]) for row in rows] for column, name in enumerate(header)}


def accuracy(model, source, reference):
    phrase_scorer.translate(model, source, "out")
    return exact_matches(Path("out"), reference)


@pytest.mark.parametrize("architecture", [name for name in ARCHITECTURES if name != "cslm"])
def test_each_architecture_learns_to_reorder(task, trained, architecture):
    assert accuracy(trained(architecture), task / "test.source", task / "test.target") >= 0.9


def test_right_to_left_and_inverse_models_translate_in_reading_order(task, trained):
    source, target = task / "test.source", task / "test.target"
    assert accuracy(trained("rnnsearch", "--right-to-left"), source, target) >= 0.9
    assert accuracy(trained("rnnsearch", "--inverse"), target, source) >= 0.9


def test_the_language_model_needs_no_source_and_learns_the_word_order(task):
    run(
        "hybrid-mt",
        "train",
        *small("cslm"),
        "--target",
        task / "train.target",
        "-o",
        "lm",
        "--epochs",
        3,
    )
    write_lines("text", ["N0 A1 N2 V1", "V1 A1 N0 N2"])
    good, bad = phrase_scorer.score_text("lm", target="text").sentences
    assert good > bad + 5
    assert "cannot translate" in run("hybrid-mt", "translate", "--model", "lm", status=2).stderr


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_each_paper_recipe_runs(task, architecture):
    train(task, architecture, "model", "--preset", "paper", "--set", "updates=2")
    assert curve("model")["update"] == [2]
    # Still near log(11 words). Tied embeddings make a new Transformer expect the word it has read.
    assert 1 < curve("model")["dev_loss"][0] < (4 if architecture == "transformer" else 3)


def test_training_stops_early_and_keeps_the_best_weights(task):
    dev = ["--dev-source", task / "dev.source", "--dev-target", "wrong"]
    write_lines("wrong", ["V0 V0 A0"] * 30)
    result = train(task, "cho", "model", *dev, "--set", "patience=2")
    losses = curve("model")["dev_loss"]
    assert "Stopping early" in result.stderr
    assert losses.index(min(losses)) == len(losses) - 3
    scores = phrase_scorer.score_text("model", source=task / "dev.source", target="wrong")
    assert -sum(scores.sentences) / (4 * 30) == pytest.approx(min(losses), abs=1e-4)


def test_a_killed_run_resumes_to_the_same_bytes(task):
    files = ["--source", task / "train.source", "--target", task / "train.target"]
    files += ["--dev-source", task / "dev.source", "--dev-target", task / "dev.target"]
    arguments = ["train", *small("rnnsearch", 8), *files, "--epochs", "3", "--threads", "1", "-o"]
    program = (
        "from phrase_scorer.training import trainer; trainer.CHECKPOINT_SECONDS = 0\n"
        "from phrase_scorer.cli.hybrid_mt import main; main()"
    )
    command = [sys.executable, "-c", program, *arguments, "killed"]
    interrupt(command, before="learning-curve.tsv", number=2)
    message = run("hybrid-mt", *arguments, "killed").stderr
    run("hybrid-mt", *arguments, "unbroken")
    updates = curve("unbroken")["update"]
    assert f"Resuming training at update {updates[1] - 1:.0f}." in message
    assert curve("killed")["update"] == updates
    assert (
        Path("killed/weights.safetensors").read_bytes()
        == Path("unbroken/weights.safetensors").read_bytes()
    )


def test_threads_that_share_a_batch_take_the_steps_of_one(task):
    """Without dropout, only the order of additions differs. The last batch has a single pair."""
    options = ["--set=dropout=0", "--set=batch_pairs=111", "--set=optimiser=sgd"]
    options += ["--set=learning_rate=0.5", "--epochs=1"]
    for threads in (1, 3):
        train(task, "rnnsearch", f"on{threads}", *options, "--threads", threads)
    one, three = (read_curve(Path(name))[-1] for name in ("on1", "on3"))
    assert three.train_loss == pytest.approx(one.train_loss, abs=1e-3)
    assert three.dev_loss == pytest.approx(one.dev_loss, abs=1e-3)


def test_threads_draw_the_same_dropout_in_every_run(task):
    options = ["--set=dropout=0.3", "--set=word_dropout=0.1", "--set=sampled_words=6"]
    for name in ("first", "second"):
        train(task, "cho", name, *options, "--set=updates=12", "--threads", 2)
    first, second = (Path(name, "weights.safetensors") for name in ("first", "second"))
    assert first.read_bytes() == second.read_bytes()


def test_a_finished_model_is_kept_unless_overwriting_is_asked_for(task):
    train(task, "cho", "model", "--set", "updates=1")
    assert "already trained" in train(task, "cho", "model", "--set", "updates=1").stderr
    assert "--overwrite" in train(task, "cho", "model", "--set", "updates=2", status=2).stderr
    assert curve("model")["update"] == [1]
    train(task, "cho", "model", "--set", "updates=2", "--overwrite")
    assert curve("model")["update"] == [2]


def test_divergence_is_reported_without_a_traceback(task):
    options = ["--set=optimiser=sgd", "--set=learning_rate=1e9", "--set=clip=0"]
    assert "diverged" in train(task, "cslm", "model", *options, status=1).stderr


def test_empty_and_overlong_pairs_are_dropped_and_counted():
    write_lines("source", ["a b", "", "c", "a " * 101])
    write_lines("target", ["x y", "z", " ", "x"])
    result = run(
        "hybrid-mt", "train", *small("cho"), "--source=source", "--target=target", "-o", "m"
    )
    reasons = "2 with an empty side (first on line 2), 1 of over 100 words (first on line 4)"
    assert f"dropped 3 of 4 pairs: {reasons}" in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "short"], "short: 2 lines, but"),
        (["--dev-source", "short"], "has 2"),
        (["--alignment", "short"], "train.source has 1,000"),
        (["--target", "absent"], "absent: cannot be read"),
        (["--posunk"], "give --alignment"),
        (["--posunk", "--alignment", "blank"], "blank: all 1,000 pair(s) are without links"),
        (["--source", "tsv", "--target", "tsv"], "a tab, as in a TSV file"),
        (["--set", "hidden=100000000000000"], "<= 65536 - at `$.model.hidden`"),
        (["--set", "hidden=60000"], "weights, over the limit of 2,000,000,000"),
        (["--subwords", 10**12], "<= 1000000 - at `$.vocabulary.subwords`"),
        (["--epochs", 1e9], "at `$.training.epochs`"),
        (["--raw"], "--raw needs"),
        (["--layers", 3], "cho has no setting 'layers'"),
        (["--subwords", 9, "--shortlist", 9], "cannot go with"),
        (["--device", f"cuda:{torch.cuda.device_count()}"], "Use --device cpu"),
    ],
)
def test_bad_input_is_refused_before_a_folder_is_made(task, options, message):
    write_lines("short", ["0-0", "0-0"])
    write_lines("blank", [""] * 1000)
    write_lines("tsv", ["a cat\tun chat"])
    assert message in train(task, "cho", "model", *options, status=2).stderr
    assert not Path("model").exists()


def test_raw_text_goes_in_and_cased_detokenised_text_comes_out():
    pairs = {
        "The man sees Anna.": "L'homme voit Anna.",
        "Anna sees the man, too.": "Anna voit l'homme, aussi.",
        'A "cat" & a man.': 'Un "chat" & un homme.',
    }
    write_lines("en", [*pairs] * 30)
    write_lines("fr", [*pairs.values()] * 30)
    options = ["--raw", "--source-lang=en", "--target-lang=fr", "--epochs=15"]
    run(
        "hybrid-mt", "train", *small("rnnsearch"), "--source=en", "--target=fr", "-o", "m", *options
    )
    assert translate("m", "\n".join(pairs)).splitlines() == list(pairs.values())
    assert phrase_scorer.score_text("m", source="en", target="fr").perplexity < 1.5


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_a_model_trained_on_a_gpu_scores_and_translates_alike_on_both_devices(task):
    train(task, "rnnsearch", "model", "--epochs", 7, "--device", "cuda")
    files = {"source": task / "test.source", "target": task / "test.target"}
    on_cpu, on_gpu = (phrase_scorer.score_text("model", **files, device=d) for d in ("cpu", "cuda"))
    assert on_gpu.sentences == pytest.approx(on_cpu.sentences, abs=1e-4)
    text = files["source"].read_text()
    assert translate("model", text, "--device", "cuda") == translate("model", text)
    assert translate("model", text, "--device", "cuda", "--sample").count("\n") == 60


def test_raw_text_and_pairs_without_links_get_warnings():
    write_lines("en", ["A cat."] * 9)
    write_lines("fr", ["un chat ."] * 9)
    write_lines("links", ["0-0", *[""] * 8])
    files = ["--source=en", "--target=fr", "--alignment=links", "--set=updates=1"]
    said = run("hybrid-mt", "train", *small("cho", 2), *files, "-o", "m").stderr
    assert "en: The text does not look tokenised. For raw text, give --raw." in said
    assert "fr: The text" not in said
    assert "links: 8 of 9 pairs have no links, first on line 2" in said


def test_a_network_too_large_for_memory_is_reported_without_a_traceback(task, monkeypatch):
    monkeypatch.setattr("phrase_scorer.models.storage.check_size", lambda *_: torch.empty(1 << 55))
    assert "out of memory" in train(task, "cho", "model", status=1).stderr


def test_a_model_cannot_go_to_standard_output(task):
    assert "standard output" in train(task, "cho", "-", status=2).stderr
