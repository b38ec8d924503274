"""The job behind `phrase-score`."""

import math
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from moses_bridge.augment.ini_columns import declare_columns
from moses_bridge.augment.table_columns import ColumnWork, add_columns, usable_rows
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.scoring import Scorer
from moses_bridge.formats.corpus import read_sentences
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.table.factors import Factors, first_factors
from moses_bridge.formats.table.phrase_table import open_table
from moses_bridge.formats.table.source_filter import SourceFilter, unusable_table
from moses_bridge.formats.table.table_rows import read_rows
from moses_bridge.io.reading import ReadOptions, rereadable
from moses_bridge.sharding.placement import choose_place
from phrase_scorer.compute.devices import batch_threads, find_device, torch_threads
from phrase_scorer.jobs.arguments import as_paths, check_budget
from phrase_scorer.jobs.table_files import TableFiles
from phrase_scorer.models.presets import DEFAULT_COLUMN_WEIGHT, phrase_recipe
from phrase_scorer.scorers.neural_scorer import ScorerSettings, StoredScorer
from phrase_scorer.training.phrase_training import PhraseTraining

# In characters: about 9,000 lines, which fill a CPU's batches and keep memory flat.
_SHARD_SIZE, _GPU_SHARD_SIZE = 1 << 20, 1 << 22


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
    fast: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
) -> TableSummary:
    """Append a column to a phrase table for each model, first training one if none is given.

    The options are those of `phrase-score`; see docs/phrase-score.md.
    """
    reading = ReadOptions(encoding, max_words)
    factors = Factors(factor, factor) if isinstance(factor, int) else Factors(*factor)
    recipe = phrase_recipe(preset, settings or {}, fast)
    check_budget(max_minutes)
    in_workers = bool(workers or scheduler)
    place = choose_place(batch_threads(threads, device, in_workers), workers, scheduler)
    if not math.isfinite(weight):
        raise InputError(f"the weight must be a finite number, not {weight}")
    original = MosesIni.read(ini, reading) if ini else None
    files = TableFiles.of(table, output, as_paths(models), save_model, inverse, fast, ini, ini_out)
    files.check([table, ini, filter_source], original)
    if files.to_train or not scheduler:  # else only the cluster's workers need the device
        find_device(device)
    added = len(files.models) + unknown_count
    scoring = ScorerSettings(device, normalize, fast, only_for_workers=in_workers)
    load = partial(StoredScorer, name="Neural0", settings=scoring)

    with rereadable(table) if files.to_train else nullcontext(table) as table:
        # Whatever can be refused is refused now, before minutes of training.
        first, blocks = open_table(table, reading)
        text = usable = None
        if filter_source:
            text = list(map(first_factors, read_sentences(filter_source, reading)))
            usable = SourceFilter(text)
            if files.to_train and not any(
                usable_rows(rows, usable).any() for rows in read_rows(table, reading)
            ):
                raise unusable_table(table)
        scorers, columns = list(map(load, files.given)), len(first.scores)
        new_ini = original and declare_columns(
            original, table, files.output, columns, [weight] * added
        )
        minutes = max_minutes and max_minutes / max(len(files.to_train), 1)
        lines = PhraseTraining(
            table, reading.silent(), factors, recipe, seed, minutes, threads, device
        ).train_all(files.to_train)
        scorers += map(load, files.to_train)
        counters = [scorers[0].unknown_counter("Unknown0")] * unknown_count
        features: list[Scorer] = [*scorers, *counters]
        work = ColumnWork(str(table), first, reading, factors, usable, features, str(files.output))
        choices = [normalize, added, factors, encoding, text]
        identity = files.identity(table, [*choices, "fast"] if fast else choices)
        shard_size = _SHARD_SIZE if device == "cpu" else _GPU_SHARD_SIZE
        with torch_threads(1):
            counts = add_columns(blocks, work, place, shard_size, identity, lines)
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
