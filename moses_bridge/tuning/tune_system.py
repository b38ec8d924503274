"""Tuning a whole system, from its moses.ini to a tuned one."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from moses_bridge.context.context_ini import is_context_ini
from moses_bridge.core.arguments import Paths, as_list, check_range, split_flags
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.decoding.builtin.switches import MOST_TRANSLATIONS
from moses_bridge.decoding.choice import DecoderChoice
from moses_bridge.decoding.flags import absorb_model_flags, with_flags
from moses_bridge.evaluation.objectives import objective_for
from moses_bridge.formats.ini.ini_paths import system_files, with_absolute_paths
from moses_bridge.formats.ini.ini_weights import with_list_weights
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.table.table_records import ServedText
from moses_bridge.io.fingerprint import short_digest
from moses_bridge.io.json_files import check_format, holds_json, write_json
from moses_bridge.io.reading import DEFAULT_READING, ReadOptions
from moses_bridge.io.replacing import check_replaceable, replacing
from moses_bridge.io.streams import is_stream
from moses_bridge.io.work_folder import LOCK, WorkFolder, keyed_work_folder, locked
from moses_bridge.io.writing import check_output_folder, check_outputs
from moses_bridge.text.text_pipeline import TextPipeline, pipeline_file
from moses_bridge.tuning.development_set import read_development_set
from moses_bridge.tuning.optimiser import Method, Optimiser
from moses_bridge.tuning.rounds import MOST_ROUNDS, TuningLoop
from moses_bridge.tuning.seeds import Tuned

FORMAT = 1
_MANIFEST = "tuning.json"


def tune_system(
    ini: StrPath,
    source: StrPath,
    ref: Paths,
    *,
    output: StrPath,
    moses: StrPath | None = None,
    decoder_flags: str | Sequence[str] = (),
    rounds: int = 15,
    nbest_size: int = 100,
    work_dir: StrPath | None = None,
    overwrite: bool = False,
    method: Method = "mira",
    metric: str = "bleu",
    freeze: Sequence[str] = (),
    shrink: bool = True,
    restarts: int = 20,
    runs: int = 1,
    seed: int = 1,
    threads: int = 1,
    encoding: str = "utf-8",
    max_words: int = 1000,
) -> Tuned:
    """Tune with the Moses binary `moses` or the built-in decoder, and write the ini `output`.

    The output holds the `decoder_flags`, since its weights suit them.
    After an interruption, the same call resumes from `work_dir`. By default that folder lies beside
    the output and is removed at the end.
    A system that was built from raw text or characters takes that kind of text here too.
    """
    check_range("rounds", rounds, 1, MOST_ROUNDS)
    check_range("nbest_size", nbest_size, 1, MOST_TRANSLATIONS)
    optimiser = Optimiser(method, freeze, restarts, threads, shrink)
    options, files = ReadOptions(encoding, max_words), as_list(ref)
    system, flags = absorb_model_flags(read_tuneable_ini(ini, options), split_flags(decoder_flags))
    models = list(system_files(system))
    stem = Path("tuned.ini" if is_stream(output) else output)
    sparse_output = stem.with_name(re.sub(r"[\s#]", "_", f"{stem.name}.sparse"))  # the ini names it
    check_outputs([output, sparse_output], [ini, source, *files, moses, *models])
    # Rewrite the paths now, so that one that an ini cannot hold fails before tuning, not after.
    is_beside = not is_stream(output) and stem.resolve().parent == Path(ini).resolve().parent
    portable = with_flags(system if is_beside else with_absolute_paths(system), flags)
    stored = None if is_context_ini(system) else pipeline_file(system)
    pipeline = TextPipeline.read(stored)
    objective = objective_for(metric, pipeline.target.text if stored else None)
    sentences, references = read_development_set(source, files, pipeline, options)
    ServedText(system).check_all(sentences, source)
    choice = DecoderChoice(moses, flags, threads)
    loop = TuningLoop(
        system, sentences, references, objective, choice, optimiser, rounds, nbest_size, options
    )
    choices = [method, freeze, restarts, rounds, nbest_size, shrink]
    job = short_digest(loop.key, references.sentences, choices, seed, runs, objective.name)
    root, keep = Path(work_dir or f"{stem}.work"), work_dir is not None
    with (
        replacing([sparse_output], job, overwrite),
        tuning_folder(root, loop.key, keep=keep, overwrite=overwrite) as work,
    ):
        tuned = loop.tune(work, seed, runs)
        with_list_weights(portable, tuned.weights, sparse_output).write(output)
    return tuned


@contextmanager
def tuning_folder(
    root: Path, key: str, *, keep: bool = False, overwrite: bool = True
) -> Iterator[WorkFolder]:
    """The work folder of one system inside `root`. After success it is deleted, unless `keep`."""
    check_output_folder(root, "a work folder of tune-weights", _MANIFEST)
    if not holds_json(root / _MANIFEST) and not any(root.glob("system-*/")):
        check_replaceable([root / _MANIFEST], None, overwrite)
    with locked(root, root):
        if not holds_json(root / _MANIFEST):
            write_json(root / _MANIFEST, {"format": FORMAT})
        check_format(root / _MANIFEST, FORMAT)
        work = keyed_work_folder(root, "system-", key, keep_others=not overwrite)
        yield work
        if not keep:
            shutil.rmtree(work.path)
    if not keep and {file.name for file in root.iterdir()} <= {_MANIFEST, LOCK}:
        shutil.rmtree(root)


def read_tuneable_ini(path: StrPath, options: ReadOptions = DEFAULT_READING) -> MosesIni:
    ini = MosesIni.read(path, options)
    if ini.is_old_format:
        cure = "Convert it with Moses's scripts/training/convert-moses-ini-to-v2.perl."
        raise InputError("only an ini with [feature] can be tuned in place", path, cure=cure)
    return ini
