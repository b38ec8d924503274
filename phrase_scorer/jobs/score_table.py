"""The job behind `phrase-score`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

from moses_bridge.augment.filter import SourceFilter
from moses_bridge.augment.ini import declare_columns
from moses_bridge.augment.table import add_columns, keep_usable
from moses_bridge.errors import InputError, StrPath
from moses_bridge.formats.corpus import read_sentences
from moses_bridge.formats.factors import Factors, first_factors
from moses_bridge.formats.moses_ini import MosesIni
from moses_bridge.formats.phrase_table import Entry, read_table
from moses_bridge.reading import ReadOptions, rereadable
from moses_bridge.text import Words
from phrase_scorer.inference.scorer import load_scorer
from phrase_scorer.jobs.arguments import as_paths, check_budget
from phrase_scorer.jobs.phrase_model import PhraseTraining
from phrase_scorer.jobs.table_files import TableFiles
from phrase_scorer.presets import DEFAULT_COLUMN_WEIGHT, phrase_recipe
from phrase_scorer.runtime import find_device, worker_threads


@dataclass(frozen=True)
class TableSummary:
    output: Path
    ini: Path | None
    models: tuple[Path, ...]
    """One for each new column in turn, but for the unknown-word count, which is last."""
    columns: int
    """Scores on each line of the output."""
    added_columns: int
    has_alignments: bool
    pairs: int
    pairs_per_second: float
    unknown_rate: float
    """The share of words, on both sides, that the first model does not know."""
    at_floor: int


def score_table(
    table: StrPath,
    output: StrPath | None = None,
    *,
    models: StrPath | Sequence[StrPath] = (),
    save_model: StrPath | None = None,
    inverse: bool = False,
    normalize: bool = False,
    unknown_count: bool = False,
    factor: int | tuple[int, int] = 0,
    ini: StrPath | None = None,
    ini_out: StrPath | None = None,
    weight: float = DEFAULT_COLUMN_WEIGHT,
    filter_source: StrPath | None = None,
    preset: str = "default",
    settings: Mapping[str, object] | None = None,
    max_minutes: float | None = None,
    seed: int = 1,
    threads: int | None = None,
    device: str = "cpu",
    encoding: str = "utf-8",
    max_words: int = 1000,
) -> TableSummary:
    """Append a column to a phrase table for each model, first training one if none is given.

    The options are those of `phrase-score`; see docs/phrase-score.md.
    """
    reading = ReadOptions(encoding, max_words)
    factors = Factors(factor, factor) if isinstance(factor, int) else Factors(*factor)
    recipe = phrase_recipe(preset, settings or {})
    check_budget(max_minutes)
    find_device(device)
    if not math.isfinite(weight):
        raise InputError(f"the weight must be a finite number, not {weight}")
    original = MosesIni.read(ini, reading) if ini else None
    files = TableFiles.of(table, output, as_paths(models), save_model, inverse, ini, ini_out)
    files.check([table, ini, filter_source], original)
    added = len(files.models) + unknown_count
    load = partial(load_scorer, device=device, normalize=normalize)

    with rereadable(table) if files.to_train else nullcontext(table) as table:
        # Whatever can be refused is refused now, before minutes of training.
        first, entries, text = _open(table, filter_source, reading)
        scorers, columns = list(map(load, files.given)), len(first.scores)
        new_ini = original and declare_columns(
            original, table, files.output, columns, [weight] * added
        )
        minutes = max_minutes and max_minutes / max(len(files.to_train), 1)
        total = PhraseTraining(
            table, reading.silent(), factors, recipe, seed, minutes, threads, device
        ).train_all(files.to_train)
        scorers += map(load, files.to_train)
        counters = [scorers[0].unknown_counter("Unknown0")] * unknown_count
        with worker_threads(threads, device) as workers:
            counts = add_columns(
                entries,
                [*scorers, *counters],
                files.output,
                table=table,
                factors=factors,
                encoding=reading.output_encoding,
                threads=workers,
                fingerprint=files.identity(table, [normalize, added, factors, encoding, text]),
                total=None if filter_source else total,
            )
    if new_ini and files.ini:
        new_ini.write(files.ini)
    for scorer in scorers:
        scorer.warn_of_unknown_words()
    return TableSummary(
        output=Path(files.output),
        ini=Path(files.ini) if files.ini else None,
        models=files.models,
        columns=columns + added,
        added_columns=added,
        has_alignments=any(field.strip() for field in first.fields[3:4]),
        pairs=counts.pairs,
        pairs_per_second=counts.pairs_per_second,
        unknown_rate=scorers[0].unknown_rate,
        at_floor=counts.at_floor,
    )


def _open(
    table: StrPath, filter_source: StrPath | None, reading: ReadOptions
) -> tuple[Entry, Iterator[Entry], list[Words] | None]:
    """The table's first entry, the entries to score, and the text that they were filtered by."""
    entries = read_table(table, reading)
    first = next(entries)
    entries = chain([first], entries)
    if not filter_source:
        return first, entries, None
    text = [first_factors(words) for words in read_sentences(filter_source, reading)]
    usable = keep_usable(entries, SourceFilter(text), table)
    return first, chain([next(usable)], usable), text
