"""Tuning a whole system, from its moses.ini to a tuned one."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from moses_bridge.context.context_ini import is_context_ini
from moses_bridge.core.arguments import (
    Paths,
    as_list,
    check_range,
    option_names,
    overridden,
    split_flags,
)
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.decoding.builtin.switches import MOST_TRANSLATIONS
from moses_bridge.decoding.choice import DecoderChoice, open_decoder
from moses_bridge.decoding.flags import absorb_model_flags, with_flags
from moses_bridge.decoding.moses import find_moses
from moses_bridge.evaluation.objectives import Objective, objective_for
from moses_bridge.formats.ini.ini_paths import system_files, with_absolute_paths
from moses_bridge.formats.ini.ini_weights import with_list_weights
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.table.table_records import ServedText
from moses_bridge.io.fingerprint import fingerprint, short_digest
from moses_bridge.io.json_files import check_format, holds_json, write_json
from moses_bridge.io.reading import DEFAULT_READING, ReadOptions
from moses_bridge.io.replacing import check_replaceable, replacing
from moses_bridge.io.work_folder import LOCK, WorkFolder, keyed_work_folder, locked
from moses_bridge.io.writing import check_output_folder, check_outputs, is_stream
from moses_bridge.text.text_pipeline import TextPipeline, pipeline_file
from moses_bridge.tuning.development_set import read_development_set
from moses_bridge.tuning.optimiser import Method, Optimiser
from moses_bridge.tuning.rounds import MOST_ROUNDS, TuningLoop
from moses_bridge.tuning.seeds import MOST_RUNS, Tuned, best_of_runs

FORMAT = 1
_MANIFEST = "tuning.json"
_DECODER_REVISION = "0.1.0"  # change it when a code change alters the built-in decoder's lists


@option_names(ref="references", work_dir="work")
def tune_system(
    ini: StrPath,
    source: StrPath,
    references: Paths,
    *,
    output: StrPath,
    moses: StrPath | None = None,
    decoder_flags: str | Sequence[str] = (),
    optimiser: Optimiser | None = None,
    rounds: int = 15,
    nbest_size: int = 100,
    seed: int = 1,
    runs: int = 1,
    work: StrPath | None = None,
    options: ReadOptions = DEFAULT_READING,
    method: Method | None = None,
    freeze: Sequence[str] | None = None,
    restarts: int | None = None,
    threads: int | None = None,
    encoding: str | None = None,
    max_words: int | None = None,
    shrink: bool = True,
    metric: str | Objective = "bleu",
    overwrite: bool = False,
) -> Tuned:
    """Tune with the Moses binary `moses` or the built-in decoder, and write the ini `output`.

    The output holds the `decoder_flags`, since its weights suit them.
    After an interruption, the same call resumes from the folder `work`. By default that lies beside
    the output and is removed at the end. The decoder uses the optimiser's number of threads.
    A system that was built from raw text or characters takes that kind of text here too.
    """
    check_range("rounds", rounds, 1, MOST_ROUNDS)
    check_range("nbest_size", nbest_size, 1, MOST_TRANSLATIONS)
    check_range("runs", runs, 1, MOST_RUNS)
    optimiser = overridden(optimiser or Optimiser(), method=method, frozen=freeze)
    optimiser = overridden(optimiser, restarts=restarts, threads=threads)
    options = overridden(options, encoding=encoding, max_words=max_words)
    references = as_list(references)
    system, flags = absorb_model_flags(read_tuneable_ini(ini, options), split_flags(decoder_flags))
    models = list(system_files(system))
    stem = Path("tuned.ini" if is_stream(output) else output)
    sparse_output = stem.with_name(re.sub(r"[\s#]", "_", f"{stem.name}.sparse"))  # the ini names it
    check_outputs([output, sparse_output], [ini, source, *references, moses, *models])
    # Rewrite the paths now, so that one that an ini cannot hold fails before tuning, not after.
    is_beside = not is_stream(output) and stem.resolve().parent == Path(ini).resolve().parent
    portable = with_flags(system if is_beside else with_absolute_paths(system), flags)
    program = find_moses(moses) if moses else None
    stored = None if is_context_ini(system) else pipeline_file(system)
    pipeline = TextPipeline.read(stored)
    objective = objective_for(metric, pipeline.target.text if stored else None)
    sentences, truth = read_development_set(source, references, pipeline, options)
    ServedText(system).check_all(sentences, source)
    contents = fingerprint([*models, *filter(None, [program])], None)
    settings = (system.lines, flags, options.encoding, _DECODER_REVISION)

    key = short_digest(settings, sentences, contents)
    choices = [optimiser.method, optimiser.frozen, optimiser.restarts, rounds, nbest_size, shrink]
    job = short_digest(key, truth.sentences, choices, seed, runs, objective.name)
    root = Path(work or f"{stem}.work")
    with (
        replacing([sparse_output], job, overwrite),
        _tuning_folder(root, key, keep=work is not None, overwrite=overwrite) as folder,
    ):
        choice = DecoderChoice(program, flags, optimiser.threads)
        make_decoder = partial(open_decoder, system, sentences, folder, choice, options)
        search = optimiser, rounds, nbest_size, shrink, objective
        loop = TuningLoop(system, make_decoder, sentences, truth, folder, *search)
        tuned = best_of_runs(loop.run, seed, runs, objective)
        with_list_weights(portable, tuned.weights, sparse_output).write(output)
    return tuned


@contextmanager
def _tuning_folder(root: Path, key: str, *, keep: bool, overwrite: bool) -> Iterator[WorkFolder]:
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
