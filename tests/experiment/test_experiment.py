import shutil
import tarfile
from itertools import chain
from pathlib import Path

import pytest
import sacrebleu

from moses_bridge.core.encoded_text import EncodedText
from moses_bridge.core.features import Weights
from moses_bridge.core.words import split_words
from moses_bridge.formats.corpus import read_sentences
from moses_bridge.formats.weights_file import read_weights, write_weights
from moses_bridge.lm.kneser_ney import write_language_model
from phrase_scorer import BuiltinDecoder, load
from phrase_scorer.experiment.steps.stage_files import lists_of
from phrase_scorer.experiment.steps.training import TrainOnText
from tests.experiment.support import (
    experiment,
    findings,
    results_of,
    run_stages_in_process,
    started,
    write_inputs,
)
from tests.interruptions import interrupt
from tests.report.pages import Page
from tests.support import ROOT, executable, run

SYSTEMS = [
    *("smt", "smt+rnn", "smt+rnn+cslm", "smt+rnn+cslm+unk", "smt+context"),
    *("rescored-average", "rescored", "rnnsearch", "twin", "ensemble", "neural", "hybrid"),
]


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return write_inputs(tmp_path_factory.mktemp("inputs"))


@pytest.fixture(scope="module")
def finished(config):
    experiment(config, config.parent / "out")
    return config.parent / "out"


@pytest.fixture(autouse=True)
def _no_workers_but_for_the_finished_and_the_killed_experiment(monkeypatch):
    run_stages_in_process(monkeypatch)


def lines_of(path):
    return Path(path).read_text(errors="surrogateescape").split("\n")[:-1]


def test_every_system_has_an_output_that_sacrebleu_scores_alike(config, finished):
    results, reference = results_of(finished)["tests"]["news"], lines_of(config.parent / "news.fr")
    assert list(results["systems"]) == SYSTEMS
    for system, scores in results["systems"].items():
        output = lines_of(finished / "outputs" / f"{system}.news.txt")
        assert [bool(line) for line in output] == [bool(line) for line in reference]
        expected = sacrebleu.corpus_bleu(output, [reference], tokenize="none", force=True)
        assert scores["bleu"]["score"] == pytest.approx(expected.score)
        assert scores["chrf"]["score"] == pytest.approx(
            sacrebleu.corpus_chrf(output, [reference]).score
        )


def test_choices_follow_the_dev_set(finished):
    results = results_of(finished)
    neural, hybrid = results["choices"]["neural"], results["choices"]["hybrid"]
    assert neural["dev_bleu"][neural["chosen"]] == max(neural["dev_bleu"].values())
    held_out = hybrid["cross_validated_bleu"]
    assert held_out[hybrid["chosen"]] == max(held_out.values())
    outputs = findings(finished)[1]
    assert outputs["neural.news.txt"] == outputs[f"{neural['chosen']}.news.txt"]
    assert results["weights"]["smt+rnn+cslm"]["UnknownCount0"] == [0]
    assert len(results["weights"]["smt+rnn"]["TranslationModel0"]) == 5


def test_models_with_equal_settings_get_different_seeds(finished):
    weights = [
        finished / f"stages/model.{n}/model/weights.safetensors" for n in ("rnnsearch", "twin")
    ]
    assert weights[0].read_bytes() != weights[1].read_bytes()


def test_the_even_average_is_that_of_rescore_nbest(config, finished):
    nbest = finished / "stages/decode.smt.test-news/nbest.gz"
    options = ["--model", finished / "stages/model.rnnsearch/model", "--average", "--best", "best"]
    run("rescore-nbest", nbest, "--source", config.parent / "news.en", *options)
    assert lines_of("best") == lines_of(finished / "outputs/rescored-average.news.txt")


def test_the_report_loads_nothing_and_keeps_corpus_text_as_text(finished):
    page = Page(finished / "report.html")
    page.check_is_inert()
    assert "<script>alert(1)</script> $x^$ <img/src=x>" in page.text
    assert any("<script>alert" in text for text in page.figure_texts)
    assert len(page.figures) >= 8


def test_a_moved_experiment_translates_new_text_as_it_did_its_test_set(config, finished):
    shutil.copytree(finished, "moved #1")
    run(
        "hybrid-mt",
        "translate",
        "--model",
        "moved #1",
        "--source",
        config.parent / "news.en",
        "-o",
        "o",
    )
    assert lines_of("o") == lines_of(finished / "outputs/hybrid.news.txt")
    assert run("hybrid-mt", "translate", "--model", "moved #1", stdin="\n\n").stdout == "\n\n"
    refusal = run("hybrid-mt", "translate", "--model", "moved #1", "--beam", 3, status=2)
    assert "--beam is for neural models" in refusal.stderr


def test_a_change_redoes_only_what_depends_on_it(config, finished):
    shutil.copytree(finished, "out")
    BuiltinDecoder("out/stages/system/moses.ini").write_indexes()
    assert not started(experiment, config, "out")
    redone = started(experiment, config, "out", "--set", "hybrid.candidates=1")
    assert {"score.hybrid.dev", "translate.hybrid.test-news"} <= redone
    assert all(name.startswith("compare") or ".hybrid" in name for name in redone)

    Path("out/outputs/notes.txt").write_text("mine")
    Path("my #2.json.en").write_text("zzz qqq\n")  # no line of the table matches
    options = ["--set", "hybrid.candidates=1", "--test", "my #2.json"]
    Path("my #2.json.fr").write_text("one line\ntoo many\n")
    assert "my #2.json.fr: 2 lines, but" in experiment(config, "out", *options, status=2).stderr
    assert run("hybrid-mt", "translate", "--model", "out", stdin="\n").stdout == "\n"
    Path("my #2.json.fr").write_text("zzz qqq\n")
    assert all(".test-my" in name for name in started(experiment, config, "out", *options))
    names = {file.name for file in Path("out/outputs").iterdir()}
    assert names == {"notes.txt", *(f"{system}.my #2.json.txt" for system in SYSTEMS)}


def test_the_rescored_beams_are_a_neural_system_that_ships_without_a_table(config, finished):
    shutil.copytree(finished, "out")
    redone = started(experiment, config, "out", "--set", "hybrid.rescore_beams=true")
    assert not any(name.startswith(("model", "search", "decode")) for name in redone)
    results = results_of("out")
    assert list(results["weights"]["neural+rescoring"]) == [
        *("WordPenalty0", "NeuralConsensus0", "Cslm0", "Rnnsearch0", "Twin0", "Back0")
    ]
    scores = results["choices"]["neural"]["dev_bleu"]
    assert scores["neural+rescoring"] >= scores["ensemble"]
    # These weights choose the longest of all the beams' translations.
    weights = Path("out/stages/tune.neural+rescoring/weights")
    write_weights(
        weights,
        Weights({n: [0] * len(w) for n, w in read_weights(weights).items()}).updated(
            {"WordPenalty0": [-1]}
        ),
    )
    Path("out/stages/tune.neural+rescoring.json").unlink()  # it would show the change
    run("hybrid-mt", "export", "out", "--system", "neural+rescoring", "-o", "shipped")
    assert not Path("shipped/moses.ini").exists()
    source = config.parent / "news.en"
    beams = [
        lists_of(finished / f"stages/search.{name}.test-news/nbest.gz", source)
        for name in ("ensemble", "rnnsearch", "twin")
    ]
    longest = [max(len(h.words) for h in chain(*found)) for found in zip(*beams, strict=True)]
    run("hybrid-mt", "translate", "--model", "shipped", "--source", source, "-o", "o")
    assert [len(split_words(line)) for line in lines_of("o")] == longest
    explained = run("hybrid-mt", "translate", "--model", "shipped", "--explain", stdin="file\n")
    assert "the beam of" in explained.stdout


def test_a_resumed_training_counts_its_earlier_time(finished):
    step = TrainOnText(None, Path(), Path(), seed=1)
    seconds = results_of(finished)["timing"]["learning_curves"]["twin"][-1]["seconds"]
    assert step.earlier_seconds(finished / "stages/model.twin") == seconds
    assert step.earlier_seconds(Path("new")) == 0


def test_killed_again_and_again_it_gives_the_same_results(config, finished):
    command = [executable("hybrid-mt"), "experiment", "--config", config, "-o", "out", "--quiet"]
    shutil.copytree(finished, "out")
    for stage in ("tune.smt", "model.twin", "tune.hybrid"):
        shutil.rmtree(f"out/stages/{stage}")
        Path(f"out/stages/{stage}.json").unlink()
    for before in (
        "tune.smt/weights",  # its lists are stored by then
        "model.twin/model/weights.safetensors",  # its first checkpoint is stored by then
    ):
        interrupt([*command, "--threads", "1"], before=before)
        assert (
            "has not finished" in run("hybrid-mt", "translate", "--model", "out", status=2).stderr
        )
    assert "system" not in started(experiment, config, "out")
    assert findings("out") == findings(finished)


@pytest.mark.parametrize("is_real", [False, True])
def test_it_starts_from_a_users_own_system(request, finished, is_real):
    moses = ["--moses", request.getfixturevalue("moses_root") / "bin/moses"] if is_real else []
    config = write_inputs(Path.cwd(), more_models=False)
    config.write_text(
        config.read_text().replace('alignment = "train.align"', 'ini = "own/moses.ini"')
    )
    shutil.copytree(finished / "stages/system", "own")
    if not is_real:  # neither Moses nor the kenlm package reads a 10-gram model
        text = EncodedText.of(read_sentences("train.fr"))
        write_language_model(text, Path("own/lm.arpa.gz"), order=10, encoding="utf-8")
    experiment(config, "out", *moses, "--set", "models.cslm=false", "--set", "tuning.rounds=1")
    untuned = run("hybrid-decoder", "-f", "own/moses.ini", "-i", "dev.en").stdout_bytes
    ours = Path("out/stages/decode.smt.dev/best.txt").read_bytes()
    assert ours.split() == untuned.split()
    assert "smt+rnn" in results_of("out")["dev"]["systems"]
    shutil.copy("own/phrase-table.gz", "own/reordering-table.gz")
    assert "have changed" in run("hybrid-mt", "translate", "--model", "out", status=2).stderr


def test_a_frozen_experiment_translates_and_has_nothing_to_redo():
    with tarfile.open(ROOT / "tests/frozen/experiment-1.tar.xz") as archive:
        archive.extractall(filter="data")
    before = findings("out")
    assert load("out").translate(lines_of("news.en")) == lines_of("out/outputs/hybrid.news.txt")
    assert not started(experiment, "experiment.toml", "out")
    results, outputs = findings("out")
    assert ({key: results[key] for key in before[0]}, outputs) == before
