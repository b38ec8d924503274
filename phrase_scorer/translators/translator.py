"""The public face of a loaded system: sentences in, translations out."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from moses_bridge.core.arguments import check_range
from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.core.features import FeatureLayout
from moses_bridge.core.parallel import chunks, ordered_map, thread_count
from moses_bridge.decoding.builtin.switches import MOST_THREADS, MOST_TRANSLATIONS
from moses_bridge.formats.corpus import SourceText, refuse_separators
from moses_bridge.formats.nbest.nbest_lines import Hypothesis, format_hypothesis
from moses_bridge.formats.sheet_columns import Columns
from moses_bridge.io.blocks import NumberedLine
from moses_bridge.io.progress import progress
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.writing import atomic_text, check_outputs
from moses_bridge.text.glossary import Glossary
from phrase_scorer.compute.devices import torch_threads
from phrase_scorer.translators.components import ComponentLoader
from phrase_scorer.translators.explaining import explanation
from phrase_scorer.translators.listers import (
    BuiltinLister,
    Lister,
    Lists,
    Request,
    beams_of,
    deciding,
    first_pass,
)
from phrase_scorer.translators.system_spec import SystemSpec, files_of

log = logging.getLogger(__name__)

_Numbered = tuple[int, Request]
_BATCH, _MOSES_BATCH = 64, 100_000  # sentences
_EMPTY = Hypothesis(0, (), FeatureLayout(), (), 0.0)


class Candidate(NamedTuple):
    """A translation, the score by which it is ranked, and the feature values behind that."""

    text: str
    score: float
    features: Mapping[str, tuple[float, ...]]


class Translator:
    """A loaded system, as `phrase_scorer.load` returns it. Several threads may call it at once."""

    def __init__(
        self,
        spec: SystemSpec,
        loader: ComponentLoader,
        options: ReadOptions,
        glossary: StrPath | None = None,
        columns: Columns = None,
    ) -> None:
        self.system = spec.system
        if glossary and not spec.decoder:
            cause = f"{self.system} is purely neural, and a network cannot promise to use a term"
            cure = "Use a glossary with a phrase-based or hybrid system."
            raise InputError(cause, glossary, cure=cure)
        self._options, self._files, self._glossary_file = options, files_of(spec), glossary
        self._pipeline = loader.pipeline(spec)
        if glossary:
            languages = spec.languages
            self._glossary = Glossary.read(glossary, self._pipeline, options, languages, columns)
        elif columns:
            raise InputError("--columns is for a --glossary, and none is given")
        else:
            self._glossary = Glossary({}, self._pipeline)
        self._lister = loader.lister(spec)
        self._deciding = deciding(self._lister)
        self._has_decoder = spec.decoder is not None
        if spec.beams or spec.rescoring or self._pipeline.kind != "tokens":
            self._options = options.strict()
        self._batch = _MOSES_BATCH if spec.decoder and spec.decoder.moses else _BATCH

    def translate(self, sentences: Iterable[str]) -> list[str]:
        """The best translation of each sentence. An empty sentence stays empty."""
        return [found[0].text for found in self._candidates(self._deciding, sentences, 1)]

    def candidates(self, sentences: Iterable[str], size: int = 10) -> list[list[Candidate]]:
        """Up to `size` distinct translations of each sentence, best first."""
        return self._candidates(self._lister, sentences, size)

    def _candidates(
        self, lister: Lister, sentences: Iterable[str], size: int
    ) -> list[list[Candidate]]:
        texts = list(sentences)
        if isinstance(sentences, str) or not all(isinstance(text, str) for text in texts):
            raise TypeError("give a list of strings, as in translate([sentence])")
        check_range("size", size, 1, MOST_TRANSLATIONS)
        lines = ((n, line.removesuffix("\n")) for n, line in enumerate(texts, 1))
        requests = [self._request(line, "the sentences") for line in lines]
        batches = (self._lists(lister, batch, size) for batch in chunks(requests, self._batch))
        return [
            [self._candidate(each, request) for each in found or [_EMPTY]]
            for request, found in zip(requests, chain.from_iterable(batches), strict=True)
        ]

    def translate_file(
        self,
        source: StrPath | SourceText = "-",
        output: StrPath = "-",
        *,
        nbest: int | None = None,
        explain: bool = False,
        threads: int | None = None,
    ) -> int:
        """Translate lines as they arrive, and return their number.

        With `nbest` or `explain`, the output is an n-best list or the explanations.
        """
        check_range("nbest", 1 if nbest is None else nbest, 1, MOST_TRANSLATIONS)
        check_range("threads", threads or 1, 1, MOST_THREADS)
        if nbest and explain:
            raise InputError("give either --nbest or --explain, not both")
        if not isinstance(source, SourceText):
            source = SourceText.open(source, self._options)
        check_outputs([output], [source.path, self._glossary_file, *self._files])
        work = self._explanations if explain else partial(self._translations, nbest=nbest)
        done = terms = 0
        with (
            torch_threads(1),
            atomic_text(output, self._options.output_encoding) as file,
            progress("Translating", "lines") as bar,
        ):
            for requests in self._arriving(source):
                workers = thread_count(threads) if len(requests) > self._batch else 1
                batches = chunks(enumerate(requests, done), self._batch)
                for texts in ordered_map(work, batches, workers):
                    file.write("".join(texts))
                    file.flush()
                    bar.update(len(texts))
                done += len(requests)
                terms += sum(len(request.terms) for request in requests)
        self._warn(self._glossary_file if done and not terms else None)
        return done

    def _translations(self, batch: Sequence[_Numbered], nbest: int | None) -> list[str]:
        lister = self._lister if nbest else self._deciding
        lists = self._lists(lister, [request for _, request in batch], nbest or 1)
        if not nbest:
            return [
                self._pipeline.restore((found or [_EMPTY])[0].words, request.sentence) + "\n"
                for (_, request), found in zip(batch, lists, strict=True)
            ]
        return [
            "".join(format_hypothesis(each._replace(sentence=number)) + "\n" for each in found)
            for (number, _), found in zip(batch, lists, strict=True)
        ]

    def _explanations(self, batch: Sequence[_Numbered]) -> list[str]:
        return [
            "\n".join([f"Sentence {number + 1}", *explanation(self._lister, request), "", ""])
            for number, request in batch
        ]

    def _warn(self, unused_glossary: StrPath | None) -> None:
        first = first_pass(self._lister)
        if isinstance(first, BuiltinLister):
            first.tally.warn()
            first.tally.take()
        for beam in beams_of(first)[:1]:  # none if the first pass is a decoder
            beam.search.unknown_words.warn(beam.name)
            beam.search.unknown_words.take()
        if unused_glossary:
            log.warning(
                f"{display_name(unused_glossary)}: none of the terms is in the text. They must be "
                "written like the text, capitals included."
            )

    def _arriving(self, source: SourceText) -> Iterator[list[Request]]:
        path, blocks = source

        def request(line: NumberedLine) -> Request:
            self._options.check_decoded(line[1], path, line[0])
            return self._request(line, path)

        batches = (list(map(request, block.lines())) for block in blocks)
        return (
            chunks(chain.from_iterable(batches), self._batch)
            if self._batch == _MOSES_BATCH
            else batches
        )

    def _request(self, line: NumberedLine, path: StrPath) -> Request:
        number, text = line
        if "\n" in text:
            raise InputError("a sentence holds a line break", path, number, "Give each line alone.")
        text = text.removesuffix("\r")
        sentence = self._pipeline.sentence(text, self._options, path, number)
        words = sentence.words
        if self._has_decoder:
            refuse_separators([words], path, number)
        for beam in beams_of(self._lister):
            beam.search.check_length(words, self._options, path, number)
        return Request(*self._glossary.apply(text, sentence))

    def _lists(self, lister: Lister, requests: Sequence[Request], size: int) -> Lists:
        with torch_threads(1):
            return [found[:size] for found in lister.lists(requests, size)]

    def _candidate(self, hypothesis: Hypothesis, request: Request) -> Candidate:
        dense = {
            name: tuple(hypothesis.dense[at]) for name, at in hypothesis.layout.columns.items()
        }
        text = self._pipeline.restore(hypothesis.words, request.sentence)
        return Candidate(text, hypothesis.total, dense)
