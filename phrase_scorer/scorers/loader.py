"""The registry and loader of every kind of scorer. Only loading a neural one imports torch."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from moses_bridge.core.arguments import Paths, as_list, check_choice
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.scoring import Scorer
from moses_bridge.io.reading import DEFAULT_READING, ReadOptions
from moses_bridge.sharding.placement import Resources
from phrase_scorer.pretrained.naming import with_languages

if TYPE_CHECKING:
    from phrase_scorer.scorers.neural_scorer import ModelScorer


class ScorerKind(NamedTuple):
    label: str  # the stem of default feature names: "Neural" gives Neural0, Neural1 and so on
    loader: str  # a "module:name" to call with the path, the feature's name and the `ScorerOptions`
    needs_path: bool = False


SCORER_KINDS = {
    "model": ScorerKind("Neural", "phrase_scorer.scorers.model_loading:load_model_scorer", True),
    "lm": ScorerKind("Ngram", "phrase_scorer.scorers.loader:load_ngram_scorer", True),
    "memory": ScorerKind("Memory", "phrase_scorer.scorers.memory_scorer:MemoryScorer", True),
}


@dataclass(frozen=True)
class ScorerOptions:
    resources: Resources = field(default_factory=Resources)
    reading: ReadOptions = DEFAULT_READING
    normalize: bool = False
    fast: bool = False
    own_candidates: bool = False  # the targets come from our own search, not from the user


class ScorerRequest(NamedTuple):
    kind: str
    name: str
    path: StrPath = ""

    def load(self, options: ScorerOptions) -> Any:
        return resolve_name(SCORER_KINDS[self.kind].loader)(self.path, self.name, options)


def parse_requests(
    models: Paths = (),
    lm: Paths = (),
    features: Paths = (),
    taken: Collection[str] = (),
    languages: Sequence[str | None] = (),
) -> list[ScorerRequest]:
    """Read the values of `--model` and `--lm`, `[NAME=]PATH`, and of `--feature`.

    Unnamed features are numbered as in Moses, skipping the names in `taken`.
    """
    requests: list[ScorerRequest] = []
    used = set(taken)
    for given_kind, values in (("model", models), ("lm", lm), ("", features)):
        for value in map(str, as_list(values)):
            name, equals, rest = value.partition("=")
            if not equals or "/" in name or Path(value).exists():
                name, rest = "", value
            kind, _, path = (given_kind, "", rest) if given_kind else rest.partition(":")
            check_choice("kind of feature", kind, SCORER_KINDS)
            if SCORER_KINDS[kind].needs_path and not path:
                raise InputError(f"the feature {value!r} needs a path, as in {kind}:PATH")
            if not name:
                labels = (f"{SCORER_KINDS[kind].label}{number}" for number in count())
                used.add(name := next(label for label in labels if label not in used))
            requests.append(ScorerRequest(kind, name, with_languages(path, languages)))
    return requests


def load_scorer(
    folder: StrPath,
    *,
    name: str = "Neural0",
    device: str = "cpu",
    normalize: bool = False,
    fast: bool = False,
    source_lang: str | None = None,
    target_lang: str | None = None,
) -> "ModelScorer":
    """A scorer for the model in `folder`, or for a pretrained `hf:NAME` and its languages."""
    folder = with_languages(folder, (source_lang, target_lang))
    options = ScorerOptions(Resources(device=device), normalize=normalize, fast=fast)
    return ScorerRequest("model", name, folder).load(options)


def load_ngram_scorer(path: StrPath, name: str, options: ScorerOptions) -> Scorer:
    from moses_bridge.lm.ngram_scorer import LanguageModelScorer

    return LanguageModelScorer(path, name, encoding=options.reading.encoding)
