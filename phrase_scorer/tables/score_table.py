"""The job behind `phrase-score`: train any missing models, then add their columns to a table."""

import math
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from moses_bridge.core.arguments import Paths, as_list, option_names
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.words import Words
from moses_bridge.formats.ini.ini_paths import ini_spelling
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.table.factors import Factors
from moses_bridge.formats.table.filter_safety import read_filter_text
from moses_bridge.formats.table.phrase_table import open_table
from moses_bridge.formats.table.source_filter import SourceFilter, unusable_table
from moses_bridge.formats.table.table_records import check_same_models, earlier_scoring, with_record
from moses_bridge.formats.table.table_rows import read_rows
from moses_bridge.io.fingerprint import fingerprint, short_digest
from moses_bridge.io.reading import ReadOptions, rereadable
from moses_bridge.io.replacing import DefaultNames, check_replaceable, replacing
from moses_bridge.io.work_folder import partial_folder
from moses_bridge.scoring.ini_columns import declare_columns
from moses_bridge.scoring.line_merit import ScoredColumns
from moses_bridge.scoring.pruning import Pruning, check_share
from moses_bridge.scoring.reordering_cuts import ReorderingCut, plan_cuts
from moses_bridge.scoring.table_columns import ColumnWork, add_columns, usable_rows
from moses_bridge.sharding.placement import DaskCluster, Resources
from moses_bridge.text.text_pipeline import TextPipeline, pipeline_file
from phrase_scorer.compute.devices import find_device, torch_threads
from phrase_scorer.models.architectures import ON_A_TABLE, phrase_recipes
from phrase_scorer.models.presets import DEFAULT_COLUMN_WEIGHT
from phrase_scorer.models.recipes import Recipe
from phrase_scorer.pretrained.naming import with_languages
from phrase_scorer.scorers.loader import ScorerOptions, ScorerRequest
from phrase_scorer.tables.score_context import ContextJob
from phrase_scorer.tables.table_files import TableFiles, TableSummary, models_to_train, table_stem
from phrase_scorer.training.phrase_training import PhraseTraining
from phrase_scorer.training.trainer import TrainingRun


@option_names(model="models", filter="filter_source", set="settings")
def score_table(
    table: StrPath,
    output: StrPath | None = None,
    *,
    models: Paths = (),
    save_model: StrPath | None = None,
    inverse: bool = False,
    normalize: bool = False,
    unknown_count: bool = False,
    factor: int | tuple[int, int] = 0,
    ini: StrPath | None = None,
    ini_out: StrPath | None = None,
    weight: float = DEFAULT_COLUMN_WEIGHT,
    filter_source: StrPath | None = None,
    keep: float | None = None,
    context: StrPath | None = None,
    context_out: StrPath | None = None,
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
    scheduler: "DaskCluster | None" = None,
    source_lang: str | None = None,
    target_lang: str | None = None,
    overwrite: bool = False,
) -> TableSummary:
    """Append a column to a phrase table for each model, first training one if none is given.

    The options are those of `phrase-score`; see docs/phrase-score.md.
    """
    stem, languages = table_stem(table), (source_lang, target_lang)
    given = [Path(with_languages(model, languages)) for model in as_list(models)]
    label, names = "context" if context else "scored", DefaultNames()

    def model_name(ending: str) -> str:
        return names.choose(f"{stem}.fast.{ending}" if fast else f"{stem}.{ending}", table)

    files = TableFiles(
        table,
        filter_source,
        ini,
        output=output or ("-" if str(table) == "-" else names.choose(f"{stem}.{label}.gz", table)),
        ini_out=ini_out or (ini and names.choose(f"{Path(ini).stem}.{label}.ini", ini)),
        given=given,
        to_train=models_to_train(given, save_model, model_name, inverse),
        names=names,
        overwrite=overwrite,
    )
    if not math.isfinite(weight):
        raise InputError(f"the weight must be a finite number, not {weight}")
    if keep is not None:
        check_share(keep)
    if not files.to_train and (settings or preset != "default" or max_minutes):
        raise InputError("--set, --preset and --max-minutes are for training, not for a --model")
    factors = Factors(factor, factor) if isinstance(factor, int) else Factors(*factor)
    resources = Resources(threads, device, workers, scheduler)
    scoring = ScorerOptions(resources, ReadOptions(encoding, max_words), normalize, fast)
    if context:
        columns = {"inverse": inverse, "normalize": normalize, "unknown-count": unknown_count}
        lines = {"factor": any(factors), "filter": filter_source, "keep": keep}
        _check_context(
            given, {**columns, **lines, "fast": fast, "workers": workers, "scheduler": scheduler}
        )
        marked = context_out or names.choose(f"{table_stem(context)}.marked", context)
        return ContextJob(files, context, marked, weight, resources, scoring.reading).run()
    if context_out:
        raise InputError("--context-out needs --context")
    recipes = phrase_recipes(preset, settings or {}, fast)
    if not any(partial_folder(folder).exists() for folder in files.to_train):  # or it is resumed
        recipes[0].check_effects(settings or {}, ON_A_TABLE)
    run = TrainingRun(seed, max_minutes, resources)
    return _score(files, _Columns(factors, unknown_count, weight, keep), scoring, recipes, run)


def _check_context(models: Sequence[Path], other_options: Mapping[str, object]) -> None:
    if not models:
        cure = "Train one with hybrid-mt train --arch rnnsearch."
        raise InputError("--context needs a --model with attention", cure=cure)
    if given := [f"--{name}" for name, value in other_options.items() if value]:
        raise InputError(f"--context cannot go with {' or '.join(given)}")


class _Columns(NamedTuple):
    factors: Factors
    unknown_count: bool
    weight: float
    keep: float | None


def _score(
    files: TableFiles,
    new: _Columns,
    scoring: ScorerOptions,
    recipes: Sequence[Recipe],
    run: TrainingRun,
) -> TableSummary:
    reading, resources = scoring.reading.strict(), scoring.resources
    added = len(files.models) + int(new.unknown_count)
    system = MosesIni.read(files.ini, scoring.reading) if files.ini else None
    files.check(system)
    pipeline = TextPipeline.read(pipeline_file(system) if system else None)
    if files.to_train:
        find_device(resources.device)
        if run.max_minutes:
            run = replace(run, max_minutes=run.max_minutes / len(files.to_train))
    with ExitStack() as stack:
        table = stack.enter_context(rereadable(files.table)) if files.to_train else files.table
        # Check every input now, so that a bad one fails before minutes of training.
        first, blocks = open_table(table, reading)
        text, usable = _read_filter(files, system, pipeline, table, reading)
        scorers = [ScorerRequest("model", "Neural0", each).load(scoring) for each in files.given]
        for scorer, folder in zip(scorers, files.given, strict=True):
            pipeline.check_model(scorer.pipeline, folder)
        columns = len(first.scores)
        ini = system and _declared(system, table, files.output, columns, added, new)
        ini, cuts = _plan_reordering(ini, system, files, reading) if ini and new.keep else (ini, [])

        training = PhraseTraining(
            table, reading.silent(), new.factors, recipes, run, files.overwrite
        )
        unnamed = [*files.unnamed([files.output]), *(cut.output for cut in cuts)]
        stack.enter_context(files.replacing_ini(ini))
        if training.check(files.to_train):  # no table can have the scores of a model yet to come
            check_replaceable(unnamed, None, files.overwrite)
            files.names.record()
        lines = training.train_all(files.to_train)
        for folder in files.to_train:
            scorers.append(ScorerRequest("model", "Neural0", folder).load(scoring))
        counters = [scorers[0].unknown_counter("Unknown0")] if new.unknown_count else []
        models = short_digest([s.fingerprint for s in scorers + counters], new.factors, new.keep)
        if system:
            check_same_models(system, table, models)
        work = ColumnWork(
            str(table), first, reading, new.factors, usable, scorers + counters, files.output
        )
        choices = [scoring.normalize, added, new.factors, reading.encoding, text]
        identity = files.fingerprint(table, [*choices, "fast"] if scoring.fast else choices)
        job = identity and fingerprint([], [identity, new.keep])
        stack.enter_context(replacing(unnamed, job, files.overwrite))
        files.names.record()
        with torch_threads(1):
            if new.keep:
                inverse = [scorer.is_inverse for scorer in scorers]
                meaning = ScoredColumns(columns, inverse, scoring.normalize)
                pruning = Pruning(new.keep, meaning, cuts)
                counts, pruned = pruning.add_columns(blocks, work, resources, identity, lines)
            else:
                counts, pruned = add_columns(blocks, work, resources, identity, lines), []
        if ini and files.ini_out:
            recorded = with_record(ini, table, files.output, columns + added, models, text)
            recorded.write(files.ini_out)
    for scorer in scorers:
        scorer.warn_of_unknown_words()
    return TableSummary(
        output=Path(files.output),
        ini=Path(files.ini_out) if files.ini_out else None,
        models=files.models,
        columns=columns + added,
        added_columns=added,
        has_alignments=any(field.strip() for field in first.fields[3:4]),
        unknown_rate=scorers[0].unknown_rate,
        pruned=tuple(pruned),
        **counts._asdict(),
    )


def _declared(
    system: MosesIni, table: StrPath, output: StrPath, columns: int, added: int, new: _Columns
) -> MosesIni:
    """The ini that loads `output`. One that weighs the new columns already keeps its weights."""
    if not new.keep and (earlier := earlier_scoring(system, table)):
        feature, record = earlier
        ini = system.with_feature(feature, {"path": ini_spelling(table)})
        return declare_columns(ini, table, output, record.scores, [])
    return declare_columns(system, table, output, columns, [new.weight] * added)


def _plan_reordering(
    ini: MosesIni, system: MosesIni | None, files: TableFiles, reading: ReadOptions
) -> tuple[MosesIni, list[ReorderingCut]]:
    """Make the new `ini` name pruned reordering tables, and check the files that this takes."""
    ini, cuts = plan_cuts(ini, files.output, reading)
    files.check(system, [cut.output for cut in cuts])
    for cut in cuts:
        cut.check()
    return ini, cuts


def _read_filter(
    files: TableFiles,
    system: MosesIni | None,
    pipeline: TextPipeline,
    table: StrPath,
    reading: ReadOptions,
) -> tuple[list[Words], SourceFilter] | tuple[None, None]:
    """The text of `--filter` and the filter made from it, if there is one and it is safe."""
    text = read_filter_text(files.filter_source, reading, system) if files.filter_source else None
    if text is None:
        return None, None
    if pipeline.source.scheme and pipeline.source.votes_for_tokens(text) <= 0:
        text = [pipeline.tokenised(" ".join(words)).words for words in text]
    usable = SourceFilter(text)
    if files.to_train and not any(usable_rows(r, usable).any() for r in read_rows(table, reading)):
        raise unusable_table(table)
    return text, usable
