"""Formatting derivations as Moses's output: translations, n-best entries and alignments."""

from collections.abc import Sequence

from moses_bridge.core.words import SEPARATOR, Words
from moses_bridge.decoding.builtin.derivations import Derivation
from moses_bridge.decoding.builtin.switches import DecoderSettings
from moses_bridge.decoding.builtin.system import System
from moses_bridge.formats.alignment import format_links
from moses_bridge.formats.nbest.nbest_lines import Hypothesis, format_hypothesis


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
            extra.append(self._alignment(derivation))
        return Hypothesis(
            sentence,
            self._words(derivation, spans),
            self._system.printed_layout,
            derivation.printed_features,
            derivation.total,
            extra=tuple(extra),
        )

    # Each of these gives a sentence's part of one output. A failed search has no derivations.

    def best_line(self, sentence: int, derivations: Sequence[Derivation]) -> str:
        if not derivations:
            return "\n"
        words = self._words(derivations[0], self._settings.report_segmentation)
        text = "".join(f"{word} " for word in words)
        if self._settings.print_alignment_info:
            text += f"{SEPARATOR} {self._alignment(derivations[0])}"
        return text + "\n"

    def nbest_lines(self, sentence: int, derivations: Sequence[Derivation]) -> str:
        spans = self._settings.report_segmentation
        entries = (self.hypothesis(sentence, derivation, spans=spans) for derivation in derivations)
        return "".join(f"{format_hypothesis(entry)}\n" for entry in entries)

    def links_line(self, sentence: int, derivations: Sequence[Derivation]) -> str:
        return "".join(map(self._alignment, derivations[:1])) + "\n"

    def _alignment(self, derivation: Derivation) -> str:
        """The word links, each followed by a space."""
        links = derivation.links()
        return f"{format_links(links)} " if links else ""

    def _words(self, derivation: Derivation, spans: bool) -> Words:
        settings = self._settings
        words: list[str] = []
        for pair in derivation.pairs:
            words += pair.target
            if settings.mark_unknown and pair.target and pair.is_unknown:
                words[-1] = settings.unknown_word_prefix + words[-1] + settings.unknown_word_suffix
            if spans and pair.target:
                words.append(f"|{pair.start}-{pair.start + len(pair.source) - 1}|")
        return tuple(words)

    def _segmentation(self, derivation: Derivation) -> str:
        return " ".join(
            f"{_span(pair.start, pair.source)}={_span(target_start, pair.target)}"
            for pair, target_start in derivation.placed_pairs()
        )


def _span(start: int, words: Words) -> str:
    return f"{start}-{start + len(words) - 1}" if len(words) > 1 else str(start)
