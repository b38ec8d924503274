"""Copying what a blueprint names into one folder, with a moses.ini of relative paths."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import msgspec

from moses_bridge.decoding.flags import with_flags
from moses_bridge.formats.ini.ini_paths import (
    find_file,
    named_files,
    with_implied_gz,
    with_path,
    with_pipeline,
)
from moses_bridge.formats.ini.ini_weights import with_list_weights
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.weights_file import read_weights
from moses_bridge.io.work_folder import visible_files
from moses_bridge.io.writing import naming_failures
from phrase_scorer.models import model_folder
from phrase_scorer.pretrained.copies import files_to_copy, find_pretrained
from phrase_scorer.pretrained.naming import is_pretrained
from phrase_scorer.shipping.export_folder import CARD, MANIFEST
from phrase_scorer.translators.system_spec import (
    DecoderSpec,
    SystemSpec,
    stage_name,
)

_INI, _SPARSE = "moses.ini", "sparse.weights"
_OUR_COMMENT = "# phrase-scorer "  # begins a record of what the ini's files belong to
_PRIVATE_SECTIONS = ("alignment-output-file", "config", "description", "input-file", "n-best-list")


def _without_private_lines(ini: MosesIni) -> MosesIni:
    """Empty the user's comments, and the sections that name the files of one run or describe it."""
    private = {line for name in _PRIVATE_SECTIONS for line, _ in ini.settings(name)}
    lines = []
    for number, line in enumerate(ini.lines, 1):
        content = line if line.startswith(_OUR_COMMENT) else line.partition("#")[0].rstrip(" \t\r")
        is_private = number in private or content.strip(" \t[]") in _PRIVATE_SECTIONS
        lines.append("" if is_private else content)
    return replace(ini, lines=tuple(lines))


def _files_to_ship(path: Path) -> list[Path]:
    """A model's folder may also hold its user's files, which stay behind."""
    if (path / model_folder.MANIFEST).exists():
        model_folder.check_trained(path)
        return model_folder.model_files(path)
    return files_to_copy(find_pretrained(path)[0]) if is_pretrained(path) else visible_files(path)


class Packer:
    """Gives each file one copy in `folder`, under a name that an ini can hold."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._names: dict[Path, str] = {folder / name: name for name in (_INI, MANIFEST, CARD)}

    def pack(self, spec: SystemSpec) -> SystemSpec:
        """The same system, made of the copies."""
        if spec.decoder:
            spec = msgspec.structs.replace(
                spec, decoder=self._pack_decoder(spec.decoder, spec.pipeline)
            )
        return SystemSpec.from_json(spec.to_json(self._copy), self._folder.joinpath)

    def _pack_decoder(self, part: DecoderSpec, pipeline: Path | None) -> DecoderSpec:
        """Write the weights and the flags into the ini, so that Moses alone translates alike."""
        ini = with_flags(_without_private_lines(part.read_ini()), part.flags)
        if part.weights:
            weights = read_weights(part.weights)
            ini = with_list_weights(ini, weights, self._folder.with_name(_SPARSE))
        for named in list(named_files(ini)):
            file = find_file(ini, named.path, named.line)
            ini = with_path(ini, named, self._copy(with_implied_gz(file)))
        if pipeline:
            ini = with_pipeline(ini, self._copy(pipeline))
        replace(ini, folder=None).write(self._folder / _INI)
        return DecoderSpec(ini=self._folder / _INI, depth=part.depth, encoding=part.encoding)

    def _copy(self, path: Path) -> str:
        if path not in self._names:
            self._names[path] = name = self._free_name(path)
            for file in _files_to_ship(path):
                copy = self._folder / name / file.relative_to(path)
                copy.parent.mkdir(parents=True, exist_ok=True)
                with naming_failures(copy):
                    shutil.copyfile(file, copy)
        return self._names[path]

    def _free_name(self, path: Path) -> str:
        plain = re.sub(r"[^A-Za-z0-9.+-]", "_", stage_name(path)).lstrip(".") or "model"
        taken, free, number = set(map(str.lower, self._names.values())), plain, 1
        while free.lower() in taken:
            free = f"{(number := number + 1)}-{plain}"
        return free
