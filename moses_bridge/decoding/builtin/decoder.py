"""The built-in decoder's public class, which stays loaded and translates sentences or files."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import lru_cache, partial
from itertools import count
from pathlib import Path
from typing import Self

import numpy as np

from moses_bridge.core.arguments import check_range
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.features import FeatureLayout, Weights
from moses_bridge.core.hashing import phrase_hashes, word_hashes
from moses_bridge.core.parallel import map_distinct, ordered_map, thread_count
from moses_bridge.core.words import Words
from moses_bridge.decoding.builtin.derivations import Derivation, PhrasePair
from moses_bridge.decoding.builtin.models import LoadedModels, text_models
from moses_bridge.decoding.builtin.reporter import Reporter
from moses_bridge.decoding.builtin.source_text import InputWatch, read_marked, with_forced
from moses_bridge.decoding.builtin.switches import (
    MOST_THREADS,
    MOST_TRANSLATIONS,
    SYSTEM_SWITCHES,
    DecoderSettings,
    NbestRequest,
    warn_of_ignored_sections,
)
from moses_bridge.decoding.builtin.system import System
from moses_bridge.decoding.builtin.translation_options import FORCED
from moses_bridge.decoding.builtin.weighted_search import ArrayPool, WeightedSearch
from moses_bridge.decoding.flags import parse_switches, with_switches
from moses_bridge.decoding.offers import Offer
from moses_bridge.formats.corpus import refuse_separators
from moses_bridge.formats.ini.ini_features import KENLM, TEXT_TABLE
from moses_bridge.formats.ini.mapping import decoding_paths
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.markup import GivenTranslation, MarkedSentence
from moses_bridge.formats.nbest.nbest_lines import Hypothesis
from moses_bridge.formats.table.table_records import ServedText
from moses_bridge.io.blocks import Block
from moses_bridge.io.indexing import Indexing, index_beside
from moses_bridge.io.progress import progress
from moses_bridge.io.reading import ReadOptions, read_blocks
from moses_bridge.io.streams import is_standard_output, is_stream
from moses_bridge.io.writing import atomic_text, check_outputs
from moses_bridge.lm.ngram_model import NgramModel

_REMEMBERED_WEIGHTS = 4


class BuiltinDecoder:
    """A `Decoder` that needs no Moses. `flags` are Moses's switches, such as `["-dl", "4"]`.

    The models are loaded once, at the first use, and several threads may then call it. `threads`
    overrides the ini and the flags; by default, a call with several sentences uses all cores.
    `index` and `index_dir` are as for `Indexing`: with `index="existing"`, no index is written.
    """

    def __init__(
        self,
        ini: MosesIni | StrPath,
        *,
        flags: Sequence[str] = (),
        threads: int | None = None,
        encoding: str = "utf-8",
        max_words: int = 1000,
        index: str = "auto",
        index_dir: StrPath | None = None,
    ) -> None:
        options = ReadOptions(encoding, max_words)
        ini = ini if isinstance(ini, MosesIni) else MosesIni.read(ini, options)
        self._settings = settings = DecoderSettings.of(ini, parse_switches(flags))
        warn_of_ignored_sections(ini)
        check_range("threads", threads or 1, 1, MOST_THREADS)
        self._system = System(with_switches(ini, flags, SYSTEM_SWITCHES), settings.weight_overwrite)
        tables = len(self._system.of_kind(TEXT_TABLE))
        self._paths = decoding_paths(settings.mapping, settings.decoding_graph_backoff, tables)
        self._files = self._system.model_paths()
        self.served_text = ServedText(self._system.ini)
        self._reporter = Reporter(self._system, settings)
        self._threads = thread_count(threads or settings.threads)
        self._options, self._indexing = options, Indexing(index, index_dir)
        self._loading = threading.Lock()
        self._searches: Callable[[tuple[float, ...]], WeightedSearch] | None = None

    def load(self) -> Self:
        """Load the models and the compiled search now, so that the first sentence is quick too."""
        self._search(None).translate(with_forced(("a",), ()), FORCED, 1, True)
        return self

    @property
    def is_loaded(self) -> bool:
        return self._searches is not None

    @property
    def layout(self) -> FeatureLayout:
        """The features that n-best lists print."""
        return self._system.printed_layout

    def language_model(self, path: Path) -> NgramModel:
        """The loaded n-gram model of this file, which must be one that the ini names."""
        features = self._system.of_kind(KENLM)
        number = [self._system.path(feature) for feature in features].index(path)
        return self._search(None).models.lms[number].model

    def write_indexes(self) -> list[Path]:
        """See that each text model has a valid index beside it, and return their paths.

        These stay valid when they are moved or copied along with the models.
        """
        return list(dict.fromkeys(map(index_beside, text_models(self._system, self._options))))

    def decode(
        self, sentences: Sequence[Words], weights: Weights | None = None, size: int = 1
    ) -> Iterator[list[Hypothesis]]:
        """For each sentence, up to `size` distinct translations, best first.

        Features that `weights` leaves out keep the ini's weights. Under `-xml-input`, the words
        may hold markup.
        """
        _check_request(sentences, size)
        numbered = enumerate(sentences, 1)
        marked = [read_marked(words, self._settings, "the source", n) for n, words in numbered]
        self.served_text.check_all([sentence.words for sentence in marked], "the source")
        results = self._derivations([marked], len(marked), "the source", weights, size, True)
        return (self.hypotheses(derivations, number) for number, derivations in enumerate(results))

    def decode_sentence(
        self,
        words: Words,
        weights: Weights | None = None,
        size: int = 1,
        *,
        forced: Sequence[GivenTranslation] = (),
    ) -> list[Hypothesis]:
        """Like `decode`, for one sentence of plain words, in the calling thread and silently.

        Every translation holds, for each span in `forced`, a target given for it. Table phrases
        that hold the target may be used, as under `-xml-input constraint`.
        """
        return self.hypotheses(self.derive(words, weights, size, forced))

    def derive(
        self,
        words: Words,
        weights: Weights | None,
        size: int,
        forced: Sequence[GivenTranslation],
        offers: Sequence[Offer] = (),
    ) -> list[Derivation]:
        """The phrase pairs behind each translation of `decode_sentence`."""
        _check_request([words], size)
        self.served_text.check(words)
        sentence = with_forced(words, forced)
        return self._search(weights).translate(sentence, FORCED, size, True, offers)

    def entries(self, source: Words) -> Iterator[tuple[PhrasePair, float]]:
        """The tables' translations of a phrase, each with the mean of its log scores."""
        key = phrase_hashes(word_hashes(source), np.array([0]), np.array([len(source)]))
        for feature in self._search(None).models.tables.values():
            if (table := feature.phrases).holds(key)[0]:
                rows = table.rows(key.item())
                scores = table.log_scores(rows).mean(axis=1).tolist()
                for row, target, score in zip(rows, table.targets(rows), scores, strict=True):
                    yield PhrasePair(0, source, target, table=table, row=int(row)), score

    def hypotheses(self, derivations: Sequence[Derivation], number: int = 0) -> list[Hypothesis]:
        return [
            self._reporter.hypothesis(number, derivation, spans=False) for derivation in derivations
        ]

    def translate_file(self, source: StrPath | None = None, output: StrPath = "-") -> None:
        """Do as Moses does: translate `source`, or else `-input-file`, or else standard input.

        The n-best list and the alignment file are written too, if the flags ask for them. A file
        is checked before any of it is translated, and a stream is answered line by line.
        """
        settings = self._settings
        source = source or settings.input_file
        request = settings.n_best_list or NbestRequest("", 1, distinct=False)
        paths = (
            None if all(map(is_standard_output, (request.path, output))) else output,  # list only
            request.path or None,
            settings.alignment_output_file,
        )
        check_outputs(paths, [source, self._system.ini.path, *self._files])
        batches, total = self._read(source)
        results = self._derivations(batches, total, source, None, request.size, request.distinct)
        reports = (self._reporter.best_line, self._reporter.nbest_lines, self._reporter.links_line)
        with ExitStack() as stack:
            encoding = self._options.output_encoding
            outputs = [
                (stack.enter_context(atomic_text(path, encoding)), report, is_stream(path))
                for path, report in zip(paths, reports, strict=True)
                if path
            ]
            for number, derivations in enumerate(results, settings.start_translation_id):
                for file, report, is_awaited in outputs:
                    file.write(report(number, derivations))
                    if is_awaited:
                        file.flush()

    def _read(self, source: StrPath) -> tuple[Iterable[list[MarkedSentence]], int | None]:
        """The sentences in batches as they arrive, and their number if that is known."""
        blocks = read_blocks(source, self._options, allow_empty=True)
        batches = (batch for block in blocks for batch in self._sentences(block, source))
        if is_stream(source):
            return batches, None
        sentences = [sentence for batch in batches for sentence in batch]
        return [sentences], len(sentences)

    def _sentences(self, block: Block, source: StrPath) -> Iterator[list[MarkedSentence]]:
        """A bad line is refused only after those before it were handed on."""
        batch: list[MarkedSentence] = []
        try:
            for number, line in block.lines():
                words = self._options.words(line.removesuffix("\r"), source, number)
                sentence = read_marked(words, self._settings, source, number)
                refuse_separators([sentence.words], source, number)
                self.served_text.check(sentence.words, source, number)
                batch.append(sentence)
        except InputError:
            yield batch
            raise
        yield batch

    def _derivations(
        self,
        batches: Iterable[list[MarkedSentence]],
        total: int | None,
        source: StrPath,
        weights: Weights | None,
        size: int,
        distinct: bool,
    ) -> Iterator[list[Derivation]]:
        search, mode = self._search(weights), self._settings.xml_input
        translate = partial(search.translate, mode=mode, size=size, distinct=distinct)
        watch, lines = InputWatch(self._settings, source), count(1)
        with progress("Decoding", "sentences", total) as counter:
            for batch in batches:
                threads = self._threads if len(batch) > 1 else 1
                results = map_distinct(partial(ordered_map, translate, threads=threads), batch)
                for sentence, derivations in zip(batch, results, strict=True):
                    watch.see(next(lines), sentence, derivations)
                    counter.update()
                    yield derivations
        watch.judge_unknown_words()

    def _search(self, weights: Weights | None) -> WeightedSearch:
        vector = self._system.weights_with(weights) if weights else self._system.weights
        with self._loading:
            if self._searches is None:
                models = LoadedModels(self._system, self._paths, self._options, self._indexing)
                new_search = partial(WeightedSearch, models, self._settings, ArrayPool())
                self._searches = lru_cache(_REMEMBERED_WEIGHTS)(new_search)
        return self._searches(tuple(vector.tolist()))


def _check_request(sentences: Sequence[Words], size: int) -> None:
    if any(isinstance(sentence, str) and " " in sentence for sentence in sentences):
        raise TypeError("give each sentence as its words, such as sentence.split()")
    if not 1 <= size <= MOST_TRANSLATIONS:
        cure = f"Give a size from 1 to {MOST_TRANSLATIONS:,}."
        raise InputError(f"an n-best list cannot have the size {size}", cure=cure)
