"""A unit of work that is redone only when something it reads has changed."""

import json
import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import msgspec

from moses_bridge.io.writing import write_lines


@dataclass(frozen=True)
class Output:
    """A file that a stage writes, or without `file` its whole folder."""

    stage: str
    file: str = ""


@dataclass(frozen=True)
class Stage:
    """`function(folder, **arguments, **runtime)`.

    Among the arguments, at any depth, an `Output` arrives as a path. It and any `Path` count
    towards the fingerprint by content, and all else by value; `runtime` does not count. Of the
    stages that are ready, the one with the highest `priority` starts first.
    """

    name: str
    function: Callable[..., None]
    arguments: Mapping[str, object]
    runtime: Mapping[str, object] = field(default_factory=dict)
    priority: float = 0.0

    def __truediv__(self, file: str) -> Output:
        return Output(self.name, file)

    @property
    def folder(self) -> Output:
        return Output(self.name)

    @property
    def inputs(self) -> list[Path]:
        """The user's own files."""
        return [leaf for leaf in _leaves(self.arguments) if isinstance(leaf, Path)]

    @property
    def needs(self) -> set[str]:
        return {leaf.stage for leaf in _leaves(self.arguments) if isinstance(leaf, Output)}


def _leaves(value: object) -> Iterator[object]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(item)
    else:
        yield value


def map_files(value: object, convert: Callable[[Output | Path], object]) -> Any:
    """A copy of nested arguments with each file converted."""
    if isinstance(value, Mapping):
        return {key: map_files(item, convert) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_files(item, convert) for item in value]
    return convert(value) if isinstance(value, Output | Path) else value


def visible_files(path: Path) -> list[Path]:
    """The file, or those below the folder, without locks and unfinished work."""
    if not path.is_dir():
        return [path]
    files = (file for file in path.rglob("*") if file.is_file())
    return sorted(f for f in files if not any(p[0] == "." for p in f.relative_to(path).parts))


class Record(msgspec.Struct):
    """What a stage's folder holds, kept beside it. `files` is None until the stage has ended."""

    fingerprint: str
    files: list[str] | None = None
    seconds: float = 0.0

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        try:
            return msgspec.json.decode(beside(folder, "json").read_bytes(), type=cls)
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    def write(self, folder: Path) -> None:
        write_lines(beside(folder, "json"), [json.dumps(msgspec.to_builtins(self))])


def beside(folder: Path, suffix: str) -> Path:
    return folder.with_name(f"{folder.name}.{suffix}")


def is_done(folder: Path, fingerprint: str) -> bool:
    record = Record.read(folder)
    if record is None or record.fingerprint != fingerprint or record.files is None:
        return False
    return all((folder / name).exists() for name in record.files)


def prepare(folder: Path, fingerprint: str) -> None:
    """Make the folder ready for a run. Only an interrupted run of the same work keeps its files."""
    if Record.read(folder) == Record(fingerprint) and folder.exists():
        return
    beside(folder, "json").unlink(missing_ok=True)
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    Record(fingerprint).write(folder)
