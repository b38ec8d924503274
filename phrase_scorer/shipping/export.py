"""`hybrid-mt export`: one system in a folder that can be moved anywhere."""

import logging
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from moses_bridge.core.arguments import Paths, as_list, split_flags
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.decoding.builtin.decoder import BuiltinDecoder
from moses_bridge.formats.ini.ini_paths import (
    can_be_in_ini,
    find_file,
    named_files,
    with_implied_gz,
    with_path,
)
from moses_bridge.io.fingerprint import fingerprint
from moses_bridge.io.indexing import is_index
from moses_bridge.io.reading import ReadOptions, rereadable
from moses_bridge.io.streams import is_stream
from moses_bridge.io.work_folder import WorkFolder, locked_until_done, partial_folder
from moses_bridge.io.writing import check_inputs_outside
from moses_bridge.sharding.placement import Resources
from phrase_scorer.columns.model_columns import ColumnJob
from phrase_scorer.experiment.steps.phrase_based import first_table
from phrase_scorer.experiment.steps.stage_files import INI, TABLE
from phrase_scorer.experiment.system_specs import DISTILLED, has_column
from phrase_scorer.pretrained.copies import write_copy
from phrase_scorer.pretrained.naming import is_hub_name, with_languages
from phrase_scorer.scorers.loader import ScorerOptions, parse_requests
from phrase_scorer.scorers.model_loading import files_of_models
from phrase_scorer.shipping.card import pair_files, text_held, write_card
from phrase_scorer.shipping.export_folder import (
    MANIFEST,
    check_export_folder,
    publish_export,
    read_export,
    write_export_manifest,
)
from phrase_scorer.shipping.finished_experiment import FinishedExperiment
from phrase_scorer.shipping.loading import find_spec, is_experiment
from phrase_scorer.shipping.own_system import OwnSystem
from phrase_scorer.shipping.packing_up import Packer
from phrase_scorer.shipping.rebuilding import distill_again, rebuild_system
from phrase_scorer.shipping.trimming import trimmed
from phrase_scorer.translators.components import ComponentLoader
from phrase_scorer.translators.system_spec import DecoderSpec, SystemSpec

log = logging.getLogger(__name__)


def export(
    source: StrPath,
    output: StrPath,
    *,
    system: str | None = None,
    model: Paths = (),
    dev_source: StrPath | None = None,
    dev_target: Paths = (),
    decoder_flags: str | Sequence[str] = (),
    seed: int = 1,
    threads: int | None = None,
    device: str = "cpu",
    encoding: str = "utf-8",
    max_words: int = 1000,
    source_lang: str | None = None,
    target_lang: str | None = None,
    with_training_pairs: bool = False,
    as_tested: bool = False,
    overwrite: bool = False,
) -> Path:
    """Write a system of an experiment, a model or a moses.ini to the folder `output`.

    An experiment's phrase-based part is built again with the pairs that were split off from its
    training text, and a hybrid gets cheaper settings, unless `as_tested`. With `model` and a
    development set, a moses.ini becomes a hybrid. See docs/shipping.md.
    """
    languages, reading = (source_lang, target_lang), ReadOptions(encoding, max_words)
    path, folder = Path(with_languages(source, languages)), Path(output)
    requests, references = parse_requests(model, languages=languages), as_list(dev_target)
    flags, resources = split_flags(decoder_flags), Resources(threads, device)
    if (path / MANIFEST).exists():
        raise InputError("this is an export already", path, cure="Copy the folder instead.")
    if (path.is_dir() or is_hub_name(path)) and (requests or dev_source or references or flags):
        raise InputError("--model, --decoder-flags and a dev set go only with a moses.ini", path)
    if len({bool(requests), bool(dev_source), bool(references)}) > 1:
        raise InputError("give --model, --dev-source and --dev-target together")
    spec, facts = find_spec([path], None if requests else system, encoding), {}
    if spec.training_pairs and not with_training_pairs:
        log.info("Leaving out the exact matches, which only --with-training-pairs ships.")
    if as_tested or not with_training_pairs:  # the experiment's scores are without exact matches
        spec = spec.without_training_pairs()
    if pair_files(spec) and not with_training_pairs:
        spec = _without_pairs(FinishedExperiment(path), spec, is_named=bool(system))
    if spec.decoder and flags:
        spec = replace(spec, decoder=replace(spec.decoder, flags=flags))
    named = [path, *(request.path for request in requests)]
    given = [dev_source, *references, *named, *files_of_models(list(filter(is_hub_name, named)))]
    inputs = [*spec.files(), *map(Path, filter(None, given))]
    check_inputs_outside(folder, inputs)
    inputs += files_of_models([request.path for request in requests if request.path])
    files = [file for file in map(with_implied_gz, inputs) if file.is_file() and not is_index(file)]
    choices = [system if requests else spec.system, flags, seed, encoding, languages]
    choices += ["rebuilt"] * (is_experiment(path) and not as_tested)
    choices += ["as tested"] * bool(requests and as_tested)
    job = None if any(map(is_stream, inputs)) else fingerprint(files, choices)
    check_export_folder(folder, job, overwrite)
    if part := spec.decoder:  # refuses what needs real Moses
        decoder = BuiltinDecoder(
            part.read_ini(),
            flags=part.flags,
            encoding=part.encoding,
            max_words=part.reading.max_words,
        )
        if limits := decoder.served_text.limits:
            cause = f"{limits[0].file} serves only one text, the one that it was filtered for"
            raise InputError(cause, part.ini, cure="Score the table without --filter.")
    with locked_until_done(partial_folder(folder), folder) as aside, ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if is_experiment(path):
            experiment = FinishedExperiment(path)
            facts = experiment.facts(spec.system)
            if not (as_tested or has_column(spec.system)):
                spec, chosen = trimmed(spec, experiment.dev(), resources)
                part, facts = spec.decoder, facts | chosen
            if part and not as_tested and (added := rebuild_system(experiment, scratch / "all")):
                part = replace(part, ini=scratch / "all" / INI)
                if spec.system == DISTILLED:
                    part = replace(part, ini=distill_again(experiment, part.ini, scratch))
                facts["Phrase-based part"] = (
                    f"built again with the {added:,} pairs that were held out of the training "
                    "text. The weights and the scores above are those from before."
                )
            if part and has_column(spec.system):
                part = _with_column(part, experiment, scratch, resources)
            spec = replace(spec, decoder=part)
        elif is_hub_name(path):
            spec = replace(spec, beams=[[write_copy(path, scratch / "model")]])
        elif part and dev_source:
            texts = [stack.enter_context(rereadable(file)) for file in (dev_source, *references)]
            own_system = OwnSystem(spec, texts, reading, resources, seed, scratch)
            spec, facts = own_system.joined(requests, system)
            if not as_tested:
                spec, chosen = trimmed(spec, own_system.dev, resources)
                facts |= chosen
        held = text_held(spec)
        publish_export(_built(aside / "export", spec, facts), folder, job, overwrite)
    log.info(f"Exported {spec.system} to {folder}. It holds {held}.")
    return folder


def _without_pairs(
    experiment: FinishedExperiment, chosen: SystemSpec, is_named: bool
) -> SystemSpec:
    """The best system without a memory. The chosen one's weights and scores depend on its own."""
    cause = f"{chosen.system} holds the whole training pairs"
    cure = "To ship them, give --with-training-pairs."
    if is_named:
        raise InputError(cause, pair_files(chosen)[0], cure=cure)
    specs = (experiment.spec(system).without_training_pairs() for system in experiment.ranking())
    other = next(spec for spec in specs if not pair_files(spec))
    log.warning(f"Exporting {other.system} instead of the best system on dev, as {cause}. {cure}")
    return other


def _with_column(
    part: DecoderSpec, experiment: FinishedExperiment, scratch: Path, resources: Resources
) -> DecoderSpec:
    """Score the whole table. The tuned weights already cover the new columns."""
    settings, ini = experiment.settings, part.read_ini()
    for named in list(named_files(ini)):
        file = find_file(ini, named.path, named.line)
        if not can_be_in_ini(file):
            file = shutil.copyfile(file, scratch / f"{named.line}-{file.name}")
        ini = with_path(ini, named, str(file))
    models = list(map(experiment.specs.model, settings.column.models))
    experiment.check_undamaged(models)
    table = settings.phrase_based.table or first_table(ini)
    scored, _ = ColumnJob(table, scratch / TABLE, models, ini, ScorerOptions(resources)).run()
    (scored or ini).write(scratch / INI)
    return replace(part, ini=scratch / INI)


def _built(place: Path, spec: SystemSpec, facts: Mapping[str, str]) -> WorkFolder:
    """Put the export together and load it, which proves that it works and writes its indexes."""
    work = WorkFolder(place, None)
    work.restart()
    write_export_manifest(place, Packer(place).pack(spec))
    spec = read_export(place)
    ComponentLoader("cpu", index="auto").source(spec)
    write_card(place, spec, facts)
    return work
