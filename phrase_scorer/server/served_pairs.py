"""The translators of a server, each for one pair of languages, and which of them a call means."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from msgspec import Meta
from msgspec.structs import replace

from moses_bridge.core.errors import InputError
from moses_bridge.formats.languages import closest_labels
from phrase_scorer.server.typed_text import typed_texts
from phrase_scorer.translators.requests import Request, Translation
from phrase_scorer.translators.system_spec import SystemSpec
from phrase_scorer.translators.translator import Translator

AUTO = "auto"
_DETECTED_CHARACTERS = 200

Code = Annotated[str, Meta(min_length=1, max_length=64)]


class Detection(NamedTuple):
    language: str
    confidence: float
    """The percentage of the text's words that the system's phrase table knows."""


class ServedPair:
    def __init__(self, translator: Translator, languages: Sequence[str]) -> None:
        self.translator, spec = translator, translator.spec
        self.source, self.target = (code.replace("_", "-") for code in languages)
        self.parts = {part.system: translator.sibling(part) for part in _parts(spec)}
        """The phrase-based and the neural system within a hybrid."""
        self.typed = None
        if translator.kind == "tokens" and spec.decoder:
            self.typed = typed_texts(spec.decoder, languages)
        self._dictionary = None
        if spec.decoder and translator.kind != "characters":
            self._dictionary = translator.sibling(_phrase_based(spec))

    def __str__(self) -> str:
        return f"{self.source} to {self.target}"

    def known_share(self, text: str) -> float | None:
        """None for a system of subwords or characters, which finds every language familiar."""
        if not self._dictionary:
            return None
        start = " ".join(text.lstrip()[:_DETECTED_CHARACTERS].split())
        request = Request(self.typed[0].tokenised(start) if self.typed else start)
        (result,) = self._dictionary.translate_requests([request])
        words = [word for word in result.source_tokens if word.isalpha()]
        return sum(word not in result.unknown_words for word in words) / max(len(words), 1)


@dataclass(frozen=True)
class ServedPairs:
    all: Sequence[ServedPair]
    take_corrections: bool

    NO_CORRECTIONS = "this server takes no corrections, as it was started without --corrections"

    def matching(self, source: str, target: str) -> list[ServedPair]:
        """`pt-BR` matches `pt` and the reverse, unless the very code is served. `auto` is any."""
        targets = _closest(target, (pair.target for pair in self.all))
        pairs = [pair for pair in self.all if pair.target in targets]
        sources = _closest(source, (pair.source for pair in pairs))
        return [pair for pair in pairs if pair.source in sources]

    def candidates(self, source: str, target: str) -> list[ServedPair]:
        """One translator, or for the source `auto` one for each language."""
        pairs = self.matching(source, target)
        if not pairs:
            cure = f"This server translates {', '.join(map(str, self.all))}."
            raise InputError(f"{source} to {target} is not served", cure=cure)
        if len(pairs) > (len({pair.source for pair in pairs}) if source == AUTO else 1):
            raise _ambiguity(source, target, pairs)
        return pairs

    def find(self, source: str, target: str) -> ServedPair:
        pairs = self.candidates(source, target)
        if len(pairs) > 1:
            raise _ambiguity(source, target, pairs)
        return pairs[0]


def _ambiguity(source: str, target: str, pairs: Sequence[ServedPair]) -> InputError:
    cure = f"Name one of {', '.join(map(str, pairs))}."
    return InputError(f"{source} to {target} fits several translators", cure=cure)


def choose(text: str, candidates: Sequence[ServedPair]) -> tuple[ServedPair, Detection]:
    """The translator for a text whose source is `auto`."""
    guess = detect(text, candidates)[0]
    return next(pair for pair in candidates if pair.source == guess.language), guess


def detect(text: str, pairs: Sequence[ServedPair]) -> list[Detection]:
    """The source languages of `pairs`, from the one whose system knows most of the text."""
    shares: dict[str, float] = {}
    for pair in pairs:
        share = pair.known_share(text)
        if share is None and any(other.source != pair.source for other in pairs):
            cause = f"the translator from {pair} has no table of words to recognise its language by"
            raise InputError(cause, cure="Name the source language.")
        shares[pair.source] = max(share or 0, shares.get(pair.source, 0))
    ranked = sorted(shares.items(), key=lambda item: -item[1])
    return [Detection(language, round(100 * share, 1)) for language, share in ranked]


def translate_one(translator: Translator, request: Request) -> Translation:
    (result,) = translator.translate_requests([request])
    return checked(result, None)


def checked(result: Translation, place: str | None) -> Translation:
    if result.error:
        raise InputError(result.error.cause, place, cure=result.error.cure)
    return result


def distinct_texts(result: Translation) -> list[str]:
    """The best first. Candidates with different tokens may read alike."""
    return list(dict.fromkeys([result.text, *(other.text for other in result.alternatives)]))


def _closest(code: str, served: Iterable[str]) -> list[str]:
    return list(served) if code == AUTO else closest_labels(code, served, ())


def _phrase_based(spec: SystemSpec) -> SystemSpec:
    return replace(spec.without_pool(), system="smt", rescoring=None)


def _parts(spec: SystemSpec) -> list[SystemSpec]:
    """Of several networks, a pretrained one is shown, or else the one that also rescores."""
    if not spec.rescoring:
        return []
    parts, rescorers = [_phrase_based(spec)], {feature.path for feature in spec.rescoring.features}
    beams = [[model] for model in spec.pretrained] + sorted(spec.beams, key=rescorers.isdisjoint)
    if beams:
        neural = SystemSpec(system="neural", beams=beams[:1], beam=spec.beam)
        parts.append(replace(neural, pipeline=spec.pipeline))
    return parts
