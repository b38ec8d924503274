"""Later releases keep the work that a release finished, and continue or redo the rest.

Each archive was made by running release 0.1.0 (a580bf5) with the command that its test gives, and
sending it SIGKILL just before a chosen file was renamed into place. It holds the inputs, all that
the run left, and under `expected` what the same command wrote when it was left alone. Logs were
removed, and absolute paths in inis and in an experiment's settings were made relative. The text is
made up, unless a test says otherwise. Never regenerate an archive.

Interrupted training was first held up for a minute, so that it wrote a checkpoint. It uses Adam in
float32 without dropout, whose results differ least between machines.
"""

import json
import re
import shutil
from pathlib import Path

import pytest

import phrase_scorer
from phrase_scorer.experiment.manifest import read_manifest
from phrase_scorer.experiment.settings import read_settings
from tests.experiment.support import started
from tests.promises.support import assert_alike, assert_as_expected, contents, text_of, unpack
from tests.support import run

TINY = ["--set=embedding=4", "--set=hidden=4", "--set=maxout=2", "--set=precision=float32"]


def hidden_work(folder="."):
    return [path.name for path in Path(folder).glob(".*") if path.is_dir()]


def test_tuning_decodes_only_the_round_that_has_no_list():
    """Killed as it stored the third list. The system was built from 60 lines of the sample."""
    unpack("tuning-work-2")
    files = ["--ini", "moses.ini", "--source", "dev.en", "--ref", "dev.fr", "-o", "tuned.ini"]
    options = ["--work-dir", "work", "--rounds", 3, "--nbest-size", 10, "--threads", 1]
    result = run("tune-weights", *files, *options)
    steps = re.findall(r"Reusing|Round \d", result.stderr)
    assert steps == ["Reusing", "Round 1", "Reusing", "Round 2", "Round 3"]
    assert_as_expected("tuned.ini")


def test_a_build_keeps_its_tables():
    """Killed as it stored the language model."""
    unpack("unfinished-build-1")
    kept = {file.name: file.read_bytes() for file in Path("system").rglob("*-table.gz")}
    files = ["--source", "train.en", "--target", "train.fr", "--alignment", "train.align"]
    result = run("hybrid-mt", "build", *files, "--order", 3, "-o", "system", "--threads", 1)
    assert "Keeping" in result.stderr and "Extracted" not in result.stderr
    for name in ("phrase-table.gz", "reordering-table.gz"):
        assert Path("system", name).read_bytes() == kept[name]
    assert_as_expected("system/phrase-table.gz", "system/reordering-table.gz", "system/lm.arpa.gz")
    ini = text_of("system/moses.ini").replace(f"{Path.cwd()}/", "")
    assert ini == text_of("expected/system/moses.ini")
    assert not hidden_work("system")


def test_a_half_scored_table_of_the_first_release_is_scored_anew():
    """Run on two threads, and killed after the first shard."""
    unpack("partial-table-1")
    result = run("phrase-score", "table", "--model", "model", "-o", "scored", "--threads", 1)
    assert "cannot be continued" in result.stderr
    assert_as_expected("scored")
    assert not hidden_work()


def test_a_half_rescored_list_of_the_first_release_is_rescored_anew():
    """Killed after the first of three shards."""
    unpack("partial-list-1")
    inputs = ["nbest", "--source", "source", "--model", "model", "--weights", "weights"]
    result = run("rescore-nbest", *inputs, "-o", "rescored.gz", "--best", "best", "--threads", 1)
    assert "cannot be continued" in result.stderr
    without_origins = re.sub(r" Neural0@\w+=0?", "", text_of("rescored.gz"))
    assert_alike(without_origins, text_of("expected/rescored.gz"))
    assert_as_expected("best")
    assert not hidden_work()


def train_and_score(*further):
    settings = ["optimiser=adam", "learning_rate=0.05", "epochs=20", "dropout=0"]
    options = [*TINY, *(f"--set={setting}" for setting in settings), "--threads", 1]
    return run("phrase-score", "table", "-o", "scored", *options, *further)


def test_a_phrase_model_is_trained_on_from_its_checkpoint():
    """Killed as it stored the learning curve of update 14 of 20."""
    unpack("partial-phrase-model-1")
    assert "Resuming training at update 11." in train_and_score().stderr
    assert_as_expected("scored")
    assert Path("table.model").is_dir() and not hidden_work()


def test_a_finished_phrase_model_is_reused():
    """The model is that of the uninterrupted run."""
    unpack("partial-phrase-model-1", "archive")
    shutil.copy("archive/table", "table")
    shutil.copytree("archive/expected/table.model", "table.model")
    result = train_and_score()
    assert "Reusing table.model" in result.stderr and "Training" not in result.stderr
    assert contents("table.model") == contents("archive/expected/table.model")
    assert_alike(text_of("scored"), text_of("archive/expected/scored"))


def test_a_phrase_model_of_the_default_with_a_random_start_is_reused():
    unpack("phrase-model-1")
    before, sizes = contents("table.model"), ("embedding=4", "hidden=4", "maxout=4", "epochs=1")
    result = run("phrase-score", "table", "-o", "scored", *(f"--set={size}" for size in sizes))
    assert "Reusing table.model" in result.stderr and contents("table.model") == before
    assert_alike(text_of("scored"), text_of("expected"))


def test_a_finished_model_is_not_trained_again():
    """This run was not interrupted."""
    unpack("trained-model-1")
    before = contents("model")
    files = ["--source", "train.en", "--target", "train.fr", "-o", "model"]
    dev = ["--dev-source", "dev.en", "--dev-target", "dev.fr"]
    result = run("hybrid-mt", "train", "--arch", "cho", *files, *dev, *TINY, "--epochs", 2)
    assert "already trained" in result.stderr and "Training" not in result.stderr
    assert contents("model") == before


def keys_of(tree, path=()):
    if not isinstance(tree, dict):
        return {path}
    return {path}.union(*(keys_of(value, (*path, key)) for key, value in tree.items()))


def test_an_experiment_goes_on_inside_the_stage_that_was_running():
    """Killed as the stage model.rnnsearch stored the learning curve of epoch 24 of 30."""
    unpack("unfinished-experiment-1")
    options = ["--config", "experiment.toml", "-o", "out", "--threads", 1]
    stages = started(run, "hybrid-mt", "experiment", *options)
    assert "model.rnnsearch" in stages
    assert not stages & {"text.train", "text.dev", "text.test-test", "system"}
    assert "Resuming training at update 41." in text_of("out/stages/model.rnnsearch.log")

    model, text = "out/stages/model.rnnsearch/model", {"source": "test.en", "target": "test.fr"}
    found, expected = (
        phrase_scorer.score_text(folder, **text, threads=1).sentences
        for folder in (model, f"expected/{model}")
    )
    assert found == pytest.approx(expected, rel=1e-3)
    assert contents("expected/out/outputs").items() <= contents("out/outputs").items()
    found, expected = (json.loads(text_of(f"{at}/results.json")) for at in ("out", "expected/out"))
    del expected["timing"]["stages"]
    assert keys_of(expected) <= keys_of(found)


def test_an_old_experiment_keeps_the_models_of_its_preset_unless_others_are_named():
    unpack("experiment-1")
    earlier = read_manifest("out").settings
    today, kept = (read_settings("experiment.toml", {}, (), e) for e in (None, earlier))
    assert kept.models == earlier.models != today.models
    assert today.hybrid.translate_copied and today.adaptation.enabled
    assert not (kept.hybrid.translate_copied or kept.adaptation.enabled)
    assert "deep-att" in read_settings("experiment.toml", {}, ["deep-att"], earlier).models
    given = {"train": "train", "source_lang": "en", "target_lang": "fr", "preset": "demo"}
    assert read_settings(None, given, (), earlier).models == earlier.models


def test_a_refused_change_leaves_an_old_experiment_finished():
    """Its dev text holds bytes that are not UTF-8, which its release let pass."""
    unpack("experiment-1")
    options = ["--config", "experiment.toml", "-o", "out", "--set", "hybrid.candidates=1"]
    run("hybrid-mt", "experiment", *options, status=2)
    assert read_manifest("out").finished


def test_indexes_are_used_as_they_are():
    """Made by `write_indexes` in the first release that had it. Moses wrote `expected/list`."""
    unpack("indexes-1")
    flags = ["-i", "input", "-n-best-list", "list", 5, "-print-alignment-info-in-n-best"]
    result = run("hybrid-decoder", "-f", "moses.ini", "-index", "existing", *flags)
    assert len(list(Path().glob("*.decoder-index"))) == 3
    assert result.stderr == ""
    assert_as_expected("list")


@pytest.mark.parametrize(("name", "folder"), [("experiment-2", "out"), ("export-2", "shipped")])
def test_a_hybrid_of_the_second_format_gives_the_candidates_that_it_did(name, folder):
    """Its network has joint subwords, copying and jumps."""
    unpack(name)
    lists = phrase_scorer.load(folder, "hybrid").candidates(text_of("news.en").splitlines())
    found = (f"{c.text} {c.features['Rnnsearch0'][0]:f}\n" for nbest in lists for c in nbest)
    assert_alike("".join(found), text_of("expected"))
