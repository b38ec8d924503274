"""Settings and results as JSON, validated against their types when they are read.

The standard library's json does the encoding, because msgspec's refuses the surrogates that stand
for undecoded bytes.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta

from moses_bridge.core.errors import InputError
from moses_bridge.io.writing import write_bytes

Stored = TypeVar("Stored")
Size = Annotated[int, Meta(ge=1)]
Count = Annotated[int, Meta(ge=0)]
Share = Annotated[float, Meta(ge=0, lt=1)]
Positive = Annotated[float, Meta(gt=0, le=1e9)]
NonNegative = Annotated[float, Meta(ge=0, le=1e9)]


class Config(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A group of settings: immutable, and strict about their names and values."""


def paths_in(settings: msgspec.Struct) -> list[Path]:
    """Every path among the fields, however deep."""
    paths: list[Path] = []
    msgspec.to_builtins(settings, enc_hook=paths.append)
    return paths


def write_json(file: Path, value: object) -> None:
    text = json.dumps(msgspec.to_builtins(value), indent=1, allow_nan=False)
    write_bytes(file, text.encode() + b"\n")


def read_json(file: Path, kind: type[Stored]) -> Stored:
    try:
        return msgspec.convert(json.loads(file.read_bytes()), kind)
    except json.JSONDecodeError as error:
        raise InputError(f"damaged JSON ({error.msg})", file, error.lineno) from None
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise InputError(f"missing or damaged ({error})", file) from None


def holds_json(file: Path) -> bool:
    """Whether the file exists and is undamaged. A job writes its own manifest again if not."""
    with suppress(InputError):
        return bool(read_json(file, dict[str, Any]))
    return False


def check_format(file: Path, readable: int) -> None:
    """Refuse a stored manifest whose `format` is not from 1 up to `readable`."""
    if (version := read_json(file, dict[str, Any]).get("format")) not in range(1, readable + 1):
        cause = f"this has format {version}, from a later release; this one reads format {readable}"
        raise InputError(cause, file, cure="Upgrade phrase-scorer.")
