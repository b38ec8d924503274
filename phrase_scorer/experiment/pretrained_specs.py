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
    known, partners = {each.model: each for each in earlier.values()}, dict[str, PretrainedSpec]()
    for model in dict.fromkeys(str(with_languages(each, languages)) for each in given):
        words = re.findall("[a-z0-9]+", PretrainedName.parse(model).name.split("/")[-1].lower())
        name = "-".join(words)[:32].rstrip("-")
        while not name[:1].isalpha() or name in taken or name in partners:
            name = f"hf-{name}".rstrip("-")
        partners[name] = known.get(model) or PretrainedSpec(model, _translates(model))
    return partners


def _translates(model: str) -> bool:
    from phrase_scorer.pretrained.pretrained_model import load_text

    return load_text(model).family.translates
