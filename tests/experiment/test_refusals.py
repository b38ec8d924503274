"""Faults in an experiment's settings and inputs, all found before any training."""

from pathlib import Path

import pytest

from phrase_scorer.experiment.model_roles import ModelRoles
from phrase_scorer.experiment.settings import EXPERIMENT_PRESETS, read_settings
from tests.experiment.support import experiment, write_inputs, write_own_system
from tests.support import SAMPLE, run

GIVEN = {"train": "a", "dev": "b", "test": "c", "source_lang": "en", "target_lang": "fr"}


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
        (["--set", "hybrid.beam=100000000"], "<= 10000 - at `$.hybrid.beam`"),
        (["--set", "phrase_based.nbest=1000000000"], "<= 100000 - at `$.phrase_based.nbest`"),
        (["--set", "phrase_based.nbest=1"], "nothing to rerank"),
        (["--set", "tuning.runs=1000000000"], "<= 100 - at `$.tuning.runs`"),
        (["--set", "models.twin.settings.hidden=60000"], "over the limit of 2,000,000,000"),
        (["--set", "column.settings.hidden=60000"], "over the limit of 2,000,000,000"),
        (["--set", "hybrid.features=Ngram0=lm:absent"], "'Ngram0' cannot name one of"),
        (["--set", "hybrid.features=my_lm=lm:absent"], "'my_lm' cannot name one of"),
        (["--set", "phrase_based.decoder_flags=-dl '4"], "cannot be split"),
        (["--alignment", "absent"], "absent: cannot be read"),
        (["--encoding", "klingon"], "unknown encoding"),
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
        ("train.fr", "mot " * 101 + "\n" * 120, "train.fr: no pair is left to train on: 1 of"),
        ("dev.fr", "\n" * 9, "dev.fr: no pair is left"),
        ("train.align", "\n" * 120, "train.align: all 120 pair(s) are without links"),
        ("train.align", "0-0\n" * 119 + "0-99\n", "train.align:120: the link 0-99 lies outside"),
        ("experiment.toml", "train = \n", "experiment.toml: not TOML"),
    ],
)
def test_a_bad_file_is_named_before_the_first_stage(config, file, text, message):
    Path(file).write_text(text)
    result = experiment(config, "out", status=2)
    assert message in result.stderr
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("lm.arpa", "-0.2\tle chat\t", "oops\tle chat\t", "lm.arpa:21:"),
        ("table", "chien ||| 0.5", "chien ||| half", "table:2:"),
    ],
)
def test_a_damaged_model_of_the_users_system_is_named_first(config, file, old, new, message):
    write_own_system(config)
    Path(file).write_text(Path(file).read_text().replace(old, new))
    result = experiment(config, "out", status=2)
    assert message in result.stderr and not Path("out").exists()


def test_a_flag_that_moses_refuses_stops_the_run_before_the_first_stage(config):
    Path("moses").write_text("#!/bin/sh\necho Unknown parameter >&2\nexit 1\n")
    Path("moses").chmod(0o755)
    result = experiment(config, "out", "--moses", "./moses", status=1)
    assert "Unknown parameter" in result.stderr and not Path("out").exists()


def test_one_tsv_file_as_both_sides_is_refused(config):
    for language in ("en", "fr"):
        Path(f"train.{language}").write_text("a cat\tun chat\n" * 120)
    assert "as in a TSV file" in experiment(config, "out", status=2).stderr


def test_missing_options_are_listed():
    result = run("hybrid-mt", "experiment", "--train", "a", "-o", "out", status=2)
    assert "needs --source-lang, --target-lang" in result.stderr


def test_a_later_format_is_refused(config):
    Path("out").mkdir()
    Path("out/experiment.json").write_text('{"format": 99}')
    assert "Upgrade" in experiment(config, "out", status=2).stderr


@pytest.mark.parametrize("preset", EXPERIMENT_PRESETS)
def test_every_preset_takes_every_architecture(preset):
    names = ["cho", "seq2seq", "rnnsearch", "deep-ed", "deep-att"]
    models = read_settings(None, GIVEN | {"preset": preset}, names).models
    assert [models[name].architecture for name in names] == names


def test_the_best_presets_ensemble_mixes_architectures():
    roles = ModelRoles(read_settings(None, GIVEN | {"preset": "best"}))
    members = ["rnnsearch", "transformer", "transformer-2"]
    assert (roles.lead, roles.neural_systems["ensemble"]) == ("rnnsearch", members)
    assert list(read_settings(None, GIVEN | {"preset": "best"}, ["cho"]).models) == [
        "inverse",
        "cho",
    ]


def test_chosen_architectures_replace_all_of_the_presets_translation_models():
    def translators(architectures, **given):
        models = read_settings(None, GIVEN | given, architectures).models
        return {name: model.right_to_left for name, model in models.items() if model.translates}

    assert translators([]) == {"rnnsearch": False, "deep-att": False, "right-to-left": True}
    assert translators(["cho"]) == {"cho": False}
    named = {"right-to-left": {"max_minutes": 5}}
    assert translators(["cho"], models=named) == {"cho": False, "right-to-left": True}


def test_a_single_string_stands_for_a_list():
    given = {"metrics": "chrf", "column": {"models": "cslm"}}
    given["phrase_based"] = {"decoder_flags": "-dl 4", "lm_text": "/news"}
    settings = read_settings(None, GIVEN | given)
    assert (settings.metrics, settings.column.models) == (["chrf"], ["cslm"])
    assert settings.phrase_based.decoder_flags == ["-dl", "4"]
    assert settings.phrase_based.lm_text == ["/news"]


def test_the_language_models_text_is_read_like_the_others(config):
    Path("more.fr").write_text("mot " * 30)
    for name, text in {"short": "a b\n", "other": "c d\n"}.items():
        for language in ("en", "fr"):
            Path(f"{name}.{language}").write_text(f"{language} {text}")
    options = ["--set", "phrase_based.lm_text=more.fr", "--max-words", 29, "--train", "news"]
    result = experiment(config, "out", *options, "--dev", "short", "--test", "other", status=2)
    assert "more.fr:1: 30 words" in result.stderr
