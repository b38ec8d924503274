"""Faults in an experiment's settings and inputs, all found before any training."""

from pathlib import Path

import pytest

from phrase_scorer.experiment.settings import EXPERIMENT_PRESETS, read_settings
from tests.experiment.support import experiment, started, write_inputs
from tests.support import SAMPLE, run


@pytest.fixture
def config():
    return write_inputs(Path.cwd())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--test", "absent"], "absent.en: no such file"),
        (["--test", "news", "./news"], "two test sets are named news"),
        (["--target-lang", "en"], "name the same files"),
        (["--set", "tuning.rounds=0"], "$.tuning.rounds"),
        (["--set", "tuning.ronds=3"], "unknown field `ronds`"),
        (["--set", "models=3"], "$.models"),
        (["--set", "models.cslm.settings.layers=2"], "cslm has no setting 'layers'"),
        (["--set", "models.hybrid.architecture=cho"], "cannot name a model"),
        (["--set", "models.smt-score.architecture=cho"], "SmtScore0 is another feature"),
        (["--train", "~nobody-at-all/a"], "no such file"),
        (["--set", "models.twin.architecture=gpt"], "unknown architecture"),
        (["--set", "models.rnnsearch=false", "--set", "models.twin=false"], "left-to-right"),
        (["--set", "column.models=['absent']"], "names no model: absent"),
        (["--set", "phrase_based.decoder_flags=['-nonsense']"], "nonsense"),
        (["--ini", SAMPLE / "moses.ini"], "not with an ini"),
        (["--moses", "./train.en"], "not an executable"),
        (["--device", "tpu"], "unknown device"),
        (["-o", "."], "holds files but no experiment"),
        (["-o", "train.en"], "needs a folder"),
    ],
)
def test_bad_settings_are_refused_and_nothing_is_written(config, options, message):
    assert message in experiment(config, "out", *options, status=2).stderr
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("news.fr", "one line\n", "news.fr: 1 lines, but"),
        ("dev.en", "a ||| b\n" * 9, "dev.en:1: the input holds |||"),
        ("train.en", "", "train.en:1: the file is empty"),
        ("experiment.toml", "train = \n", "experiment.toml: not TOML"),
    ],
)
def test_a_bad_file_is_named_before_any_training(config, file, text, message):
    Path(file).write_text(text)
    result = experiment(config, "out", status=2)
    assert message in result.stderr
    assert all(name.startswith("text.") for name in started(result))


def test_missing_options_are_listed():
    result = run("hybrid-mt", "experiment", "--train", "a", "-o", "out", status=2)
    assert "needs --dev, --test, --source-lang, --target-lang" in result.stderr


def test_a_later_format_is_refused(config):
    Path("out").mkdir()
    Path("out/experiment.json").write_text('{"format": 2}')
    assert "Upgrade" in experiment(config, "out", status=2).stderr


@pytest.mark.parametrize("preset", EXPERIMENT_PRESETS)
def test_every_preset_takes_every_architecture(preset):
    names = ["cho", "seq2seq", "rnnsearch", "deep-ed", "deep-att"]
    given = {"train": "a", "dev": "b", "test": "c", "source_lang": "en", "target_lang": "fr"}
    models = read_settings(None, given | {"preset": preset}, names).models
    assert [models[name].architecture for name in names] == names


def test_the_language_models_text_is_read_like_the_others(config):
    Path("more.fr").write_text("mot " * 30)
    options = ["--set", "phrase_based.lm_text=more.fr", "--max-words", 29, "--train", "news"]
    result = experiment(config, "out", *options, "--dev", "news", status=2)
    assert "more.fr:1: 30 words" in result.stderr
    assert "news.en is also the dev text" in result.stderr
