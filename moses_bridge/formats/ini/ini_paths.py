"""The files that a moses.ini names: finding them, and naming them so that Moses finds them."""

import logging
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.formats.ini.ini_features import KENLM, REORDERING, TEXT_TABLE, Feature
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.writing import check_outputs

log = logging.getLogger(__name__)

# Sections that name files, and the word of each line that does. All but the first are old-format.
_PATH_SECTIONS = {
    "weight-file": 0,
    "ttable-file": 4,
    "lmodel-file": 3,
    "distortion-file": 3,
    "generation-file": 3,
    "global-lexical-file": 1,
}
_MODEL_KEY = re.compile(".*(path|-file)")
_WORD_LIST_KEY = re.compile("sparse-(words-|clusters-|weights).*|.*File|file|.*[-_]vocab(ulary)?")
# What Moses adds to a path when it looks for a compressed or binarised model.
_IMPLIED_SUFFIXES = ("", ".gz", ".minphr", ".minlexr", ".binphr.idx", ".binlexr.idx")
_COMPANIONS = re.compile(r"(\.gz|\.minphr|\.minlexr|\.binphr\..*|\.binlexr\..*)?")
_FOLDERS_UP = 3  # from working/train/model/moses.ini to lm/, in Moses's baseline tutorial
_PIPELINE_COMMENT = "# phrase-scorer text pipeline, format 1: "
_UNWRITABLE = re.compile(r"[ \t\r\n#]")


class NamedFile(NamedTuple):
    """A path in an ini: its line, which word of the line it is, and its `key=` if it has one."""

    line: int
    position: int
    prefix: str
    path: str


def named_files(ini: MosesIni) -> Iterator[NamedFile]:
    """Every file that Moses would load for this ini, and then its text pipeline."""
    for feature in ini.features:
        lines = [feature.line, *ini.overwriting_lines(feature)]
        last = {named.prefix: named for line in lines for named in _keyed_files(ini, line)}
        yield from last.values()
    for line, _ in ini.settings("alternate-weight-setting"):
        yield from _keyed_files(ini, line)
    for section, usual_position in _PATH_SECTIONS.items():
        for line, words in ini.settings(section):
            position = min(usual_position, len(words) - 1)
            yield NamedFile(line, position, "", words[position])
    yield from filter(None, [named_pipeline(ini)])


def named_pipeline(ini: MosesIni) -> NamedFile | None:
    """Moses refuses a section that it does not know, so a comment names the text pipeline."""
    for number, line in enumerate(ini.lines, 1):
        if line.startswith(_PIPELINE_COMMENT):
            path = line.removeprefix(_PIPELINE_COMMENT).strip()
            return NamedFile(number, 0, _PIPELINE_COMMENT, path)
    return None


def with_pipeline(ini: MosesIni, path: str) -> MosesIni:
    named = named_pipeline(ini)
    place = named.line - 1 if named else len(ini.lines)
    others = replace(ini, lines=(*ini.lines[:place], *ini.lines[place + 1 :]))
    return others.with_lines_after(place, [_PIPELINE_COMMENT + path])


def _keyed_files(ini: MosesIni, line: int) -> Iterator[NamedFile]:
    for position, word in enumerate(ini.words(line)):
        key, _, value = word.partition("=")
        if value and (_MODEL_KEY.fullmatch(key) or _WORD_LIST_KEY.fullmatch(key)):
            yield NamedFile(line, position, f"{key}=", value)


def located_files(ini: MosesIni | None) -> list[Path]:
    """The files that the ini names and that exist. Callers keep outputs from replacing them."""
    return [path for file in named_files(ini) if (path := locate(ini, file.path))] if ini else []


def working_folders(ini: MosesIni) -> list[Path]:
    """The folders from which the ini's relative paths may count."""
    return [ini.folder] if ini.folder else [Path.cwd(), Path(ini.path).absolute().parent]


def locate(ini: MosesIni, path: str, first_folder: Path | None = None) -> Path | None:
    """The absolute form of a path in the ini, or None if there is no such model.

    Moses resolves a relative path against its working directory. An ini is often written to be run
    from its own folder, so that is tried next. `first_folder` goes before both.
    """
    for folder in filter(None, (first_folder, *working_folders(ini))):
        file = folder / path
        if _is_model(file):
            return file if Path(path).is_absolute() else _absolute(file)
    return None


def find_file(ini: MosesIni, path: str, line: int) -> Path:
    """Like `locate`, for a file that must exist."""
    if (file := locate(ini, path)) is None:
        raise not_found(ini, path, line)
    return file


def not_found(ini: MosesIni, path: str, line: int) -> InputError:
    cure = "Moses expands neither variables nor ~." if "$" in path or "~" in path else ""
    if copy := copy_beside(ini, path):
        command = f"hybrid-mt relocate {shlex.quote(ini.path)} -o new.ini"
        cure = f"{copy} lies beside the ini: `{command}` writes an ini that points there."
    return InputError(f"{path} was not found", ini.path, line, cure)


def copy_beside(ini: MosesIni, path: str) -> Path | None:
    """Where a model is if it was copied along with the ini, whatever its old folder was.

    The longest end of the path counts that exists in the ini's folder or, if that end includes a
    folder, in one of those above, as when `tuning/moses.ini` was copied with `model/` and `lm/`.
    """
    folder = Path(ini.path).absolute().parent.resolve()
    parts = [part for part in re.split(r"[/\\]", path) if part not in ("", ".", "..")]
    for length in range(len(parts), 0, -1):
        for root in (folder, *folder.parents[:_FOLDERS_UP]) if length > 1 else (folder,):
            if _is_model(file := root.joinpath(*parts[-length:])) and file != Path(path):
                return file
    return None


def system_files(ini: MosesIni) -> Iterator[Path]:
    """The models that a decoder may load for this ini, with all parts of binarised ones."""
    for named in named_files(ini):
        if _WORD_LIST_KEY.fullmatch(named.prefix.removesuffix("=")):
            continue  # experiments store a digest of these files, which does not cover word lists
        path = find_file(ini, named.path, named.line)
        for file in sorted(path.parent.iterdir()):
            if file.name.startswith(path.name) and _COMPANIONS.fullmatch(file.name, len(path.name)):
                yield from filter(Path.is_file, [file, *sorted(file.rglob("*"))])


def first_language_model(ini: MosesIni) -> Path | None:
    paths = (f.arguments.get("path") for f in ini.features if f.kind == KENLM)
    file = next((locate(ini, path) for path in paths if path), None)
    return file and with_implied_gz(file)


def with_implied_gz(file: Path) -> Path:
    """Moses adds `.gz` to the name of a model that is not there."""
    zipped = Path(f"{file}.gz")
    return zipped if zipped.exists() and not file.exists() else file


def named_table(ini: MosesIni, feature: Feature) -> Path | None:
    """Where `path=` points, if the feature is a kind of table that can be text."""
    path = feature.arguments.get("path")
    return locate(ini, path) if path and feature.kind in (TEXT_TABLE, REORDERING) else None


def text_table(ini: MosesIni, feature: Feature) -> Path | None:
    """The feature's text table, unless Moses would prefer a binarised one that lies beside it."""
    path = named_table(ini, feature)
    is_binarised = any(Path(f"{path}{suffix}").exists() for suffix in (".minlexr", ".binlexr.idx"))
    if path is None or (is_binarised and feature.kind == REORDERING):
        return None
    return next(filter(Path.is_file, (path, Path(f"{path}.gz"))), None)


def can_be_in_ini(text: StrPath) -> bool:
    return not _UNWRITABLE.search(str(text))


def spelling_from(folder: Path, path: Path) -> str | None:
    """The absolute `path` or, if only that avoids spaces and `#`, the way to it from `folder`."""
    if can_be_in_ini(path):
        return str(path)
    with suppress(ValueError):  # they are on different drives
        if can_be_in_ini(relative := os.path.relpath(_absolute(path), folder.resolve())):
            return relative
    return None


def ini_spelling(path: StrPath) -> str:
    """Spell a path for an ini that is used from the working directory."""
    absolute = Path(path) if Path(path).is_absolute() else _absolute(Path(path))
    if (spelling := spelling_from(Path.cwd(), absolute)) is None:
        raise _unnameable(absolute)
    if spelling != str(absolute):
        log.warning(
            "moses.ini cannot hold the working directory's name, so its paths are relative: "
            "run Moses from here."
        )
    return spelling


def _unnameable(path: Path) -> InputError:
    cause = "moses.ini cannot name a path that holds a space or '#'"
    return InputError(cause, path, cure="Use names without them, or work from inside that folder.")


def with_absolute_paths(
    ini: MosesIni, first_folder: Path | None = None, keep: str | None = None
) -> MosesIni:
    """A copy that Moses can run from any folder.

    A path that is not found is left alone, with a warning. `keep`, a future output, is skipped.
    """
    for named in [named for named in named_files(ini) if named.path != keep]:
        if file := locate(ini, named.path, first_folder):
            ini = with_path(ini, named, ini_spelling(file))
        else:
            cure = not_found(ini, named.path, named.line).cure
            message = f"{ini.path}: {named.path} was not found, and Moses will need it. {cure}"
            log.warning(message.rstrip())
    return ini


def with_working_folder(ini: MosesIni) -> MosesIni:
    """A copy that can lie anywhere, with the `folder` from which Moses finds all of its files."""
    files = {named: find_file(ini, named.path, named.line) for named in named_files(ini)}
    for folder in (Path.cwd(), *working_folders(ini)):
        paths = {named: path for named in files if (path := spelling_from(folder, files[named]))}
        if len(paths) == len(files):
            for named, path in paths.items():
                ini = with_path(ini, named, path)
            return replace(ini, folder=folder)
    raise _unnameable(next(file for named, file in files.items() if named not in paths))


def with_path(ini: MosesIni, named: NamedFile, path: str) -> MosesIni:
    if named.prefix == _PIPELINE_COMMENT:
        return with_pipeline(ini, path)
    words = list(ini.words(named.line))
    words[named.position] = named.prefix + path
    return ini.with_words(named.line, words)


def _is_model(file: Path) -> bool:
    # Unlike Path.exists, this raises nothing for an overlong name or a folder that is closed to us.
    return any(os.path.exists(f"{file}{suffix}") for suffix in _IMPLIED_SUFFIXES)  # noqa: PTH110


def _absolute(path: Path) -> Path:
    """Resolve the folders but keep the file's own name, whose suffix tells Moses how to read it."""
    return path.parent.resolve() / path.name


def relocate_ini(
    ini: StrPath, output: StrPath, *, encoding: str = "utf-8", max_words: int = 1000
) -> None:
    """Write a copy of `ini` with absolute paths to the models that lie beside it.

    A model that does not lie there stays where the ini says, and must exist.
    """
    system = MosesIni.read(ini, ReadOptions(encoding, max_words))
    old_paths: dict[Path, str] = {}
    for named in list(named_files(system)):
        file = _new_place(system, named.path) or find_file(system, named.path, named.line)
        if Path(other := old_paths.setdefault(file, named.path)) != Path(named.path):
            cause = f"{file} could be the copy of either {other} or {named.path}"
            raise InputError(cause, ini, named.line, "Give each its old folder's name as a folder.")
        system = with_path(system, named, ini_spelling(file))
    check_outputs([output], [ini, *old_paths])
    system.write(output)
    for file, path in old_paths.items():
        log.info(f"{path} -> {file}")


def _new_place(ini: MosesIni, path: str) -> Path | None:
    if not Path(path).is_absolute() and (file := locate(ini, path, Path(ini.path).parent)):
        return file
    copy = copy_beside(ini, path)
    is_another_model = copy in located_files(ini) and locate(ini, path)
    return None if is_another_model else copy
