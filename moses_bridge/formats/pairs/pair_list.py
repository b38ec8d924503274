"""Pairs of lines as they were read, with a count of those that were left out."""

import logging
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from moses_bridge.core.errors import InputError, display_name

log = logging.getLogger(__name__)

_BREAK_OR_CONTROL = re.compile(r"[\0-\x1f\x85\u2028\u2029]")


class TextPair(NamedTuple):
    source: str
    target: str
    path: str
    line: int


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

    def add(self, source: str, target: str, path: str, line: int) -> None:
        """Keep two cells, segments or messages, each as one line."""
        pair = TextPair(one_line(source), one_line(target), path, line)
        if pair.source and pair.target:
            self.pairs.append(pair)
        else:
            self.drop("with an empty side", path, line)


def one_line(text: str) -> str:
    return " ".join(filter(None, map(str.strip, _BREAK_OR_CONTROL.split(text))))
