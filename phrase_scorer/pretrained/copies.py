"""The copy of a pretrained model that an experiment or an export holds, with its system's style."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from moses_bridge.core.errors import StrPath
from moses_bridge.core.words import Words
from moses_bridge.io.json_files import Config, check_format, read_json, write_json
from moses_bridge.io.writing import naming_failures
from moses_bridge.text.text_pipeline import TextPipeline
from moses_bridge.text.tokeniser import Characters, Prose
from phrase_scorer.pretrained.fetching import Fetched, check_files, fetch, require_extra
from phrase_scorer.pretrained.naming import MANIFEST, PREFIX, PretrainedName, is_hub_name
from phrase_scorer.pretrained.natural_text import Style, TokenStyle

FORMAT = 2
"""Version 2 normalises punctuation and tells a language's varieties apart."""


class PretrainedManifest(Config, frozen=True, kw_only=True):
    format: int = FORMAT
    name: str
    revision: str
    languages: tuple[str, ...]
    styles: tuple[Style, Style] = (None, None)  # of the source and the target

    @property
    def origin(self) -> str:
        return PREFIX + self.name + (f" at revision {self.revision}" if self.revision else "")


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
    check_files(Path(path), str(path))
    return Fetched(Path(path), manifest.revision), manifest


def read_pretrained_manifest(folder: Path) -> PretrainedManifest:
    check_format(folder / MANIFEST, FORMAT)
    return read_json(folder / MANIFEST, PretrainedManifest)


def write_copy(path: StrPath, folder: Path, styles: tuple[Style, Style] | None = None) -> Path:
    fetched, manifest = find_pretrained(path)
    folder.mkdir(parents=True, exist_ok=True)
    for file in fetched.files:
        with naming_failures(folder / file.name):
            shutil.copyfile(file, folder / file.name)
    write_json(folder / MANIFEST, replace(manifest, styles=styles or manifest.styles))
    return folder
