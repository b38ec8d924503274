"""An experiment's pretrained models: naming them, and finding out what they are before it runs."""

import re
from collections.abc import Collection, Mapping, Sequence

from moses_bridge.io.json_files import Config
from phrase_scorer.pretrained.naming import PretrainedName, with_languages


class PretrainedSpec(Config, frozen=True):
    model: str  # hf:NAME with its languages
    translates: bool


def find_pretrained_specs(
    given: Sequence[str],
    languages: Sequence[str],
    taken: Collection[str],
    earlier: Mapping[str, PretrainedSpec],
) -> dict[str, PretrainedSpec]:
    """Each under a name such as `t5-small`. Only those that are not `earlier` are fetched."""
    known, specs = {spec.model: spec for spec in earlier.values()}, dict[str, PretrainedSpec]()
    for model in dict.fromkeys(str(with_languages(name, languages)) for name in given):
        words = re.findall("[a-z0-9]+", PretrainedName.parse(model).name.split("/")[-1].lower())
        name = "-".join(words)[:32].rstrip("-")
        while not name[:1].isalpha() or name in taken or name in specs:
            name = f"hf-{name}".rstrip("-")
        specs[name] = known.get(model) or PretrainedSpec(model, _translates(model))
    return specs


def _translates(model: str) -> bool:
    from phrase_scorer.pretrained.pretrained_model import load_text

    return load_text(model).family.translates
