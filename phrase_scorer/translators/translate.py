"""The job behind `hybrid-mt translate`: beam search or sampling over a file of sentences."""

from collections.abc import Iterable, Iterator
from itertools import chain, starmap

from moses_bridge.core.arguments import Paths, as_list, check_range, option_names
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.parallel import chunks, ordered_map
from moses_bridge.core.words import SEPARATOR
from moses_bridge.formats.alignment import format_links
from moses_bridge.formats.corpus import SourceText, read_sentences
from moses_bridge.formats.nbest.nbest_lines import format_hypothesis
from moses_bridge.io.progress import progress
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.streams import is_stream
from moses_bridge.io.writing import atomic_text, check_outputs
from moses_bridge.sharding.placement import Resources
from moses_bridge.text.text_pipeline import SourceSentence, TextPipeline
from phrase_scorer.compute.devices import torch_threads
from phrase_scorer.inference.neural_search import SearchOptions, SentenceSearch, Translation
from phrase_scorer.inference.unknown_replacement import read_dictionary
from phrase_scorer.models.architectures import attending_architectures
from phrase_scorer.models.recipes import MAX_BEAM
from phrase_scorer.pretrained.copies import styles_of
from phrase_scorer.pretrained.naming import is_hub_name, with_languages
from phrase_scorer.scorers.any_model import files_of_models, open_models, search_for

_CHUNK_LINES = {"cpu": 256, "cuda": 2048}


@option_names(model="models")
def translate(
    models: Paths,
    source: StrPath = "-",
    output: StrPath = "-",
    *,
    beam: int = 5,
    length_penalty: float = 1.0,
    nbest: int | None = None,
    sample: bool = False,
    temperature: float = 1.0,
    alignments: bool = False,
    replace_unknown: bool = True,
    dictionary: StrPath | None = None,
    seed: int = 1,
    threads: int | None = None,
    device: str = "cpu",
    encoding: str = "utf-8",
    max_words: int = 1000,
    source_lang: str | None = None,
    target_lang: str | None = None,
    like: StrPath | None = None,
) -> int:
    """Translate a file with one model or an ensemble, line for line. Returns the number of lines.

    The options are those of `hybrid-mt translate`; see docs/neural-models.md.
    """
    reading = ReadOptions(encoding, max_words).strict()
    folders = [with_languages(model, (source_lang, target_lang)) for model in as_list(models)]
    check_range("beam", beam, 1, MAX_BEAM)
    check_range("nbest", nbest or 1, 1, MAX_BEAM)
    size = (nbest or 1) if sample else max(beam, nbest or 0)
    options = SearchOptions(size, length_penalty, sample, temperature, replace_unknown)
    check_outputs([output], [source, dictionary, like, *files_of_models(folders)])
    if like and not all(map(is_hub_name, folders)):
        raise InputError("--like is for a pretrained model, hf:NAME")
    styles = styles_of(TextPipeline(), read_sentences(like, reading)) if like else None
    text = SourceText.open(source, reading)
    model = open_models(folders, device, styles)
    entries = read_dictionary(dictionary, reading) if dictionary else {}
    searcher = search_for(model, folders[0], options, entries)
    if alignments and not model.network.attends:
        raise InputError(f"--alignments needs a model with attention: {attending_architectures()}")
    pipeline = model.pipeline
    groups: Iterable[Iterable[SourceSentence]] = _read_source(text, pipeline, searcher, reading)
    if sample or not is_stream(source):  # samples must not depend on how the lines arrive
        groups = [chain.from_iterable(groups)]

    def work(
        job: tuple[int, list[SourceSentence]],
    ) -> list[tuple[SourceSentence, list[Translation]]]:
        found = searcher.translate([each.words for each in job[1]], hash((seed, job[0])) % 2**32)
        return list(zip(job[1], found, strict=True))

    def lines(
        number: int, sentence: SourceSentence, translations: list[Translation]
    ) -> Iterator[str]:
        for translation in translations[: nbest or 1]:
            extra = (format_links(translation.links),) if alignments else ()
            if nbest:
                yield format_hypothesis(translation.as_hypothesis(number)._replace(extra=extra))
            else:
                yield f" {SEPARATOR} ".join((pipeline.restore(translation.words, sentence), *extra))

    done = 0
    workers = Resources(threads, device).batch_threads
    size = _CHUNK_LINES[model.network.device.type]
    batches = (ordered_map(work, enumerate(chunks(group, size)), workers) for group in groups)
    with (
        torch_threads(1),
        atomic_text(output, reading.output_encoding) as out,
        progress("Translating", "lines") as bar,
    ):
        for results in chain.from_iterable(batches):
            for number, result in enumerate(results, done):
                out.write("".join(f"{line}\n" for line in lines(number, *result)))
            out.flush()
            done += len(results)
            bar.update(len(results))
        searcher.unknown_words.refuse_foreign_text()
    searcher.unknown_words.warn(folders[0])
    return done


def _read_source(
    text: SourceText, pipeline: TextPipeline, searcher: SentenceSearch, options: ReadOptions
) -> Iterator[list[SourceSentence]]:
    """The sentences, in groups as they arrive."""

    def prepared(number: int, line: str) -> SourceSentence:
        sentence = pipeline.sentence(line.removesuffix("\r"), options, text.path, number)
        searcher.check_length(sentence.words, options, text.path, number)
        return sentence

    return (list(starmap(prepared, block.lines())) for block in text.blocks)
