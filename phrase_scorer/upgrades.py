"""Upgrading what earlier releases stored, as it is opened.

Each upgrade takes the JSON of one stored format, of any version so far, and returns that of the
latest version. The files stay as they are, and no other module knows of the earlier versions.
"""

import copy
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from moses_bridge.core.errors import InputError
from moses_bridge.io.json_files import read_json

Json = dict[str, Any]
Stored = TypeVar("Stored")

MODEL_FORMAT = 3
EXPERIMENT_FORMAT = 2
EXPORT_FORMAT = 3


def read_upgraded(file: Path, kind: type[Stored], upgrade: Callable[[Json], Json]) -> Stored:
    """Read a file whose format `check_format` has accepted."""
    try:
        return msgspec.convert(upgrade(read_json(file, Json)), kind)
    except msgspec.ValidationError as error:
        raise InputError(f"missing or damaged ({error})", file) from None


def upgrade_model(stored: Json) -> Json:
    """A model's `model.json`.

    Format 1 left out some settings unless they were given, and could have a setting for R-Drop.
    Its fingerprint is of the recipe in that spelling, which is therefore kept.
    Format 2 had learned less of raw text: the fields that its schemes lack have defaults.
    """
    if stored["format"] == 1:
        stored.pop("text_version", None)  # the files of the two sides tell their schemes
        with suppress(KeyError, TypeError):  # what is damaged is reported when it is validated
            stored["fingerprinted_recipe"] = copy.deepcopy(stored["recipe"])
            del stored["recipe"]["training"]["r_drop"]
    return stored | {"format": MODEL_FORMAT}


def upgrade_experiment(stored: Json) -> Json:
    """An `experiment.json`. It keeps its version, which tells how its stages were planned.

    Format 1 had switches for the behaviour of still older folders, and settings of other losses.
    Its presets were others, and it neither adapted pretrained models nor translated copied words.
    """
    if stored["format"] == 1:
        with suppress(KeyError, TypeError, AttributeError):
            settings = stored["settings"]
            settings |= {"has_old_preset": True, "adaptation": {"enabled": False}}
            settings["hybrid"]["translate_copied"] = False
            settings["tuning"].pop("from_baseline", None)
            settings["hybrid"].pop("resident", None)
            settings["hybrid"].pop("rescored_score", None)
            for model in (settings["column"], *settings["models"].values()):
                model["settings"].pop("r_drop", None)
                model["settings"].pop("self_normalised", None)
    return stored


def upgrade_export(stored: Json) -> Json:
    """A `translator.json`.

    Format 1 said whether the pool has the feature Rescored0. Weights that lack it count it as 0.
    Format 2 had no training pairs for exact matches, no fast products and no finalists.
    """
    if stored["format"] == 1 and isinstance(stored.get("blueprint"), dict):
        stored["spec"] = stored.pop("blueprint")
        stored["spec"].pop("rescored_score", None)
    return stored | {"format": EXPORT_FORMAT}
