"""A system with a teacher's knowledge: its tables, its further language model and its ini."""

import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from moses_bridge.building.align import align
from moses_bridge.building.build_language_model import escaped
from moses_bridge.building.content_words import with_content_words_linked
from moses_bridge.building.pair_scorer import PairScorer, TableOptions
from moses_bridge.core.encoded_text import EncodedText, PairBatch
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.ragged import Ragged
from moses_bridge.distilling.merged_tables import (
    NEW_COLUMNS,
    USUAL_COLUMNS,
    MergedTables,
    UserReordering,
    UserTable,
)
from moses_bridge.formats.alignment import encode_links, format_links, parse_links
from moses_bridge.formats.corpus import read_sentences
from moses_bridge.formats.ini.ini_features import KENLM, NGRAM_MODELS, REORDERING, Feature
from moses_bridge.formats.ini.ini_paths import find_file, ini_spelling, text_table
from moses_bridge.formats.ini.ini_weights import with_weights
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.table.phrase_table import count_columns
from moses_bridge.formats.table.reordering_table import reordering_beside
from moses_bridge.formats.table.source_filter import unusual_settings
from moses_bridge.io.disk_sort import DEFAULT_SORT_MEMORY, SortSpace, sort_bytes
from moses_bridge.io.progress import progress, without_warnings
from moses_bridge.io.reading import ReadOptions, read_lines
from moses_bridge.io.work_folder import WorkFolder
from moses_bridge.io.writing import write_lines
from moses_bridge.lm.kneser_ney import possible_order, write_language_model
from moses_bridge.scoring.ini_columns import declare_columns

log = logging.getLogger(__name__)

_TEACHER_MODEL = "TeacherLM"  # its number is that of the column which marks the new pairs
_ALIGNMENT = "alignment.gz"
_CHECKED = ReadOptions(max_words=1_000_000, warn=False)
_MAX_PHRASE_LENGTH = 7
_USUAL_ORDER = 5


def marking_column(ini: MosesIni) -> int | None:
    """The column, from 0, that marks the latest teacher's pairs, if the system was distilled."""
    found = (re.fullmatch(f"{_TEACHER_MODEL}([0-9]{{1,6}})", f.name) for f in ini.features)
    return max((int(match[1]) for match in found if match), default=None)


class DistilledSystem:
    """Making it refuses a system that cannot be served, and reads its tables once."""

    def __init__(
        self, table: StrPath, system: MosesIni, output: Path, weight: float, options: ReadOptions
    ) -> None:
        reorderings = _check_system(system)
        if (columns := count_columns(table, options)) < USUAL_COLUMNS:
            cause = f"--distill needs Moses's four usual scores, and this table has {columns}"
            raise InputError(cause, table)
        self._ini = declare_columns(system, table, output, columns, [weight] * NEW_COLUMNS)
        self._weight, self._options = weight, options
        stem = str(output).removesuffix(".gz")
        self._model = Path(f"{stem}.arpa.gz")
        self._paths = [reordering_beside(output, n) for n in range(len(reorderings))]
        self.outputs = [self._model, *self._paths, output]
        for feature, path in zip(_reorderings(self._ini), self._paths, strict=True):
            self._ini = self._ini.with_feature(feature, {"path": ini_spelling(path)})
        self.table = UserTable(table, options)
        self._reorderings = [
            UserReordering(path, feature.reordering_type, options) for feature, path in reorderings
        ]
        self.inputs = [table, *(path for _, path in reorderings)]

    def ini(self, order: int | None = None) -> MosesIni:
        name = f"{_TEACHER_MODEL}{len(self.table.usual_scores) + NEW_COLUMNS - 1}"
        path, order = ini_spelling(self._model), order or self._order
        words = [KENLM, f"name={name}", "factor=0", f"path={path}", f"order={order}"]
        return with_weights(self._ini.with_setting("feature", words), {name: [self._weight]})

    def write(self, work: WorkFolder, texts: Sequence[Path], seed: int, threads: int) -> MosesIni:
        """Learn from the teacher's two `texts`, publish the `outputs`, and return their ini.

        Pieces that an interrupted run left in `work` are used again.
        """
        sides = (EncodedText.of(read_sentences(path, _CHECKED)) for path in texts)
        with without_warnings():
            pairs = PairBatch(*(escaped(side, texts) for side in sides))
        names = [f"{n}{''.join(path.suffixes[-1:])}" for n, path in enumerate(self.outputs)]
        order, encoding = possible_order(pairs.targets, self._order), self._options.output_encoding
        if not work.has(names[0]):
            with work.making(names[0]) as file, without_warnings():
                write_language_model(pairs.targets, file, order=order, encoding=encoding)
        if not all(map(work.has, names)):
            self._write_tables(work, pairs, _links(work, pairs, seed, threads), names[1:])
        work.publish(dict(zip(names, self.outputs, strict=True)))
        return self.ini(order)

    @property
    def _order(self) -> int:
        """That of the system's own model, which its Moses can therefore load."""
        models = (feature for feature in self._ini.features if feature.kind in NGRAM_MODELS)
        return max(2, next((m.count("order", _USUAL_ORDER) for m in models), _USUAL_ORDER))

    def _write_tables(
        self, work: WorkFolder, pairs: PairBatch, links: Ragged, names: Sequence[str]
    ) -> None:
        encoding, memory = self._options.output_encoding, sort_bytes(DEFAULT_SORT_MEMORY)
        options = TableOptions(_MAX_PHRASE_LENGTH, memory, encoding)
        with SortSpace(work.path, memory) as scratch:
            scorer = PairScorer(pairs.sources, pairs.targets, links, options, scratch)
            merged = MergedTables(self.table, scorer, pairs.sources.words, scratch)
            tables = [*map(merged.reordering_table, self._reorderings), merged.phrase_table()]
            for name, lines in zip(names, tables, strict=True):
                with work.making(name) as file:
                    write_lines(file, _with_progress(lines), encoding)
        log.info(f"Added {merged.new_pairs:,} phrase pairs to the table's {self.table.lines:,}.")


def _with_progress(lines: Iterator[str]) -> Iterator[str]:
    with progress("Writing a table", "lines") as bar:
        for line in lines:
            yield line
            bar.update()


def _links(work: WorkFolder, pairs: PairBatch, seed: int, threads: int) -> Ragged:
    if work.has(_ALIGNMENT):
        lines = read_lines(path := work.path / _ALIGNMENT, _CHECKED)
        return encode_links(parse_links(line, pairs[n - 1], path, n) for n, line in lines)
    sides = pairs.sources.ids, pairs.targets.ids
    links = align(*sides, seed=seed, threads=threads, chains=1)
    links = with_content_words_linked(pairs.sources, pairs.targets, links)
    with work.making(_ALIGNMENT) as file:
        write_lines(file, map(format_links, links))
    return links


def _reorderings(ini: MosesIni) -> list[Feature]:
    return [feature for feature in ini.features if feature.kind == REORDERING]


def _check_system(ini: MosesIni) -> list[tuple[Feature, Path]]:
    """Return the reordering features with their tables."""
    if ini.is_old_format:
        cure = "Convert it with Moses's scripts/training/convert-moses-ini-to-v2.perl."
        raise InputError("--distill needs an ini with [feature]", ini.path, cure=cure)
    if setting := next(unusual_settings(ini), None):
        raise InputError(f"--distill needs plain text as input, but {setting}", ini.path)
    if len(tables := [feature for feature in ini.features if feature.is_phrase_table]) > 1:
        raise tables[1].error("--distill needs a system with one phrase table")
    for feature in ini.features:
        for key in ("input-factor", "output-factor", "factor"):
            if (factor := feature.arguments.get(key, "0")) != "0":
                raise feature.error(f"--distill needs plain words, not {key}={factor}")
    found = []
    for feature in _reorderings(ini):
        find_file(ini, feature.required("path"), feature.line)
        if not feature.reordering_type.has_targets:
            raise feature.error("--distill needs a reordering table of pairs, of a type with -fe")
        if (path := text_table(ini, feature)) is None:
            cure = "Give an ini that names the text, with no binarised table beside it."
            raise feature.error("--distill needs the reordering table as text", cure)
        found.append((feature, path))
    return found
