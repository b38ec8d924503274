"""The job behind `phrase-score`."""

import math
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from moses_bridge.augment.filter import SourceFilter
from moses_bridge.augment.ini import declare_columns
from moses_bridge.augment.table import add_columns, keep_usable
from moses_bridge.errors import InputError, StrPath
from moses_bridge.fingerprint import fingerprint
from moses_bridge.formats.corpus import read_sentences
from moses_bridge.formats.factors import Factors, first_factors
from moses_bridge.formats.ini_paths import locate, named_files
from moses_bridge.formats.moses_ini import MosesIni
from moses_bridge.formats.phrase_table import read_table
from moses_bridge.reading import ReadOptions, rereadable
from moses_bridge.scoring import Scorer
from moses_bridge.writing import check_outputs, is_stream, same_file
from phrase_scorer.inference.scorer import load_scorer
from phrase_scorer.jobs.arguments import as_paths, check_budget
from phrase_scorer.jobs.phrase_model import PhraseTraining
from phrase_scorer.presets import DEFAULT_COLUMN_WEIGHT, phrase_recipe
from phrase_scorer.runtime import find_device, worker_threads
from phrase_scorer.storage import model_files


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
    if ini_out and not ini:
        raise InputError("--ini-out needs --ini")

    given = as_paths(models)
    stem = "table" if is_stream(table) else _stem(table)
    output = output or ("-" if str(table) == "-" else f"{stem}.scored.gz")
    ini_out = ini_out or (ini and f"{Path(ini).stem}.scored.ini")
    to_train = _models_to_train(given, save_model, stem, inverse)
    original = MosesIni.read(ini, reading) if ini else None
    inputs = [table, ini, filter_source, *chain.from_iterable(map(model_files, given))]
    if original:
        inputs += [locate(original, file.path) for file in named_files(original)]
    check_outputs([output, ini_out], inputs)
    _check_apart(list(to_train), [*given, output, ini_out])
    folders = [*given, *to_train]
    added = len(folders) + unknown_count

    with rereadable(table) if to_train else nullcontext(table) as table:
        # Whatever can be refused is refused now, before minutes of training.
        entries = read_table(table, reading)
        first = next(entries)
        entries, columns = chain([first], entries), len(first.scores)
        scorers = [load_scorer(folder, device=device, normalize=normalize) for folder in given]
        new_ini = None
        if original:
            new_ini = declare_columns(original, table, output, columns, [weight] * added)
        text = None
        if filter_source:
            text = [first_factors(words) for words in read_sentences(filter_source, reading)]
            entries = keep_usable(entries, SourceFilter(text), table)
            entries = chain([next(entries)], entries)

        minutes = max_minutes and max_minutes / max(len(to_train), 1)
        training = PhraseTraining(
            table, reading.silent(), factors, recipe, seed, minutes, threads, device
        )
        total = training.train_all(to_train)
        scorers += [load_scorer(folder, device=device, normalize=normalize) for folder in to_train]
        features: list[Scorer] = list(scorers)
        if unknown_count:
            features.append(scorers[0].unknown_counter("Unknown0"))

        identity = None
        if not is_stream(table) and not is_stream(output):
            files = [table, *chain.from_iterable(map(model_files, folders))]
            identity = fingerprint(files, [normalize, unknown_count, factors, encoding, text])
        with worker_threads(threads, device) as workers:
            counts = add_columns(
                entries,
                features,
                output,
                table=table,
                factors=factors,
                encoding=reading.output_encoding,
                threads=workers,
                fingerprint=identity,
                total=None if filter_source else total,
            )
    if new_ini and ini_out:
        new_ini.write(ini_out)
    for scorer in scorers:
        scorer.warn_of_unknown_words()
    return TableSummary(
        output=Path(output),
        ini=Path(ini_out) if ini_out else None,
        models=tuple(folders),
        columns=columns + added,
        added_columns=added,
        has_alignments=any(field.strip() for field in first.fields[3:4]),
        pairs=counts.pairs,
        pairs_per_second=counts.pairs_per_second,
        unknown_rate=scorers[0].unknown_rate,
        at_floor=counts.at_floor,
    )


def _stem(table: StrPath) -> str:
    file = Path(table)
    return file.stem if file.suffix in (".gz", ".bz2", ".xz", ".zst") else file.name


def _models_to_train(
    given: Sequence[Path], save_model: StrPath | None, stem: str, inverse: bool
) -> dict[Path, bool]:
    """The folder of each model to train, and whether that model is the inverse one."""
    if given and not inverse:
        if save_model:
            raise InputError("--save-model has nothing to save: with --model, none is trained")
        return {}
    if given:
        return {Path(save_model or f"{stem}.model.inverse"): True}
    forward = Path(save_model or f"{stem}.model")
    return {forward: False, Path(f"{forward}.inverse"): True} if inverse else {forward: False}


def _check_apart(folders: Sequence[Path], others: Sequence[StrPath | None]) -> None:
    for folder in folders:
        for other in map(Path, filter(None, others)):
            if same_file(folder, other) or other.resolve().is_relative_to(folder.resolve()):
                cause = f"the model to be trained would replace {other}"
                raise InputError(cause, folder, cure="Give --save-model another folder.")
