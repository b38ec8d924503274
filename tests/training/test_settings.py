"""Every setting that is accepted has an effect. The others are refused."""

import re
from pathlib import Path

import pytest
import torch

import phrase_scorer
from moses_bridge.io.writing import write_lines
from moses_bridge.text.parallel_corpus import TextFiles, TextOptions
from phrase_scorer import InputError
from phrase_scorer.experiment.settings import read_settings
from phrase_scorer.models.architectures import ARCHITECTURES, phrase_recipe, sentence_recipe
from phrase_scorer.models.description import ModelManifest
from phrase_scorer.models.model_folder import WEIGHTS
from phrase_scorer.models.storage import load_model, load_tensors
from phrase_scorer.training.sentence_training import NewNetwork, SentenceTraining, TrainingFiles
from phrase_scorer.training.training_run import TrainingRun
from tests.promises.support import FROZEN
from tests.training.commands import small_settings

SOURCES = ["ab b c", "b ab", "c d", "ab ab b e", "b ab", "b ab", "b ab", "f"]
TARGETS = [line[::-1].upper() for line in SOURCES]
BASE = {"updates": 2, "subwords": 0, "schedule": "constant", "averaging": 0.0}
# For each setting: another value, and the settings that it needs.
OF_NETWORKS = {
    **dict.fromkeys(("embedding", "hidden", "maxout", "encoder_hidden", "attention"), (8, {})),
    **dict.fromkeys(("second_hidden", "context"), (8, {})),
    **dict.fromkeys(("layers", "encoder_layers", "decoder_layers", "heads"), (1, {})),
    **dict.fromkeys(("dropout", "word_dropout"), (0.5, {})),
    "order": (2, {}),
    "class_size": (3, {"class_size": 2, "frequent_words": 2}),
    "frequent_words": (2, {"class_size": 2}),
    "quick_dropout": (None, {"dropout": 0.5}),
    "copying": (None, {"subwords": 30, "joint": True}),
}
OF_TRAINING = {
    "optimiser": ("sgd", {}),
    "max_axis": (0, {}),
    "schedule": ("inverse-root", {}),
    "initialisation": ("uniform", {}),
    "initial_scale": (0.5, {"initialisation": "uniform"}),
    "loss_per": ("pair", {"optimiser": "sgd", "clip": 0}),
    "clip": (1e-3, {"optimiser": "sgd"}),
    "precision": ("bfloat16", {}),
    "batch_words": (8, {}),
    "batch_pairs": (2, {}),
    "sorted_batches": (1, {"batch_pairs": 2}),
    "epochs": (1, {}),
    "subwords": (30, {}),
    "patience": (1, {"updates": 0, "epochs": 6, "learning_rate": 3}),
    "damp_repeats": (True, {}),
    "joint": (True, {"subwords": 30}),
    "phrase_pairs": (1, {}),
    "updates": (1, {}),
    "sampled_words": (1, {"batch_pairs": 1}),  # a batch's own words are always there
    **dict.fromkeys(("max_length", "source_words", "target_words", "min_count"), (2, {})),
    **dict.fromkeys(("learning_rate", "recurrent_rate_factor", "embedding_rate_factor"), (0.5, {})),
    **dict.fromkeys(("weight_decay", "label_smoothing", "averaging"), (0.5, {})),
}
CHANGES = OF_NETWORKS | OF_TRAINING
OF_THE_BASE_CLASS = ("quick_dropout", "word_dropout", "class_size", "frequent_words")


@pytest.fixture(autouse=True)
def _text():
    write_lines("source", SOURCES)
    write_lines("target", TARGETS)
    write_lines("links", ["0-0"] * len(SOURCES))
    write_lines("table", [f"{s} ||| {t} ||| 0.5" for s, t in zip(SOURCES, TARGETS, strict=True)])


def train(architecture, settings, folder="model", **options):
    settings = small_settings(architecture, 4) | BASE | settings
    files = {"source": "source", "target": "target"} | options
    return phrase_scorer.train(architecture, folder, **files, set=settings, threads=1)


def train_on_table(settings, folder="model", **options):
    settings = small_settings("cho", 4) | BASE | {"class_size": 0} | settings
    options |= {"output": f"{folder}.table", "save_model": folder, "threads": 1}
    return phrase_scorer.score_table("table", set=settings, **options).models[0]


def assert_effects(recipe, names, training):
    """A setting that `CHANGES` lacks must be a switch, so a new one cannot be forgotten."""
    results = {}

    def result(settings):
        if (key := repr(settings)) not in results:
            folder = training(settings, f"model{len(results)}")
            tensors = load_tensors(folder / WEIGHTS)[0].values()
            validations = len((folder / "learning-curve.tsv").read_text().splitlines())
            results[key] = [*torch.cat([t.flatten() for t in tensors]).tolist(), validations]
        return results[key]

    for name in names:
        value, needed = CHANGES.get(name, (None, {}))
        if value is None:
            group = recipe.vocabulary if name == "posunk" else recipe.model
            value = getattr(group, name) is not True
        before, after = result(needed), result(needed | {name: value})
        assert before != pytest.approx(after, abs=1e-5), name


def test_training_is_repeatable_so_that_a_difference_is_a_settings_effect():
    first, second = (load_tensors(train("cho", {}, name) / WEIGHTS)[0] for name in "ab")
    torch.testing.assert_close(first, second, rtol=0, atol=0)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_each_setting_of_a_network_changes_its_weights(architecture):
    recipe = sentence_recipe(architecture, "default", {})
    names = [name for name in recipe.model.__struct_fields__ if name != "self_normalised"]
    if architecture != "cho":  # these are read only by the base class, for every architecture alike
        names = [name for name in names if name not in OF_THE_BASE_CLASS]
    names = [name for name in names if name != "copying" or recipe.model.can_copy]
    names += ["recurrent_rate_factor"] if recipe.model.has_recurrent_weights else []
    assert_effects(recipe, names, lambda *arguments: train(architecture, *arguments))


def test_each_setting_of_training_and_of_the_vocabulary_has_an_effect():
    recipe = sentence_recipe("cho", "default", {})
    names = [*recipe.training.__struct_fields__, *recipe.vocabulary.__struct_fields__]
    files = {"dev_source": "source", "dev_target": "target", "alignment": "links"}
    assert_effects(recipe, names, lambda *arguments: train("cho", *arguments, **files))


def test_each_setting_of_the_phrase_model_has_an_effect_or_is_refused():
    recipe, refused = phrase_recipe("default", {}), ("patience", "damp_repeats", "posunk")
    # The network and the trainer are those tested above. A table's pairs are read in another way.
    names = ["hidden", "learning_rate", "max_length", *recipe.vocabulary.__struct_fields__]
    names.remove("posunk")
    assert_effects(recipe, names, train_on_table)
    for name in refused:
        with pytest.raises(InputError, match=r"no effect|PosUnk is for"):
            train_on_table({name: CHANGES.get(name, [True])[0]})


@pytest.mark.parametrize(
    ("architecture", "settings", "need"),
    [
        ("rnnsearch", {"frequent_words": 5}, "class_size"),
        ("cho", {"quick_dropout": True, "dropout": 0}, "dropout"),
        ("transformer", {"recurrent_rate_factor": 2}, "a recurrent architecture"),
        ("cslm", {"recurrent_rate_factor": 2}, "a recurrent architecture"),
        ("cslm", {"source_words": 5}, "a source"),
        ("cslm", {"posunk": True}, "a source"),
        ("deep-ed", {"fast_forward": False, "encoder_layers": 1, "decoder_layers": 1}, "more than"),
        ("cho", {"max_axis": 5, "optimiser": "adam"}, "optimiser=soap"),
        ("cho", {"initial_scale": 0.1}, "an initialisation other than scaled"),
        ("cho", {"batch_words": 9, "batch_pairs": 2}, "batch_pairs=0"),
        ("cho", {"patience": 2}, "a dev set"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(architecture, settings, need):
    message = f"{next(iter(settings))} would have no effect, as it needs {need}"
    with pytest.raises(InputError, match=re.escape(message)):
        train(architecture, settings)


def test_options_that_cannot_apply_are_refused():
    model = FROZEN / "models-1" / "phrase"
    with pytest.raises(InputError, match="for training, not for a --model"):
        phrase_scorer.score_table("table", model=model, set={"hidden": 8})
    with pytest.raises(InputError, match="has no setting 'self_normalised'"):
        train_on_table({"self_normalised": "true"})
    with pytest.raises(InputError, match="no effect without --sample"):
        phrase_scorer.translate(model, "source", temperature=0.5)
    write_lines("dictionary", ["a b"])
    with pytest.raises(InputError, match="no effect with --no-replace-unknown"):
        phrase_scorer.translate(model, "source", dictionary="dictionary", replace_unknown=False)


def test_an_experiment_refuses_the_users_idle_settings_but_not_those_of_its_preset():
    def read(**settings):
        given = {"train": "pairs", "source_lang": "en", "target_lang": "fr", "preset": "quick"}
        return read_settings(None, given | {"models": {"cho": {"settings": settings}}})

    assert read(batch_pairs=5).models["cho"].settings["batch_words"]
    with pytest.raises(InputError, match="frequent_words would have no effect"):
        read(frequent_words=5)


def test_a_stored_model_with_an_idle_setting_opens_and_its_command_is_repeated():
    idle = {"frequent_words": 5}
    recipe = sentence_recipe("cho", "default", small_settings("cho", 4) | BASE | idle)
    manifest = ModelManifest(recipe=recipe, unit="sentence")
    files = TrainingFiles(TextFiles((), "source", "target"), TextFiles(), TextOptions())
    start = NewNetwork(manifest, small_settings("cho", 4) | BASE)
    SentenceTraining(Path("model"), start, TrainingRun()).train_on_files(files)
    assert load_model(train("cho", idle)).manifest.recipe.model.frequent_words == 5
