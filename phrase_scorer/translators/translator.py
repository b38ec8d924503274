"""The one way to translate, for the command, `load`, tuning, export and the experiment."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from moses_bridge.core.arguments import check_range
from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.core.parallel import chunks, map_distinct, ordered_map
from moses_bridge.core.words import SEPARATOR
from moses_bridge.decoding.builtin.switches import MOST_THREADS, MOST_TRANSLATIONS
from moses_bridge.formats.alignment import Link, format_links
from moses_bridge.formats.corpus import SourceText
from moses_bridge.io.progress import progress
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.writing import atomic_text, check_outputs
from moses_bridge.sharding.placement import Resources
from moses_bridge.text.glossary import Glossary
from phrase_scorer.compute.threads import one_torch_thread
from phrase_scorer.translators.answers import list_lines, translation_of, warnings_of
from phrase_scorer.translators.candidate_source import CandidateSource, NbestList, SearchInput
from phrase_scorer.translators.components import ComponentLoader
from phrase_scorer.translators.documents import document_format, translate_document
from phrase_scorer.translators.drafting import Drafter
from phrase_scorer.translators.drafts import Draft
from phrase_scorer.translators.memory import Memory
from phrase_scorer.translators.requests import Candidate, Request, Translation
from phrase_scorer.translators.system_spec import SystemSpec

log = logging.getLogger(__name__)


class Translator:
    """A loaded system, as `phrase_scorer.load` returns it. Several threads may call it at once."""

    def __init__(
        self,
        spec: SystemSpec,
        loader: ComponentLoader,
        options: ReadOptions,
        glossary: Glossary | None = None,
        inputs: Sequence[CandidateSource] = (),
        memory: Memory | None = None,
    ) -> None:
        """`inputs` stand in for the systems of `spec.inputs()`."""
        self.system, self.spec, self._loader = spec.system, spec, loader
        self._pipeline = loader.pipeline(spec)
        self._memory = Memory() if memory is None else memory
        self.kind = self._pipeline.kind
        self.languages = tuple(spec.languages or self._pipeline.languages)
        """The codes of the source and the target language, or none if they are not known."""
        self._glossary = glossary or Glossary({}, self._pipeline)
        if glossary:
            self._check_takes_terms(glossary.path)
        matches_bytes = not (spec.beams or spec.rescoring) and self._pipeline.kind == "tokens"
        self._options = options if matches_bytes else options.strict()
        self._source = self._source_of_winners = loader.source(spec, inputs)
        if not inputs and (needed := spec.without_unweighted()) != spec:
            self._source_of_winners = loader.source(needed)
        first = self._source
        while first.inputs:
            first = first.inputs[0]
        # Moses would be started again for each sentence whose links have to be guessed.
        self._word_search = None if inputs or (spec.decoder and spec.decoder.moses) else first
        self._drafter = Drafter(
            self._pipeline, self._glossary, self._memory, self._source, self._options
        )

    def sibling(self, spec: SystemSpec) -> "Translator":
        """Another system on the components that this one has loaded, with no glossary or memory."""
        return Translator(spec, self._loader, self._options)

    def learn(
        self, source: str, target: str, *, context: str = "", alignment: Sequence[Link] = ()
    ) -> None:
        """Take a correction. `alignment` links its words, as spaces divide them."""
        self._memory.learn(source, target, context, alignment)

    def translate(self, sentences: Iterable[str]) -> list[str]:
        """The best translation of each text, which may be a paragraph."""
        return [translation.text for translation in self._translate_strings(sentences, 0)]

    def candidates(self, sentences: Iterable[str], size: int = 10) -> list[list[Candidate]]:
        """Up to `size` distinct translations of each sentence, best first."""
        check_range("size", size, 1, MOST_TRANSLATIONS)
        return [list(result.alternatives) for result in self._translate_strings(sentences, size)]

    def translate_requests(self, requests: Iterable[Request]) -> list[Translation]:
        """A translation for each request. A bad request gets an `error`, and harms no other."""
        results: dict[int, Translation] = {}
        alike: defaultdict[tuple[int, bool], dict[int, Draft]] = defaultdict(dict)
        for number, request in enumerate(requests, 1):
            try:
                draft = self._draft(request, "the sentences", number)
            except InputError as error:
                results[number] = Translation(error=error)
            else:
                alike[request.alternatives, request.explain][number] = draft
        for drafts in alike.values():
            results.update(zip(drafts, self._translate_drafts(list(drafts.values())), strict=True))
        return [results[number] for number in sorted(results)]

    def translate_file(
        self,
        source: StrPath | SourceText = "-",
        output: StrPath = "-",
        *,
        format: str | None = None,
        nbest: int | None = None,
        explain: bool = False,
        alignments: bool = False,
        threads: int | None = None,
    ) -> int:
        """Translate lines as they arrive, and return their number. A bad line is an error.

        With `nbest` or `explain`, the output is an n-best list or the explanations.
        """
        check_range("nbest", 1 if nbest is None else nbest, 1, MOST_TRANSLATIONS)
        check_range("threads", threads or 1, 1, MOST_THREADS)
        if explain and (nbest or alignments):
            raise InputError("give either --explain, or --nbest and --alignments")
        if alignments and not self._source.aligns:
            raise InputError("--alignments needs the built-in decoder or a model with attention")
        path = source.path if isinstance(source, SourceText) else source
        check_outputs(
            [output], [path, self._glossary.path, *self._memory.files, *self.spec.files()]
        )
        if document := document_format(path, format):
            if nbest or explain or alignments:
                cause = "--nbest, --explain and --alignments are for lines of text, not a document"
                raise InputError(cause, path)
            workers = Resources(threads, self._loader.device).batch_threads
            return translate_document(self, path, output, document, self._options, workers)
        text = source if isinstance(source, SourceText) else SourceText.open(source, self._options)
        tally, done, has_terms = self._source.new_tally(), 0, False
        with (
            one_torch_thread(),
            atomic_text(output, self._options.output_encoding) as file,
            progress("Translating", "lines") as bar,
        ):
            for drafts in self._arriving(text, nbest or 0, explain):
                for draft in (self._search if nbest else self._finished)(drafts, threads):
                    file.write("".join(f"{line}\n" for line in _lines(done, draft, alignments)))
                    done += 1
                    bar.update()
                    for part in draft.parts:
                        tally.add(part.nbest.unknown)
                        has_terms |= bool(part.search.terms)
                    for warning in warnings_of(draft):
                        log.warning(f"{display_name(text.path)}:{done}: {warning}")
                file.flush()
            if self.spec.is_one_beam:
                tally.refuse_foreign_text()
        tally.warn()
        if self._glossary.path and done and not has_terms:
            log.warning(
                f"{display_name(self._glossary.path)}: none of the terms is in the text. They must "
                "be written like the text, capitals included."
            )
        return done

    # From text to drafts

    def _arriving(
        self, text: SourceText, alternatives: int, explain: bool
    ) -> Iterator[list[Draft]]:
        def prepare(number: int, line: str) -> Draft:
            self._options.check_decoded(line, text.path, number)
            request = Request(line, alternatives=alternatives, explain=explain)
            return self._draft(request, text.path, number, for_list=alternatives > 0)

        groups = ([prepare(*line) for line in block.lines()] for block in text.blocks)
        # Moses is started for each group, and samples must not depend on how the lines arrive.
        if self._loader.search.sample or (self.spec.decoder and self.spec.decoder.moses):
            return chunks(chain.from_iterable(groups), MOST_TRANSLATIONS)
        return groups

    def _draft(self, request: Request, path: StrPath, number: int, for_list: bool = False) -> Draft:
        try:
            if request.terms:
                self._check_takes_terms(None)
            return self._drafter.draft(request, for_list=for_list)
        except InputError as error:
            raise InputError(error.cause, path, number, error.cure) from None

    def _check_takes_terms(self, path: StrPath | None) -> None:
        if not self.spec.decoder:
            cause = f"{self.system} is purely neural, and a network cannot promise to use a term"
            cure = "Use a glossary with a phrase-based or hybrid system."
            raise InputError(cause, path, cure=cure)
        if self.spec.decoder.moses:
            raise InputError("terms need the built-in decoder, and this system runs Moses", path)

    # Searching

    def _search(self, drafts: Sequence[Draft], threads: int | None) -> Iterator[Draft]:
        """Give each draft its lists. All of them ask for the same number of alternatives."""
        request, options = drafts[0].request, self._loader.search
        source = self._source if request.alternatives else self._source_of_winners
        size = max(request.alternatives, 2 if request.explain else 1)
        workers = Resources(threads, self._loader.device).batch_threads

        def search_batch(numbered: tuple[int, list[SearchInput]]) -> list[NbestList]:
            number, batch = numbered
            with one_torch_thread():
                return source.candidates(batch, size, hash((options.seed, number)) % 2**32)

        def search_all(sentences: Sequence[SearchInput]) -> Iterator[NbestList]:
            batches = list(enumerate(chunks(sentences, source.batch_size)))
            lists = ordered_map(search_batch, batches, min(workers, len(batches)) or 1)
            return chain.from_iterable(lists)

        sentences = [part.search for draft in drafts for part in draft.searched]
        lists = search_all(sentences) if options.sample else map_distinct(search_all, sentences)
        for draft in drafts:
            for part in draft.parts:
                part.word_search = self._word_search
                if part.is_searched:
                    part.nbest = next(lists)
            yield draft

    def _finished(self, drafts: Sequence[Draft], threads: int | None) -> Iterator[Draft]:
        """A text whose translation would break its format is translated again, in smaller parts."""
        for draft in self._search(drafts, threads):
            if draft.match is None and not draft.best.keeps_format:
                [draft] = self._search([self._drafter.draft(draft.request, in_pieces=True)], 1)
                if not draft.best.keeps_format:
                    warning = "no translation kept the text's arguments, so it was copied."
                    draft = Draft(draft.request, draft.plain, [], self._pipeline, None, [warning])
            yield draft

    # From drafts to translations

    def _translate_strings(self, sentences: Iterable[str], alternatives: int) -> list[Translation]:
        texts = list(sentences)
        if isinstance(sentences, str) or not all(isinstance(text, str) for text in texts):
            raise TypeError("give a list of strings, as in translate([sentence])")
        results = self.translate_requests(Request(t, alternatives=alternatives) for t in texts)
        for number, result in enumerate(results, 1):
            if result.error:
                raise result.error
            for warning in result.warnings:
                log.warning(f"Sentence {number}: {warning}")
        return results

    def _translate_drafts(self, drafts: Sequence[Draft]) -> list[Translation]:
        try:
            with one_torch_thread():
                return list(map(translation_of, self._finished(drafts, threads=1)))
        except InputError as error:  # a model refused a sentence: find out which
            if len(drafts) == 1:
                return [Translation(error=error)]
        return [result for draft in drafts for result in self._translate_drafts([draft])]


def _lines(number: int, draft: Draft, alignments: bool) -> Iterable[str]:
    """A line's part of an output file. A match of several lines must become one."""
    if draft.request.alternatives:
        return list_lines(number, draft, alignments)
    translation = translation_of(draft)
    if draft.request.explain:
        return f"Sentence {number + 1}", translation.explanation, ""
    text = translation.text.replace("\r\n", " ").replace("\n", " ")
    return [f"{text} {SEPARATOR} {format_links(translation.alignment)}" if alignments else text]
