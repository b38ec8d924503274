"""Pairs of lines as they were read, with a count of those that were left out."""

import logging
import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from moses_bridge.core.errors import InputError, display_name

log = logging.getLogger(__name__)

_BREAK_OR_CONTROL = re.compile(r"[\0-\x1f\x85\u2028\u2029]")


class TextPair(NamedTuple):
    source: str
    target: str
    path: str
    line: int
    context: str = ""
    """What tells equal sources apart: a `msgctxt`, a plural form, the name of an XLIFF unit."""
    date: str = ""
    """When it was last changed, as in `20240131T093000Z`, if the file says."""


@dataclass
class DroppedPairs:
    name: str
    """The file, or the first of several, for messages."""
    dropped: Counter[str] = field(default_factory=Counter)
    """Each reason completes "3 pairs ..."."""
    _first_dropped: dict[str, str] = field(default_factory=dict)

    def drop(self, reason: str, path: str, line: int) -> None:
        self.dropped[reason] += 1
        place = f"on line {line}" if path == self.name else f"at {path}:{line}"
        self._first_dropped.setdefault(reason, place)

    @property
    def reasons(self) -> str:
        counts = self.dropped.items()
        return ", ".join(f"{n:,} {why} (first {self._first_dropped[why]})" for why, n in counts)

    def report(self, remaining: int) -> None:
        """Warn of the dropped pairs. Refuse the text if none remains."""
        if not remaining:
            raise InputError(f"no pair is left to train on: {self.reasons}", self.name)
        if count := self.dropped.total():
            name, total = display_name(self.name), count + remaining
            log.warning(f"{name}: dropped {count:,} of {total:,} pairs: {self.reasons}.")


@dataclass
class PairList(DroppedPairs):
    pairs: list[TextPair] = field(default_factory=list)
    is_exact: bool = False
    """For a memory: texts stay as they are. For training, each becomes one line."""

    def add(
        self, source: str, target: str, path: str, line: int, context: str = "", date: str = ""
    ) -> None:
        """Keep two cells, segments or messages."""
        if not self.is_exact:
            source, target = one_line(source), one_line(target)
        if source and target:
            self.pairs.append(TextPair(source, target, path, line, context, date))
        else:
            self.drop("with an empty side", path, line)


def sortable_date(text: str) -> str:
    """A date as PO, TMX or XLIFF write it, in TMX's way. Empty if it is none."""
    try:
        date = datetime.fromisoformat(text.strip())
        return f"{date.astimezone(UTC) if date.tzinfo else date:%Y%m%dT%H%M%SZ}"
    except (ValueError, OverflowError):
        return ""


def one_line(text: str) -> str:
    return " ".join(filter(None, map(str.strip, _BREAK_OR_CONTROL.split(text))))
