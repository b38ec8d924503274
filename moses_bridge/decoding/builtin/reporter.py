"""Formatting derivations as Moses's output: translations, n-best entries and alignments."""

from collections.abc import Iterator
from functools import cached_property

from moses_bridge.core.errors import StrPath
from moses_bridge.core.words import SEPARATOR, Words
from moses_bridge.decoding.builtin.phrase_pairs import PhrasePair
from moses_bridge.decoding.builtin.switches import DecoderSettings
from moses_bridge.decoding.builtin.system import System
from moses_bridge.decoding.builtin.weighted_search import Derivation
from moses_bridge.formats.alignment import format_links, parse_links
from moses_bridge.formats.ini.ini_features import TEXT_TABLE
from moses_bridge.formats.nbest.nbest_lines import Hypothesis


class Reporter:
    def __init__(self, system: System, settings: DecoderSettings) -> None:
        self._system = system
        self._settings = settings

    def hypothesis(self, sentence: int, derivation: Derivation, *, spans: bool) -> Hypothesis:
        """An n-best entry. With `spans`, each phrase is followed by a mark such as `|0-2|`."""
        extra = []
        if self._settings.include_segmentation_in_n_best:
            extra.append(self._segmentation(derivation))
        if self._settings.print_alignment_info_in_n_best:
            extra.append(self.alignment(derivation))
        return Hypothesis(
            sentence,
            self._words(derivation, spans),
            self._system.printed_layout,
            derivation.printed_features,
            derivation.total,
            extra=tuple(extra),
        )

    def best_line(self, derivation: Derivation) -> str:
        words = self._words(derivation, self._settings.report_segmentation)
        text = "".join(f"{word} " for word in words)
        if self._settings.print_alignment_info:
            return f"{text}{SEPARATOR} {self.alignment(derivation)}"
        return text

    def alignment(self, derivation: Derivation) -> str:
        """The table's word links at their sentence positions, each followed by a space."""
        links = [
            (source_start + source, target_start + target)
            for pair, source_start, target_start in _placed(derivation)
            for source, target in self._links(pair)
        ]
        return f"{format_links(links)} " if links else ""

    @cached_property
    def _table(self) -> StrPath:
        return self._system.path(self._system.of_kind(TEXT_TABLE)[0])

    def _links(self, pair: PhrasePair) -> list[tuple[int, int]]:
        text = pair.alignment.removesuffix("\r")
        return sorted(set(parse_links(text, (pair.source, pair.target), self._table, pair.line)))

    def _words(self, derivation: Derivation, spans: bool) -> Words:
        settings = self._settings
        words: list[str] = []
        for pair, start in zip(derivation.pairs, derivation.starts, strict=True):
            words += pair.target
            if settings.mark_unknown and pair.target and not pair.line:
                words[-1] = settings.unknown_word_prefix + words[-1] + settings.unknown_word_suffix
            if spans and pair.target:
                words.append(f"|{start}-{start + len(pair.source) - 1}|")
        return tuple(words)

    def _segmentation(self, derivation: Derivation) -> str:
        return " ".join(
            f"{_span(source_start, pair.source)}={_span(target_start, pair.target)}"
            for pair, source_start, target_start in _placed(derivation)
        )


def _placed(derivation: Derivation) -> Iterator[tuple[PhrasePair, int, int]]:
    """Each pair, with the positions of its first source word and its first target word."""
    target_start = 0
    for pair, source_start in zip(derivation.pairs, derivation.starts, strict=True):
        yield pair, source_start, target_start
        target_start += len(pair.target)


def _span(start: int, words: Words) -> str:
    return f"{start}-{start + len(words) - 1}" if len(words) > 1 else str(start)
