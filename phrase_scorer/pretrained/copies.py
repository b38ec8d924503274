"""The copy of a pretrained model, as it came or adapted, with its system's style."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from moses_bridge.core.errors import StrPath
from moses_bridge.core.words import Words
from moses_bridge.io.json_files import Config, check_format, read_json, write_json
from moses_bridge.io.writing import naming_failures
from moses_bridge.text.text_pipeline import TextPipeline
from moses_bridge.text.tokeniser import Characters, Prose
from phrase_scorer.models.model_folder import WEIGHTS, check_trained
from phrase_scorer.models.recipes import TrainingConfig
from phrase_scorer.pretrained.fetching import CONFIG, Fetched, check_files, fetch, require_extra
from phrase_scorer.pretrained.naming import MANIFEST, PREFIX, PretrainedName, is_hub_name
from phrase_scorer.pretrained.natural_text import Style, TokenStyle

FORMAT = 4
"""Version 2 normalises punctuation and tells a language's varieties apart. 3 may be adapted.
The styles of 4 may hold those of a text pipeline of format 2."""
_UNCHANGED_FILES = (
    *("merges.txt", "vocab.txt"),
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("vocab.json", "target_vocab.json", "source.spm", "target.spm"),
    *("spiece.model", "sentencepiece.bpe.model", "tokenizer.model", "generation_config.json"),
)
ADAPTED_FILES = (MANIFEST, WEIGHTS, CONFIG, *_UNCHANGED_FILES)


class PretrainedManifest(Config, frozen=True, kw_only=True):
    format: int = FORMAT
    name: str
    revision: str
    languages: tuple[str, ...]
    styles: tuple[Style, Style] = (None, None)  # of the source and the target
    takes_tokens: bool = True
    """Whether its user gives it tokens in these styles, or the text that they are made from."""
    # How it was adapted, as in the manifest of one of our own models:
    training: TrainingConfig | None = None
    fingerprint: str = ""
    max_minutes: float | None = None

    @property
    def origin(self) -> str:
        revision = f" at revision {self.revision}" if self.revision else ""
        return PREFIX + self.name + revision + (", adapted" if self.training else "")


def styles_of(pipeline: TextPipeline, targets: Iterable[Words]) -> tuple[Style, Style]:
    """A system's styles: those of its pipeline, or else what its target text shows."""
    source, target = pipeline.schemes
    if isinstance(source, Prose | Characters) and isinstance(target, Prose | Characters):
        return source, target
    return None, TokenStyle.learn(targets)


def find_pretrained(path: StrPath) -> tuple[Fetched, PretrainedManifest]:
    """The files of an `hf:` name or of a copy."""
    if is_hub_name(path):
        fetched = fetch(name := PretrainedName.parse(path))
        label = name.folder.name if name.folder else name.name
        return fetched, PretrainedManifest(
            name=label, revision=fetched.revision, languages=name.languages
        )
    require_extra()
    manifest = read_pretrained_manifest(Path(path))
    if manifest.training:
        check_trained(Path(path))
    check_files(Path(path), str(path))
    return Fetched(Path(path), manifest.revision), manifest


def read_pretrained_manifest(folder: Path) -> PretrainedManifest:
    check_format(folder / MANIFEST, FORMAT)
    return read_json(folder / MANIFEST, PretrainedManifest)


def files_to_copy(fetched: Fetched) -> list[Path]:
    """What a copy needs. A user's folder may hold other files, which must not travel with it."""
    weights = ".safetensors", ".safetensors.index.json"
    return [f for f in fetched.files if f.name in ADAPTED_FILES or f.name.endswith(weights)]


def write_copy(path: StrPath, folder: Path, styles: tuple[Style, Style] | None = None) -> Path:
    fetched, manifest = find_pretrained(path)
    folder.mkdir(parents=True, exist_ok=True)
    _copy_files(files_to_copy(fetched), folder)
    if styles:
        manifest = replace(manifest, styles=styles, takes_tokens=True)
    write_json(folder / MANIFEST, manifest)
    return folder


def describe_adapted(original: Fetched, manifest: PretrainedManifest, folder: Path) -> None:
    """Write all but the weights, beginning with the manifest, which marks a model's folder."""
    write_json(folder / MANIFEST, manifest)
    _copy_files([file for file in original.files if file.name in _UNCHANGED_FILES], folder)
    config = read_json(original.folder / CONFIG, dict[str, Any])
    write_json(folder / CONFIG, config | {"transformers_weights": WEIGHTS})


def _copy_files(files: Iterable[Path], folder: Path) -> None:
    for file in files:
        with naming_failures(folder / file.name):
            shutil.copyfile(file, folder / file.name)
