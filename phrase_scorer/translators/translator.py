"""The one way to translate, for the command, `load`, tuning, export and the experiment."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from moses_bridge.core.arguments import check_range
from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.core.features import FeatureLayout
from moses_bridge.core.parallel import chunks, map_distinct, ordered_map
from moses_bridge.core.words import SEPARATOR
from moses_bridge.decoding.builtin.switches import MOST_THREADS, MOST_TRANSLATIONS
from moses_bridge.formats.alignment import Link, format_links
from moses_bridge.formats.corpus import SourceText
from moses_bridge.formats.nbest.nbest_lines import Hypothesis, format_hypothesis
from moses_bridge.io.progress import progress
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.writing import atomic_text, check_outputs
from moses_bridge.sharding.placement import Resources
from moses_bridge.text.glossary import Glossary
from moses_bridge.text.text_pipeline import SourceSentence
from phrase_scorer.translators.candidate_source import CandidateSource, NbestList, SearchInput
from phrase_scorer.translators.components import ComponentLoader
from phrase_scorer.translators.documents import document_format, translate_document
from phrase_scorer.translators.explaining import explanation
from phrase_scorer.translators.memory import MEMORY, Memory
from phrase_scorer.translators.requests import Candidate, Request, Translation
from phrase_scorer.translators.system_spec import SystemSpec

log = logging.getLogger(__name__)

_NO_TRANSLATION = Hypothesis(0, (), FeatureLayout(), (), 0.0)


class _Job(NamedTuple):
    """A request that has been checked and tokenised."""

    request: Request
    text: SourceSentence
    sentence: SearchInput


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
        if spec.has_unused_pool() and not inputs:
            self._source_of_winners = loader.source(spec.without_pool())

    def sibling(self, spec: SystemSpec) -> "Translator":
        """Another system on the components that this one has loaded, with no glossary or memory."""
        return Translator(spec, self._loader, self._options)

    def learn(
        self, source: str, target: str, *, context: str = "", alignment: Sequence[Link] = ()
    ) -> None:
        """Take a correction. `alignment` links its words, as spaces divide them."""
        self._memory.learn(source, target, context, alignment)

    def translate(self, sentences: Iterable[str]) -> list[str]:
        """The best translation of each sentence. An empty sentence stays empty."""
        return [translation.text for translation in self._translate_strings(sentences, 0)]

    def candidates(self, sentences: Iterable[str], size: int = 10) -> list[list[Candidate]]:
        """Up to `size` distinct translations of each sentence, best first."""
        check_range("size", size, 1, MOST_TRANSLATIONS)
        return [list(result.alternatives) for result in self._translate_strings(sentences, size)]

    def translate_requests(self, requests: Iterable[Request]) -> list[Translation]:
        """A translation for each request. A bad request gets an `error`, and harms no other."""
        results: dict[int, Translation] = {}
        alike: defaultdict[tuple[int, bool], dict[int, _Job]] = defaultdict(dict)
        for number, request in enumerate(requests, 1):
            try:
                job = self._prepare(request, "the sentences", number)
            except InputError as error:
                results[number] = Translation(error=error)
            else:
                alike[request.alternatives, request.explain][number] = job
        for jobs in alike.values():
            results.update(zip(jobs, self._translate_jobs(list(jobs.values())), strict=True))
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
            self._loader.one_thread(),
            atomic_text(output, self._options.output_encoding) as file,
            progress("Translating", "lines") as bar,
        ):
            for jobs in self._arriving(text, nbest or 0, explain):
                for job, result in zip(jobs, self._search(jobs, threads), strict=True):
                    lines = self._lines(done, job, result, alignments)
                    file.write("".join(f"{line}\n" for line in lines))
                    done += 1
                    bar.update()
                    tally.add(result.unknown)
                    has_terms |= bool(job.sentence.terms)
                    for warning in _warnings(result):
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

    # From text to jobs

    def _arriving(self, text: SourceText, alternatives: int, explain: bool) -> Iterator[list[_Job]]:
        def prepare(number: int, line: str) -> _Job:
            self._options.check_decoded(line, text.path, number)
            request = Request(line, alternatives=alternatives, explain=explain)
            return self._prepare(request, text.path, number)

        groups = ([prepare(*line) for line in block.lines()] for block in text.blocks)
        # Moses is started for each group, and samples must not depend on how the lines arrive.
        if self._loader.search.sample or (self.spec.decoder and self.spec.decoder.moses):
            return chunks(chain.from_iterable(groups), MOST_TRANSLATIONS)
        return groups

    def _prepare(self, request: Request, path: StrPath, number: int) -> _Job:
        line, glossary = request.text.removesuffix("\n").removesuffix("\r"), self._glossary
        try:
            check_range("alternatives", request.alternatives, 0, MOST_TRANSLATIONS)
            if "\n" in line:
                raise InputError("a sentence holds a line break", cure="Give each line alone.")
            if request.terms:
                self._check_takes_terms(None)
                glossary = glossary.with_terms(request.terms)
            tokenised = self._pipeline.sentence(line, self._options, path, number)
            text, terms = glossary.apply(line, tokenised)
            self._source.check(text.words, self._options)
        except InputError as error:
            raise InputError(error.cause, path, number, error.cure) from None
        return _Job(
            request, text, SearchInput(text.words, tuple(terms), self._memory.phrases(text.words))
        )

    def _check_takes_terms(self, path: StrPath | None) -> None:
        if not self.spec.decoder:
            cause = f"{self.system} is purely neural, and a network cannot promise to use a term"
            cure = "Use a glossary with a phrase-based or hybrid system."
            raise InputError(cause, path, cure=cure)
        if self.spec.decoder.moses:
            raise InputError("terms need the built-in decoder, and this system runs Moses", path)

    # From jobs to lists

    def _search(self, jobs: Sequence[_Job], threads: int | None) -> Iterator[NbestList]:
        """The list of each job. All of them ask for the same number of alternatives."""
        request, options = jobs[0].request, self._loader.search
        source = self._source if request.alternatives else self._source_of_winners
        size = max(request.alternatives, 2 if request.explain else 1)
        workers = Resources(threads, self._loader.device).batch_threads

        def search_batch(numbered: tuple[int, list[SearchInput]]) -> list[NbestList]:
            number, batch = numbered
            with self._loader.one_thread():
                return source.candidates(batch, size, hash((options.seed, number)) % 2**32)

        def search_all(sentences: Sequence[SearchInput]) -> Iterator[NbestList]:
            batches = list(enumerate(chunks(sentences, source.batch_size)))
            lists = ordered_map(search_batch, batches, min(workers, len(batches)))
            return chain.from_iterable(lists)

        sentences = [job.sentence for job in jobs]
        return search_all(sentences) if options.sample else map_distinct(search_all, sentences)

    # From lists to translations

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

    def _translate_jobs(self, jobs: Sequence[_Job]) -> list[Translation]:
        try:
            return list(map(self._translation, jobs, self._search(jobs, threads=1)))
        except InputError as error:  # a model refused a sentence: find out which
            if len(jobs) == 1:
                return [Translation(error=error)]
        return [result for job in jobs for result in self._translate_jobs([job])]

    def _translation(self, job: _Job, nbest: NbestList) -> Translation:
        if match := self._memory.find(job.request.text, job.request.context):
            return Translation(match, proposed_by=[MEMORY])
        hypotheses = nbest.hypotheses or [_NO_TRANSLATION]
        best, wanted = hypotheses[0].words, hypotheses[: job.request.alternatives]
        return Translation(
            text=self._pipeline.restore(best, job.text),
            alternatives=[self._candidate(hypothesis, job) for hypothesis in wanted],
            source_tokens=job.sentence.words,
            target_tokens=best,
            proposed_by=[proposal.search for proposal in nbest.proposals.get(best, ())],
            unknown_words=list(nbest.unknown.examples),
            explanation="\n".join(self._explanation(job, nbest)) if job.request.explain else "",
            warnings=_warnings(nbest),
            _links=lambda: nbest.links(best),
        )

    def _candidate(self, hypothesis: Hypothesis, job: _Job) -> Candidate:
        columns = hypothesis.layout.columns.items()
        features = {name: tuple(hypothesis.dense[at]) for name, at in columns}
        text = self._pipeline.restore(hypothesis.words, job.text)
        return Candidate(text, hypothesis.total, features)

    def _explanation(self, job: _Job, nbest: NbestList) -> Iterator[str]:
        return explanation(job.sentence, job.text.placeholders.texts, nbest)

    def _lines(self, number: int, job: _Job, nbest: NbestList, alignments: bool) -> Iterator[str]:
        """A sentence's part of an output file. An n-best list holds tokens, as Moses's does."""
        if job.request.explain:
            yield from (f"Sentence {number + 1}", *self._explanation(job, nbest), "")
        elif job.request.alternatives:
            for hypothesis in nbest.hypotheses[: job.request.alternatives]:
                links = [format_links(nbest.links(hypothesis.words))] if alignments else []
                extra = (*hypothesis.extra, *links)
                yield format_hypothesis(hypothesis._replace(sentence=number, extra=extra))
        else:
            translation = self._translation(job, nbest)
            links = [format_links(translation.alignment)] if alignments else []
            yield f" {SEPARATOR} ".join([translation.text, *links])


def _warnings(nbest: NbestList) -> tuple[str, ...]:
    return nbest.warnings if nbest.hypotheses else ("the search found no translation.",)
