"""`load`, and `translate`, which is the command: from whatever the user has to a `Translator`."""

from pathlib import Path
from typing import Any

from msgspec.structs import replace

from moses_bridge.context.context_ini import is_context_ini
from moses_bridge.core.arguments import Paths, as_list, check_choice, check_range
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.formats.corpus import SourceText, read_sentences
from moses_bridge.formats.corrections import read_corrections
from moses_bridge.formats.pairs.pair_files import PairFiles
from moses_bridge.formats.sheet_columns import Columns
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.work_folder import visible_files
from moses_bridge.io.writing import check_outputs
from moses_bridge.text.glossary import Glossary
from moses_bridge.text.text_pipeline import TextPipeline, pipeline_file
from phrase_scorer.experiment import manifest
from phrase_scorer.experiment.system_specs import has_column
from phrase_scorer.inference.search_options import SearchOptions
from phrase_scorer.inference.unknown_words import read_dictionary
from phrase_scorer.models import model_folder
from phrase_scorer.models.recipes import MAX_BEAM
from phrase_scorer.pretrained.copies import find_pretrained, styles_of
from phrase_scorer.pretrained.naming import is_hub_name, is_pretrained, with_languages
from phrase_scorer.shipping import export_folder
from phrase_scorer.shipping.finished_experiment import FinishedExperiment
from phrase_scorer.translators.components import ComponentLoader
from phrase_scorer.translators.documents import document_format
from phrase_scorer.translators.memory import Memory, in_order_of_time
from phrase_scorer.translators.system_spec import DecoderSpec, SystemSpec
from phrase_scorer.translators.translator import Translator


def load(
    path: Paths,
    system: str | None = None,
    *,
    glossary: StrPath | None = None,
    memory: Paths | None = None,
    corrections: StrPath | None = None,
    with_training_pairs: bool = True,
    columns: Columns = None,
    beam: int | None = None,
    nbest: int | None = None,
    dictionary: StrPath | None = None,
    like: StrPath | None = None,
    with_moses: bool = False,
    device: str = "cpu",
    encoding: str = "utf-8",
    max_words: int = 1000,
    source_lang: str | None = None,
    target_lang: str | None = None,
    **search: Any,
) -> Translator:
    """Load an export, an experiment, a moses.ini, a model, or a list of models as an ensemble.

    `system` chooses among an experiment's systems; by default, the best on its dev set.
    `with_moses` lets real Moses decode if it did so in the experiment. For a network alone, `nbest`
    widens the beam to give that many alternatives, and `search` may hold `length_penalty`,
    `sample`, `temperature`, `replace_unknown` and `seed`. For `memory`, `corrections` and
    `with_training_pairs`, see docs/memory.md.
    """
    paths = [Path(with_languages(name, (source_lang, target_lang))) for name in as_list(path)]
    reading = ReadOptions(encoding, max_words)
    spec = find_spec(paths, system, encoding, with_moses=with_moses)
    if is_experiment(paths[0]) and has_column(spec.system):
        cause = f"{spec.system} needs its whole table scored, which the experiment did not do"
        cure = f"`hybrid-mt export --system {spec.system}` does that."
        raise InputError(cause, paths[0], cure=cure)
    if like and not all(map(is_hub_name, paths)):
        raise InputError("--like is for a pretrained model, hf:NAME")
    if columns and not (glossary or memory):
        raise InputError("--columns is for a --glossary or a --memory, and none is given")
    if not with_training_pairs:
        spec = spec.without_training_pairs()

    entries = read_dictionary(dictionary, reading.strict()) if dictionary else {}
    options = SearchOptions(dictionary=entries, **search)
    if spec.is_one_beam:
        spec = replace(spec, beam=_beam_size(spec, beam, nbest, options.sample))
    elif beam is not None or options != SearchOptions():
        option = "beam" if beam is not None else next(iter(search), "dictionary").replace("_", "-")
        raise InputError(f"--{option} is for neural models, not a whole system")
    styles = styles_of(TextPipeline(), read_sentences(like, reading.strict())) if like else None
    loader, terms = ComponentLoader(device, options, styles=styles), None
    if glossary:
        terms = Glossary.read(glossary, loader.pipeline(spec), reading, spec.languages, columns)
    stated = [source_lang, target_lang] if source_lang and target_lang else []
    languages = spec.languages or loader.pipeline(spec).languages or stated
    files = PairFiles.find(as_list(memory), languages) if memory else None
    given = files.read(languages, reading.strict(), columns, exact=True).pairs if files else []
    trained = read_corrections(spec.training_pairs) if spec.training_pairs else ()
    remembered = Memory(
        training=(pair for _, pair in trained),
        given=in_order_of_time(given),
        files=files.paths if files else (),
        corrections=Path(corrections) if corrections else None,
        learned=loader.learned_phrases(spec),
    )
    return Translator(spec, loader, reading, terms, memory=remembered)


def translate(
    model: Paths,
    source: StrPath = "-",
    output: StrPath = "-",
    *,
    system: str | None = None,
    format: str | None = None,
    nbest: int | None = None,
    explain: bool = False,
    alignments: bool = False,
    threads: int | None = None,
    encoding: str = "utf-8",
    max_words: int = 1000,
    **loading: Any,
) -> int:
    """Translate a file with whatever `load` takes, and return the number of lines.

    `loading` holds further keywords of `load`. Of an experiment, the default system is `hybrid`,
    and real Moses decodes if it did so before and can do what is asked.
    """
    paths = list(map(Path, as_list(model)))
    inputs = [source, *map(loading.get, ("glossary", "dictionary", "like", "corrections"))]
    inputs += as_list(loading.get("memory") or ())
    check_outputs([output], [*inputs, *(file for path in paths for file in _files_of(path))])
    is_document = document_format(source, format)
    text = source if is_document else SourceText.open(source, ReadOptions(encoding, max_words))
    if not system and any(map(is_experiment, paths)):
        system = "hybrid"
    needs_builtin = loading.get("glossary") or loading.get("corrections") or explain or alignments
    loading.setdefault("with_moses", not (needs_builtin or is_document))
    translator = load(paths, system, nbest=nbest, encoding=encoding, max_words=max_words, **loading)
    return translator.translate_file(
        text,
        output,
        format=format,
        nbest=nbest,
        explain=explain,
        alignments=alignments,
        threads=threads,
    )


def is_experiment(path: Path) -> bool:
    return (path / manifest.MANIFEST).exists()


def find_spec(
    paths: list[Path], system: str | None, encoding: str, *, with_moses: bool = False
) -> SystemSpec:
    """`encoding` is that of a bare moses.ini and its models. The other systems know theirs."""
    if not paths:
        raise InputError("no model was given")
    path = paths[0]
    if len(paths) > 1 or is_pretrained(path) or (path / model_folder.MANIFEST).exists():
        spec = SystemSpec(system="neural", beams=[paths])
    elif is_experiment(path):
        return FinishedExperiment(path).spec(system, with_moses=with_moses)
    elif (path / export_folder.MANIFEST).exists():
        spec = export_folder.read_export(path)
    elif path.is_dir():
        names = f"{export_folder.MANIFEST}, {manifest.MANIFEST} or {model_folder.MANIFEST}"
        cure = "Give an export, an experiment, a model, hf:FOLDER, or a moses.ini itself."
        raise InputError(f"there is no {names} in this folder", path, cure=cure)
    else:
        encoding = ReadOptions(encoding).output_encoding
        decoder = DecoderSpec(ini=path, is_local=False, encoding=encoding)
        if is_context_ini(ini := decoder.read_ini()):
            cause = "this ini is from --context, so its tables serve only the text that was marked"
            raise InputError(cause, path, cure="Decode that text with Moses or hybrid-decoder.")
        spec = SystemSpec(system="smt", decoder=decoder, pipeline=pipeline_file(ini))
    check_choice("system", system or spec.system, [spec.system])
    return spec


def _beam_size(spec: SystemSpec, beam: int | None, nbest: int | None, sample: bool) -> int:
    """When sampling, that is the number of samples."""
    beam, nbest = spec.beam if beam is None else beam, 1 if nbest is None else nbest
    check_range("beam", beam, 1, MAX_BEAM)
    check_range("nbest", nbest, 1, MAX_BEAM)
    return nbest if sample else max(beam, nbest)


def _files_of(path: Path) -> list[Path]:
    """What no translation may replace, besides the files that the chosen system loads."""
    if is_hub_name(path):
        return find_pretrained(path)[0].files
    stages = visible_files(path / manifest.STAGES) if is_experiment(path) else []
    return [path / manifest.MANIFEST, path / export_folder.MANIFEST, *stages]
