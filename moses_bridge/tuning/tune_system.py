"""Tuning a whole system, from its moses.ini to a tuned one."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.decoding.builtin.decoder import BuiltinDecoder
from moses_bridge.decoding.moses import MosesDecoder, find_moses
from moses_bridge.decoding.protocol import Decoder
from moses_bridge.formats.corpus import check_parallel, read_sentences, refuse_separators
from moses_bridge.formats.ini.ini_paths import with_absolute_paths
from moses_bridge.formats.ini.ini_weights import with_list_weights
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.io.fingerprint import fingerprint
from moses_bridge.io.reading import DEFAULT_READING, ReadOptions
from moses_bridge.io.writing import check_outputs, is_stream
from moses_bridge.tuning.filtering import filtered_system
from moses_bridge.tuning.optimiser import Optimiser
from moses_bridge.tuning.pool import References
from moses_bridge.tuning.rounds import Loop
from moses_bridge.tuning.seeds import Tuned, best_of_runs
from moses_bridge.tuning.tuning_folder import digest, model_files, system_folder


def tune_system(
    ini: StrPath,
    source: StrPath,
    references: Sequence[StrPath],
    *,
    output: StrPath,
    moses: StrPath | None = None,
    decoder_flags: Sequence[str] = (),
    optimiser: Optimiser | None = None,
    rounds: int = 15,
    nbest_size: int = 100,
    seed: int = 1,
    runs: int = 1,
    work: StrPath | None = None,
    options: ReadOptions = DEFAULT_READING,
) -> Tuned:
    """Tune around the program `moses`, or the built-in decoder, and write the ini `output`.

    After an interruption, the same call resumes from the folder `work`. By default that lies beside
    the output and is removed at the end. The decoder uses the optimiser's number of threads.
    """
    if min(rounds, nbest_size) < 1:
        raise InputError("tuning needs at least one round and one hypothesis per sentence")
    optimiser = optimiser or Optimiser()
    system = read_tuneable_ini(ini, options)
    models = list(model_files(system))
    stem = Path("tuned.ini" if is_stream(output) else output)
    sparse_output = stem.with_name(f"{stem.name}.sparse")
    check_outputs([output, sparse_output], [ini, source, *references, moses, *models])
    # Made now, because a path that an ini cannot hold must not be refused after the last round.
    is_beside = not is_stream(output) and stem.resolve().parent == Path(ini).resolve().parent
    portable = system if is_beside else with_absolute_paths(system)
    program = find_moses(moses) if moses else None
    sentences = list(read_sentences(source, options))
    truth = References.read(references, options)
    check_parallel([source, truth.path], [sentences, truth.sentences])
    refuse_separators(sentences, source)
    contents = fingerprint([*models, *filter(None, [program])], None)
    settings = (system.lines, decoder_flags, options.encoding, version("phrase-scorer"))

    with system_folder(
        work or f"{stem}.work", digest(settings, sentences, contents), keep=work is not None
    ) as folder:

        def make_decoder() -> Decoder:
            threads = optimiser.threads
            if program is None:  # which filters the tables as it loads them, once
                return BuiltinDecoder(system, flags=decoder_flags, threads=threads, options=options)
            filtered = filtered_system(system, sentences, folder, options)
            return MosesDecoder(program, filtered, decoder_flags, threads, options)

        loop = Loop(system, make_decoder, sentences, truth, folder, optimiser, rounds, nbest_size)
        tuned = best_of_runs(loop.run, seed, runs)
        with_list_weights(portable, tuned.weights, sparse_output).write(output)
    return tuned


def read_tuneable_ini(path: StrPath, options: ReadOptions = DEFAULT_READING) -> MosesIni:
    ini = MosesIni.read(path, options)
    if ini.is_old_format:
        cure = "Convert it with Moses's scripts/training/convert-moses-ini-to-v2.perl."
        raise InputError("only an ini with [feature] can be tuned in place", path, cure=cure)
    return ini
