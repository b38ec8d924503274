"""Which text models get an index, and where it lives."""

import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from moses_bridge.core.arguments import check_choice
from moses_bridge.core.errors import StrPath
from moses_bridge.io.fingerprint import short_digest
from moses_bridge.io.index_files import Packed, Packing, open_index, pack_in_memory, write_index
from moses_bridge.io.streams import is_stream

log = logging.getLogger(__name__)

INDEX_MODES = ("auto", "always", "existing", "never")
_SUFFIX = ".decoder-index"
_WORTH_AN_INDEX = 32 << 20  # a smaller file is read in a second or two


@dataclass(frozen=True)
class Indexing:
    """`auto` indexes large models, `always` all of them, and `existing` only uses what is there.

    An index lies beside its model or, if it cannot be written there, in the user's cache folder.
    With `folder`, new ones go there instead. A model without an index is held in memory.
    """

    mode: str = "auto"
    folder: StrPath | None = None

    def __post_init__(self) -> None:
        check_choice("index mode", self.mode, INDEX_MODES)

    def load(self, packing: Packing) -> Packed:
        if self.mode == "never" or is_stream(packing.source):
            return pack_in_memory(packing)
        places = list(self._places(packing))
        for place in dict.fromkeys([*places, _beside(packing)]):
            if packed := open_index(place, packing):
                return packed
        is_outdated = any(map(os.path.exists, places))
        if self.mode == "always" or (
            self.mode == "auto" and (is_outdated or _is_worth_indexing(packing))
        ):
            return self._write(places, packing)
        if is_outdated:
            log.warning(f"{packing.source}: its index is out of date or damaged, and is not used.")
        elif _is_worth_indexing(packing):
            cure = "`hybrid-decoder -f moses.ini < /dev/null` makes one"
            log.info(f"{packing.source} has no index, so it is read whole. {cure}.")
        return pack_in_memory(packing)

    def _write(self, places: list[Path], packing: Packing) -> Packed:
        for place in places:
            try:
                place.parent.mkdir(0o777 if self.folder else 0o700, parents=True, exist_ok=True)
                return _log_and_write(place, packing)
            except OSError as error:
                if self.mode == "always" and place == places[-1]:
                    raise
                log.warning(f"{place} cannot be written: {error.strerror}.")
        return pack_in_memory(packing)

    def _places(self, packing: Packing) -> Iterator[Path]:
        if self.folder is None:
            yield _beside(packing)
        cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
        folder = Path(cache, "phrase-scorer") if self.folder is None else Path(self.folder)
        source = Path(packing.source).resolve()
        yield folder / f"{source.name}.{short_digest(str(source))}{packing.variant}{_SUFFIX}"


IN_MEMORY = Indexing("never")


def is_index(file: Path) -> bool:
    """An index comes and goes with the use of its model, so it is no part of a result."""
    return file.name.endswith(_SUFFIX)


def index_beside(packing: Packing) -> Path:
    """See that a valid index lies beside the source, and return its path."""
    if not open_index(place := _beside(packing), packing):
        _log_and_write(place, packing)
    return place


def _log_and_write(place: Path, packing: Packing) -> Packed:
    log.info(f"Indexing {packing.source} in {place}")
    return write_index(place, packing)


def _beside(packing: Packing) -> Path:
    return Path(f"{os.fspath(packing.source)}{packing.variant}{_SUFFIX}")


def _is_worth_indexing(packing: Packing) -> bool:
    """Moses's filter script leaves `info` beside its tables, which serve only one text."""
    source = Path(packing.source)
    is_filtered = all(source.with_name(name).is_file() for name in ("info", "moses.ini"))
    return source.stat().st_size >= _WORTH_AN_INDEX and not is_filtered
