"""Reading training text, and noticing files that are not what training expects."""

import hashlib
import logging
from collections.abc import Iterator, Sequence

from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.core.words import SEPARATOR, UNTOKENISED, Words, looks_raw
from moses_bridge.io.reading import ReadOptions, read_lines

log = logging.getLogger(__name__)

_SAMPLE_LINES = 10_000


class TrainingFile:
    """The sentences of a file, to be read once. It keeps what `check_sides` needs to know."""

    def __init__(self, path: StrPath, options: ReadOptions) -> None:
        self.path = path
        self.sample: list[str] = []
        self.digest = hashlib.sha256()
        self._options = options

    def __iter__(self) -> Iterator[Words]:
        return (words for _, words in self.lines())

    def lines(self) -> Iterator[tuple[str, Words]]:
        for number, line in read_lines(self.path, self._options):
            words = self._options.words(line, self.path, number)
            self.digest.update(f"{' '.join(words)}\n".encode("utf-8", "surrogatepass"))
            if words and len(self.sample) < _SAMPLE_LINES:
                self.sample.append(line.strip(" \t"))
            yield line, words

    def mostly_holds(self, text: str) -> bool:
        return 2 * sum(text in line for line in self.sample) > len(self.sample)


def check_sides(sides: Sequence[TrainingFile], raw_cure: str | None) -> None:
    """Check a source and a target file, or one file alone, after they have been read.

    `raw_cure` ends the warning about untokenised text. It is None if such text is welcome.
    """
    if len(sides) == 2 and sides[0].sample and sides[0].digest.digest() == sides[1].digest.digest():
        _report_same_text(*sides)
    for side in sides:
        name = display_name(side.path)
        if side.mostly_holds("\t") and side.mostly_holds(" "):
            log.warning(
                f"{name}: most lines hold a tab, which is read as a space. If this is a TSV file, "
                "give only one of its columns."
            )
        if raw_cure and looks_raw(side.sample):
            log.warning(f"{name}: {UNTOKENISED} {raw_cure}")


def _report_same_text(source: TrainingFile, target: TrainingFile) -> None:
    """Refuse a file that holds both languages. Other equal texts may be meant as a copying task."""
    cause = f"the target is the same text as the source, {display_name(source.path)}"
    for separator, name in (("\t", "a tab, as in a TSV file"), (f" {SEPARATOR} ", SEPARATOR)):
        if source.mostly_holds(separator):
            cure = "Put each language's column in a file of its own."
            raise InputError(f"{cause}, and most lines hold {name}", target.path, cure=cure)
    log.warning(f"{display_name(target.path)}: {cause}, so the system will only copy its input.")
