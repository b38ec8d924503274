"""How a pretrained model is named: `hf:NAME[@REVISION][,SOURCE,TARGET]`, or a stored copy."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

from moses_bridge.core.errors import InputError, StrPath

PREFIX = "hf:"
MANIFEST = "pretrained.json"
"""Marks the copy of a pretrained model in an experiment or an export."""


class PretrainedName(NamedTuple):
    name: str  # on the hub, or a folder's absolute path
    revision: str = ""
    languages: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: StrPath, base: Path = Path()) -> Self:
        """A relative folder counts from `base`."""
        if not is_hub_name(text):
            raise InputError(f"a pretrained model's name begins with {PREFIX}", text)
        name, languages = str(text).removeprefix(PREFIX), []
        if name.count(",") >= 2 and not _folder(name, base):
            name, *languages = name.rsplit(",", 2)
        if folder := _folder(name, base):
            return cls(str(folder), "", tuple(languages))
        name, _, revision = name.partition("@")
        if not name or name.startswith(("/", ".", "~")):
            raise InputError("there is no such folder", text)
        if "," in name or not all(languages):
            raise InputError(f"give both languages, as in {PREFIX}NAME,en,fr", text)
        return cls(name, revision, tuple(languages))

    def __str__(self) -> str:
        return ",".join([PREFIX + "@".join(filter(None, self[:2])), *self.languages])

    @property
    def folder(self) -> Path | None:
        return Path(self.name) if Path(self.name).is_absolute() else None


def is_hub_name(path: StrPath) -> bool:
    return str(path).startswith(PREFIX)


def is_pretrained(path: StrPath) -> bool:
    return is_hub_name(path) or Path(path, MANIFEST).is_file()


def with_languages(path: StrPath, languages: Sequence[str | None]) -> StrPath:
    """Add `--source-lang` and `--target-lang` to an `hf:` name that states no languages."""
    if not is_hub_name(path):
        return path
    name, codes = PretrainedName.parse(path), tuple(filter(None, languages))
    if len(codes) == 1:
        raise InputError("give both --source-lang and --target-lang")
    return str(name._replace(languages=name.languages or codes))


def _folder(name: str, base: Path) -> Path | None:
    path = base / os.path.expanduser(name)  # noqa: PTH111 (never raises)
    return path.resolve() if name and path.is_dir() else None
