"""The built-in decoder's public class, which serves the tuning loop and translates files."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property, partial

from moses_bridge.core.arguments import check_range, overridden
from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.core.features import Weights
from moses_bridge.core.parallel import ordered_map, thread_count
from moses_bridge.core.words import Words
from moses_bridge.decoding.builtin.coverage import WINDOW
from moses_bridge.decoding.builtin.phrase_pairs import PairArrays, load_phrases
from moses_bridge.decoding.builtin.reporter import Reporter
from moses_bridge.decoding.builtin.switches import (
    MOST_THREADS,
    MOST_TRANSLATIONS,
    SYSTEM_SWITCHES,
    USE_MOSES,
    DecoderSettings,
    NbestRequest,
    warn_of_ignored_sections,
)
from moses_bridge.decoding.builtin.system import System
from moses_bridge.decoding.builtin.weighted_search import Derivation, WeightedSearch
from moses_bridge.decoding.flags import parse_switches, with_switches
from moses_bridge.formats.corpus import read_sentences, refuse_separators
from moses_bridge.formats.ini.ini_features import KENLM
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.nbest.nbest_lines import Hypothesis, format_hypothesis
from moses_bridge.io.progress import progress
from moses_bridge.io.reading import DEFAULT_READING, ReadOptions
from moses_bridge.io.streams import is_standard_output
from moses_bridge.io.writing import TextOutput, atomic_text, check_outputs
from moses_bridge.lm.automaton import NgramModel
from moses_bridge.lm.ngram_loader import load_ngram_model

log = logging.getLogger(__name__)

_MOST_WORDS = 5000  # the future costs of a sentence take quadratic memory and cubic time
_ALWAYS_MARKUP = re.compile(r"^<seg[^>]*>|<dlt[^>]*/>", re.IGNORECASE)  # whatever -xml-input says


class BuiltinDecoder:
    """A `Decoder` that needs no Moses. `flags` are Moses's switches, such as `["-dl", "4"]`.

    The language model is loaded once, and the tables once for as long as the sentences stay the
    same. `threads` overrides the ini and the flags; by default, all cores are used.
    """

    def __init__(
        self,
        ini: MosesIni | StrPath,
        *,
        flags: Sequence[str] = (),
        threads: int | None = None,
        options: ReadOptions = DEFAULT_READING,
        encoding: str | None = None,
        max_words: int | None = None,
    ) -> None:
        options = overridden(options, encoding=encoding, max_words=max_words)
        ini = ini if isinstance(ini, MosesIni) else MosesIni.read(ini, options)
        self._settings = DecoderSettings.of(ini, parse_switches(flags))
        warn_of_ignored_sections(ini)
        check_range("threads", threads or 1, 1, MOST_THREADS)
        ini = with_switches(ini, flags, SYSTEM_SWITCHES)
        self._system = System(ini, self._settings.weight_overwrite)
        self._models = self._system.model_paths()
        self._reporter = Reporter(self._system, self._settings)
        self._threads = thread_count(threads or self._settings.threads)
        self._options = options
        self._loaded: tuple[frozenset[Words], PairArrays] | None = None

    def decode(
        self, sentences: Sequence[Words], weights: Weights | None = None, size: int = 1
    ) -> Iterator[list[Hypothesis]]:
        """For each sentence, up to `size` distinct translations, best first.

        Features that `weights` leaves out keep the ini's weights.
        """
        if not 1 <= size <= MOST_TRANSLATIONS:
            cure = f"Give a size from 1 to {MOST_TRANSLATIONS:,}."
            raise InputError(f"an n-best list cannot have the size {size}", cure=cure)
        _check_supported_input(sentences, "the source")
        results = self._derivations(sentences, weights or Weights(), size, distinct=True)
        return (
            [self._reporter.hypothesis(number, found, spans=False) for found in derivations]
            for number, derivations in enumerate(results)
        )

    def translate_file(self, source: StrPath | None = None, output: StrPath = "-") -> None:
        """Do as Moses does: translate `source`, or else `-input-file`, or else standard input.

        The n-best list and the alignment file are written too, if the flags ask for them.
        """
        settings = self._settings
        source = source or settings.input_file
        request = settings.n_best_list or NbestRequest("", 1, distinct=False)
        paths = (
            None if all(map(is_standard_output, (request.path, output))) else output,  # list only
            request.path or None,
            settings.alignment_output_file,
        )
        check_outputs(paths, [source, self._system.ini.path, *self._models])
        sentences = list(read_sentences(source, self._options, allow_empty=True))
        _check_supported_input(sentences, source)
        _check_reserved_characters(sentences, source)
        results = self._derivations(sentences, Weights(), request.size, request.distinct)
        encoding = self._options.output_encoding
        with ExitStack() as stack:
            files = [stack.enter_context(atomic_text(p, encoding)) if p else None for p in paths]
            for number, derivations in enumerate(results, settings.start_translation_id):
                self._write(number, derivations, *files)

    def _write(
        self,
        number: int,
        derivations: Sequence[Derivation],
        best: TextOutput | None,
        nbest: TextOutput | None,
        alignment: TextOutput | None,
    ) -> None:
        if best:
            best.write(self._reporter.best_line(derivations[0]) + "\n")
        if nbest:
            spans = self._settings.report_segmentation
            entries = (self._reporter.hypothesis(number, d, spans=spans) for d in derivations)
            nbest.write("".join(f"{format_hypothesis(entry)}\n" for entry in entries))
        if alignment:
            alignment.write(self._reporter.alignment(derivations[0]) + "\n")

    def _derivations(
        self, sentences: Sequence[Words], weights: Weights, size: int, distinct: bool
    ) -> Iterator[list[Derivation]]:
        vector = self._system.weights_with(weights)
        sentences = [tuple(sentence) for sentence in sentences]
        self._warn_of_narrower_reordering(sentences)
        phrases = self._phrases(sentences)
        translator = WeightedSearch(self._system, self._settings, self._lm, phrases, vector)
        with progress("Decoding", "sentences", len(sentences)) as counter:
            translate = partial(translator.translate, size=size, distinct=distinct)
            for derivations in ordered_map(translate, sentences, self._threads):
                counter.update()
                yield derivations

    @cached_property
    def _lm(self) -> NgramModel:
        for feature in self._system.of_kind(KENLM):
            order = None if feature.kind == KENLM else feature.count("order", 0)  # KENLM ignores it
            return load_ngram_model(self._system.path(feature), self._options, order=order or None)
        return NgramModel.indifferent()

    def _phrases(self, sentences: Sequence[Words]) -> PairArrays:
        if self._loaded is None or not self._loaded[0].issuperset(sentences):
            phrases = load_phrases(self._system, self._settings, self._lm, sentences, self._options)
            self._loaded = frozenset(sentences), phrases
        return self._loaded[1]

    def _warn_of_narrower_reordering(self, sentences: Sequence[Words]) -> None:
        long_sentences = sum(len(sentence) > WINDOW for sentence in sentences)
        if long_sentences and not 0 <= self._settings.distortion_limit <= WINDOW:
            log.warning(
                f"{long_sentences:,} sentence(s) have over {WINDOW} words. Whatever the distortion "
                f"limit, the built-in decoder looks only {WINDOW} words past an untranslated word."
            )


def _check_supported_input(sentences: Sequence[Words], path: StrPath) -> None:
    for line, words in enumerate(sentences, 1):
        if len(words) > _MOST_WORDS:
            cause = f"{len(words):,} words, over the built-in decoder's limit of {_MOST_WORDS:,}"
            raise InputError(cause, path, line, "Split the line.")
        if _ALWAYS_MARKUP.search(" ".join(words)):
            cause = "the built-in decoder does not support <seg> and <dlt> tags"
            raise InputError(cause, path, line, f"Remove them. {USE_MOSES}")


def _check_reserved_characters(sentences: Sequence[Words], path: StrPath) -> None:
    """Moses reads `|` as dividing factors, and in an n-best list `|||` divides fields."""
    refuse_separators(sentences, path)
    cure = "Write | as &#124;, as Moses's tokeniser does."
    lines = [n for n, words in enumerate(sentences, 1) if any("|" in word for word in words)]
    if lines:
        log.warning(
            f"{display_name(path)}: {len(lines):,} line(s) hold |, first line {lines[0]}. It is "
            f"taken as part of a word, but to Moses it divides factors. {cure}"
        )
