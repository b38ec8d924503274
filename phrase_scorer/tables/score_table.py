"""The job behind `phrase-score`: train any missing models, then add their columns to a table.

What needs torch is imported where it is used, as a stored phrase model scores without it.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from moses_bridge.context.context_ini import ContextIni
from moses_bridge.core.arguments import Paths, as_list
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.words import Words
from moses_bridge.formats.ini.ini_paths import located_files
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.table.factors import Factors
from moses_bridge.formats.table.source_filter import SourceFilter, read_filter_text, unusable_table
from moses_bridge.formats.table.table_rows import read_rows
from moses_bridge.io.fingerprint import fingerprint
from moses_bridge.io.reading import COMPRESSED_SUFFIXES, ReadOptions, rereadable
from moses_bridge.io.replacing import DefaultNames, check_replaceable, replacing
from moses_bridge.io.streams import is_standard_output, is_stream
from moses_bridge.io.work_folder import partial_folder
from moses_bridge.io.writing import check_outputs, same_file
from moses_bridge.scoring.pruning import check_share
from moses_bridge.scoring.table_columns import usable_rows
from moses_bridge.sharding.placement import DaskCluster, Resources
from moses_bridge.text.text_pipeline import TextPipeline, pipeline_file
from phrase_scorer.columns.model_columns import ColumnJob, NewColumns, TableSummary
from phrase_scorer.models.architectures import ON_A_TABLE, phrase_recipes
from phrase_scorer.models.presets import DEFAULT_COLUMN_WEIGHT
from phrase_scorer.models.recipes import Recipe
from phrase_scorer.pretrained.naming import with_languages
from phrase_scorer.scorers.loader import ScorerOptions
from phrase_scorer.scorers.model_loading import files_of_models
from phrase_scorer.training.training_run import TrainingRun


def score_table(
    table: StrPath,
    output: StrPath | None = None,
    *,
    model: Paths = (),
    save_model: StrPath | None = None,
    inverse: bool = False,
    normalize: bool = False,
    unknown_count: bool = False,
    factor: int | tuple[int, int] = 0,
    ini: StrPath | None = None,
    ini_out: StrPath | None = None,
    weight: float = DEFAULT_COLUMN_WEIGHT,
    filter: StrPath | None = None,
    keep: float | None = None,
    context: StrPath | None = None,
    context_out: StrPath | None = None,
    distill: Paths = (),
    leave_out: Paths = (),
    preset: str = "default",
    set: Mapping[str, object] | None = None,
    max_minutes: float | None = None,
    seed: int = 1,
    threads: int | None = None,
    device: str = "cpu",
    encoding: str = "utf-8",
    max_words: int = 1000,
    fast: bool = False,
    workers: int | None = None,
    scheduler: "DaskCluster | None" = None,
    source_lang: str | None = None,
    target_lang: str | None = None,
    overwrite: bool = False,
) -> TableSummary:
    """Append a column to a phrase table for each model, first training one if none is given.

    The options are those of `phrase-score`; see docs/phrase-score.md.
    """
    if not math.isfinite(weight):
        raise InputError(f"the weight must be a finite number, not {weight}")
    if keep is not None:
        check_share(keep)
    if ini_out and not ini:
        raise InputError("--ini-out needs --ini")
    stem, label, names = _stem(table), "context" if context else "scored", DefaultNames()
    given = [Path(with_languages(path, (source_lang, target_lang))) for path in as_list(model)]
    to_train = _to_train(
        given, save_model, inverse, lambda end: names.choose(f"{stem}.model{end}", table)
    )
    if not to_train and (set or preset != "default" or max_minutes):
        raise InputError("--set, --preset and --max-minutes are for training, not for a --model")
    output = output or ("-" if str(table) == "-" else names.choose(f"{stem}.{label}.gz", table))
    ini_out = ini_out or (ini and names.choose(f"{Path(ini).stem}.{label}.ini", ini))
    factors = Factors(factor, factor) if isinstance(factor, int) else Factors(*factor)
    resources = Resources(threads, device, workers, scheduler)
    options = ScorerOptions(resources, ReadOptions(encoding, max_words), normalize, fast)
    system = MosesIni.read(ini, options.reading) if ini else None
    texts = [text for text in (context, filter, *as_list(distill), *as_list(leave_out)) if text]
    files = _Files(table, texts, system, output, ini_out, given, to_train, names, overwrite)
    for_columns = {"inverse": inverse, "normalize": normalize, "unknown-count": unknown_count}
    for_columns |= {
        "fast": fast,
        "factor": any(factors),
        "filter": bool(filter),
        "keep": bool(keep),
    }
    if distill:
        in_context = {"context": context, "context-out": context_out}
        _check_teacher("--distill", given, "that translates", for_columns | in_context)
        return _distill(files, as_list(distill), as_list(leave_out), weight, options, seed)
    if leave_out:
        raise InputError("--leave-out needs --distill")
    if context:
        on_dask = {"workers": workers, "scheduler": scheduler}
        _check_teacher("--context", given, "with attention", for_columns | on_dask)
        marked = context_out or names.choose(f"{_stem(context)}.marked", context)
        return _score_in_context(files, context, marked, weight, options)
    if context_out:
        raise InputError("--context-out needs --context")
    recipes = phrase_recipes(preset, set or {})
    if not any(partial_folder(folder).exists() for folder in to_train):  # or it is resumed
        recipes[0].check_effects(set or {}, ON_A_TABLE)
    run = TrainingRun(seed, max_minutes, resources)
    if to_train:
        from phrase_scorer.compute.devices import find_device

        find_device(device)
        run = replace(run, max_minutes=max_minutes and max_minutes / len(to_train))
    new = NewColumns(weight, factors, unknown_count, keep)
    return _score(files, filter, new, options, recipes, run)


@dataclass(frozen=True)
class _Files:
    """What a run reads and writes."""

    table: StrPath
    texts: Sequence[StrPath]
    system: MosesIni | None
    output: StrPath
    ini_out: StrPath | None
    given: Sequence[Path]
    to_train: Mapping[Path, bool]
    names: DefaultNames
    overwrite: bool

    def check(self, further_outputs: Sequence[StrPath] = ()) -> None:
        """Refuse to replace an input, a given model or any file of the user's system."""
        inputs = [self.table, *self.texts, self.system.path if self.system else None]
        outputs = [self.output, self.ini_out, *further_outputs]
        check_outputs(outputs, [*inputs, *located_files(self.system), *files_of_models(self.given)])
        others = [Path(path) for path in (*self.given, *outputs) if path]
        for folder, other in product(self.to_train, others):
            if same_file(folder, other) or other.resolve().is_relative_to(folder.resolve()):
                cause = f"the model to be trained would replace {other}"
                raise InputError(cause, folder, cure="Give --save-model another folder.")

    def unnamed(self, *outputs: StrPath | None) -> list[StrPath]:
        """Those of the outputs that have a default name."""
        return [path for path in outputs if path and path in self.names]

    def replacing_ini(self, ini: MosesIni | None) -> AbstractContextManager[None]:
        """Any run that gives the ini the same lines counts as the same job."""
        job = fingerprint([], ini and ini.lines)
        return replacing(self.unnamed(self.ini_out), job, self.overwrite)

    def write_ini(self, ini: MosesIni | None, summary: TableSummary) -> TableSummary:
        if not (ini and self.ini_out):
            return summary
        ini.write(self.ini_out)
        return replace(summary, ini=Path(self.ini_out))


def _score(
    files: _Files,
    filter_text: StrPath | None,
    new: NewColumns,
    options: ScorerOptions,
    recipes: Sequence[Recipe],
    run: TrainingRun,
) -> TableSummary:
    files.check()
    reading, to_train = options.reading.strict(), files.to_train
    with rereadable(files.table) if to_train else nullcontext(files.table) as table:
        # Check every input now, so that a bad one fails before minutes of training.
        text = _read_filter(filter_text, files.system, reading) if filter_text else None
        job = ColumnJob(
            table, files.output, files.given, files.system, options, new, text, list(to_train)
        )
        if to_train and text is not None:
            _refuse_unusable_table(table, text, reading)
        reorderings = [cut.output for cut in job.cuts]
        files.check(reorderings)
        for cut in job.cuts:
            cut.check()
        unnamed = [*files.unnamed(files.output), *reorderings]
        with files.replacing_ini(job.ini):
            lines = _train(files, table, unnamed, reading, new, recipes, run) if to_train else None
            identity = job.fingerprint and fingerprint([], [job.fingerprint, new.keep])
            with replacing(unnamed, identity, files.overwrite):
                files.names.record()
                return files.write_ini(*job.run(lines))


def _train(
    files: _Files,
    table: StrPath,
    unnamed: Sequence[StrPath],
    reading: ReadOptions,
    new: NewColumns,
    recipes: Sequence[Recipe],
    run: TrainingRun,
) -> int | None:
    """Returns the table's number of lines, if it was read."""
    from phrase_scorer.training.phrase_training import PhraseTraining

    training = PhraseTraining(table, reading.silent(), new.factors, recipes, run, files.overwrite)
    if training.check(files.to_train):  # no table can have the scores of a model yet to come
        check_replaceable(unnamed, None, files.overwrite)
        files.names.record()
    return training.train_all(files.to_train)


def _score_in_context(
    files: _Files, context: StrPath, marked: StrPath, weight: float, options: ScorerOptions
) -> TableSummary:
    from phrase_scorer.columns.score_context import ContextJob

    if not files.system:
        cure = "The marked words need reordering tables of their own, made from the ini's."
        raise InputError("--context needs --ini", cure=cure)
    # The marked tables that a tuned ini names may be replaced, but not their originals.
    original = ContextIni.of(files.system)
    replace(files, system=original.ini).check([marked, *original.marked_reorderings(files.output)])
    if sum(is_standard_output(path or "") for path in (files.output, marked, files.ini_out)) > 1:
        raise InputError("only one of the outputs can go to standard output")
    with rereadable(files.table) as table, rereadable(context) as source:
        job = ContextJob(
            table, files.output, files.given, files.system, options, source, marked, weight
        )
        unnamed = [*files.unnamed(files.output, marked), *job.outputs[2:]]
        with replacing(unnamed, job.fingerprint, files.overwrite), files.replacing_ini(job.ini):
            files.names.record()
            return files.write_ini(*job.run())


def _distill(
    files: _Files,
    texts: Sequence[StrPath],
    left_out: Sequence[StrPath],
    weight: float,
    options: ScorerOptions,
    seed: int,
) -> TableSummary:
    from phrase_scorer.tables.distilling import DistillingJob
    from phrase_scorer.translators.teacher import TeacherText

    if not files.system:
        raise InputError("--distill needs --ini", cure="It adds to the ini's tables and models.")
    replace(files, given=()).check()
    with ExitStack() as stack:
        table, *paths = (stack.enter_context(rereadable(path)) for path in (files.table, *texts))
        text, known = (TeacherText(each, options.reading) for each in (paths, left_out))
        output, system = Path(files.output), files.system
        job = DistillingJob(table, output, system, files.given, text, known, weight, options, seed)
        replace(files, given=(), texts=[*files.texts, *job.teacher_files]).check(job.outputs[:-1])
        unnamed = [*files.unnamed(files.output), *job.outputs[:-1]]
        with replacing(unnamed, job.fingerprint, files.overwrite), files.replacing_ini(job.ini):
            files.names.record()
            return files.write_ini(*job.run())


def _check_teacher(
    option: str, models: Sequence[Path], ability: str, other_options: Mapping[str, object]
) -> None:
    if not models:
        cure = "Train one with hybrid-mt train --arch rnnsearch."
        raise InputError(f"{option} needs a --model {ability}", cure=cure)
    if given := [f"--{name}" for name, value in other_options.items() if value]:
        raise InputError(f"{option} cannot go with {' or '.join(given)}")


def _stem(table: StrPath) -> str:
    """The beginning of the default names of the output and the models."""
    file = Path("table" if is_stream(table) else table)
    return file.stem if file.suffix in COMPRESSED_SUFFIXES else file.name


def _to_train(
    given: Sequence[Path], save_model: StrPath | None, inverse: bool, default: Callable[[str], str]
) -> dict[Path, bool]:
    """The folder of each model to train, and whether that model is the inverse one.

    `default` gives the default folder, with a certain ending.
    """
    if given and not inverse:
        if save_model:
            raise InputError("--save-model has nothing to save: with --model, none is trained")
        return {}
    if given:
        return {Path(save_model or default(".inverse")): True}
    forward = Path(save_model or default(""))
    return {forward: False, Path(f"{forward}.inverse"): True} if inverse else {forward: False}


def _read_filter(
    path: StrPath, system: MosesIni | None, options: ReadOptions
) -> list[Words] | None:
    """The text of `--filter` as the system's tokens, or None if filtering by it is not safe."""
    pipeline = TextPipeline.read(pipeline_file(system) if system else None)
    text = read_filter_text(path, options, system)
    if text and pipeline.source.scheme and pipeline.source.votes_for_tokens(text) <= 0:
        return [pipeline.tokenised(" ".join(words)).words for words in text]
    return text


def _refuse_unusable_table(table: StrPath, text: Sequence[Words], options: ReadOptions) -> None:
    usable = SourceFilter(text)
    if not any(usable_rows(rows, usable).any() for rows in read_rows(table, options)):
        raise unusable_table(table)
