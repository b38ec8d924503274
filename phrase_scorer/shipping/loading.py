"""`load`, and the job behind `hybrid-mt translate` for anything but bare models."""

from pathlib import Path

from msgspec import UNSET

from moses_bridge.context.context_ini import is_context_ini
from moses_bridge.core.arguments import check_choice, option_names
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.formats.corpus import SourceText
from moses_bridge.formats.sheet_columns import Columns
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.work_folder import visible_files
from moses_bridge.io.writing import check_outputs
from moses_bridge.text.text_pipeline import pipeline_file
from phrase_scorer.experiment import manifest
from phrase_scorer.experiment.system_specs import has_column
from phrase_scorer.models import storage
from phrase_scorer.pretrained.naming import is_pretrained, with_languages
from phrase_scorer.shipping import export_folder
from phrase_scorer.shipping.finished_experiment import FinishedExperiment
from phrase_scorer.translators.components import ComponentLoader
from phrase_scorer.translators.system_spec import DecoderSpec, SystemSpec, files_of
from phrase_scorer.translators.translator import Translator


def load(
    path: StrPath,
    system: str | None = None,
    *,
    glossary: StrPath | None = None,
    columns: Columns = None,
    device: str = "cpu",
    encoding: str = "utf-8",
    max_words: int = 1000,
    source_lang: str | None = None,
    target_lang: str | None = None,
) -> Translator:
    """Load an exported folder, an experiment, a model or a moses.ini; see docs/shipping.md.

    `system` chooses among an experiment's systems. By default, that is the best on its dev set.
    """
    path = with_languages(path, (source_lang, target_lang))
    spec = _loadable(Path(path), system, encoding, with_moses=False)
    return Translator(
        spec, ComponentLoader(device), ReadOptions(encoding, max_words), glossary, columns
    )


@option_names(model="experiment")
def translate_hybrid(
    experiment: StrPath,
    source: StrPath = "-",
    output: StrPath = "-",
    *,
    system: str | None = None,
    nbest: int | None = None,
    glossary: StrPath | None = None,
    columns: Columns = None,
    explain: bool = False,
    threads: int | None = None,
    device: str = "cpu",
    encoding: str = "utf-8",
    max_words: int = 1000,
) -> int:
    """Translate a file with whatever `load` takes, and return the number of lines.

    Of an experiment, the default system is `hybrid`, and it decodes with Moses if it did so before.
    """
    path, reading = Path(experiment), ReadOptions(encoding, max_words)
    system = system or ("hybrid" if is_experiment(path) else None)
    spec = _loadable(path, system, encoding, with_moses=not (glossary or explain))
    own = [path / manifest.MANIFEST, path / export_folder.MANIFEST, *files_of(spec)]
    own += visible_files(path / manifest.STAGES) if is_experiment(path) else ()
    check_outputs([output], [source, glossary, *own])
    text = SourceText.open(source, reading)
    translator = Translator(spec, ComponentLoader(device), reading, glossary, columns)
    return translator.translate_file(text, output, nbest=nbest, explain=explain, threads=threads)


def is_experiment(path: Path) -> bool:
    return (path / manifest.MANIFEST).exists()


def find_spec(
    path: Path, system: str | None, encoding: str, *, with_moses: bool = False
) -> SystemSpec:
    """`encoding` is that of a bare moses.ini and its models. The other systems know theirs."""
    if is_experiment(path):
        return FinishedExperiment(path).spec(system, with_moses=with_moses)
    if (path / export_folder.MANIFEST).exists():
        spec = export_folder.read_export(path)
    elif is_pretrained(path) or (path / storage.MANIFEST).exists():
        spec = SystemSpec(system="neural", beams=[[path]])
    elif path.is_dir():
        names = f"{export_folder.MANIFEST}, {manifest.MANIFEST} or {storage.MANIFEST}"
        cure = "Give an export, an experiment, a model, hf:FOLDER, or a moses.ini itself."
        raise InputError(f"there is no {names} in this folder", path, cure=cure)
    else:
        encoding = ReadOptions(encoding).output_encoding
        decoder = DecoderSpec(ini=path, is_local=False, encoding=encoding)
        if is_context_ini(decoder.read_ini()):
            cause = "this ini is from --context, so its tables serve only the text that was marked"
            raise InputError(cause, path, cure="Decode that text with Moses or hybrid-decoder.")
        pipeline = pipeline_file(decoder.read_ini()) or UNSET
        spec = SystemSpec(system="smt", decoder=decoder, pipeline=pipeline)
    check_choice("system", system or spec.system, [spec.system])
    return spec


def _loadable(path: Path, system: str | None, encoding: str, *, with_moses: bool) -> SystemSpec:
    spec = find_spec(path, system, encoding, with_moses=with_moses)
    if is_experiment(path) and has_column(spec.system):
        cause = f"{spec.system} needs its whole table scored, which the experiment did not do"
        cure = f"`hybrid-mt export --system {spec.system}` does that."
        raise InputError(cause, path, cure=cure)
    return spec
