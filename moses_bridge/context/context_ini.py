"""The moses.ini of a system whose tables are made anew for each text.

Such an ini names the marked tables, so a comment on top records each one's original. That lets a
tuned ini serve for the next text, after the marked tables that it names are gone.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from moses_bridge.context.table_index import Reordering
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.formats.ini.ini_features import (
    FALSE,
    NGRAM_MODELS,
    PENALTIES,
    REORDERING,
    Feature,
)
from moses_bridge.formats.ini.ini_paths import (
    copy_beside,
    find_file,
    ini_spelling,
    locate,
    text_table,
)
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.table.reordering_table import reordering_beside
from moses_bridge.formats.table.source_filter import unusual_settings
from moses_bridge.scoring.ini_columns import declare_columns

FORMAT = 1
_NOTE = re.compile(r"# phrase-score --context, format ([0-9]{1,9}): (\S+) is made from (.+?)\r?")


@dataclass(frozen=True)
class ContextIni:
    """`ini` names the original tables. With `has_columns`, it also weighs the context columns."""

    ini: MosesIni
    has_columns: bool
    reorderings: Sequence[Reordering]

    @classmethod
    def of(cls, ini: MosesIni) -> Self:
        """Refuse a system in which anything but the table and its reordering reads source words."""
        if ini.is_old_format:
            cure = "Convert it with Moses's scripts/training/convert-moses-ini-to-v2.perl."
            raise InputError("--context needs an ini with [feature]", ini.path, cure=cure)
        if setting := next(unusual_settings(ini), None):
            raise InputError(f"--context needs plain text as input, but {setting}", ini.path)
        originals = {}
        for line, note in enumerate(map(_NOTE.fullmatch, ini.lines), 1):
            if note and int(note[1]) > FORMAT:
                raise InputError("a later release of phrase-score wrote this", ini.path, line)
            if note:
                originals[note[2]] = note[3], line
        if not originals:
            _refuse_readers_of_source_words(ini)
        for feature in ini.features:
            _check(feature, ini.features)
            if feature.name in originals:
                path, line = originals[feature.name]
                path = path if feature.is_phrase_table else _original(ini, path, line)
                ini = ini.with_feature(feature, {"path": path})
        reorderings = [_reordering(ini, f) for f in ini.features if f.kind == REORDERING]
        return cls(ini, bool(originals), reorderings)

    def marked_reorderings(self, output: StrPath) -> list[Path]:
        """Where the reordering tables go that belong to the marked phrase table `output`."""
        return [reordering_beside(output, n) for n in range(len(self.reorderings))]

    def for_output(
        self, table: StrPath, columns: int, output: StrPath, weights: Sequence[float]
    ) -> MosesIni:
        """The ini that loads `output`, the marked form of `table`, and its reordering tables.

        `weights` are those of the new columns, unless the ini has them from an earlier text.
        """
        ini, [feature] = self.ini, [f for f in self.ini.features if f.is_phrase_table]
        if self.has_columns and feature.count("num-features") != columns + len(weights):
            cause = f"{feature.size} scores are declared, but --context gives {table} "
            raise feature.error(cause + str(columns + len(weights)), "Give the table it was for.")
        sources = [table, *(reordering.path for reordering in self.reorderings)]
        if self.has_columns:
            ini = declare_columns(ini, table, output, columns + len(weights), [])
        else:
            ini = declare_columns(ini, table, output, columns, weights)
        marked = [f for f in ini.features if f.is_phrase_table or f.kind == REORDERING]
        marked.sort(key=lambda feature: not feature.is_phrase_table)
        notes, outputs = [], [output, *self.marked_reorderings(output)]
        for table_feature, source, path in zip(marked, sources, outputs, strict=True):
            ini = ini.with_feature(table_feature, {"path": ini_spelling(path)})
            origin = f"{table_feature.name} is made from {ini_spelling(source)}"
            notes.append(f"# phrase-score --context, format {FORMAT}: {origin}")
        others = tuple(line for line in ini.lines if not _NOTE.fullmatch(line))
        return replace(ini, lines=others).with_lines_after(0, notes)


def is_context_ini(ini: MosesIni) -> bool:
    return any(map(_NOTE.fullmatch, ini.lines))


def _original(ini: MosesIni, path: str, line: int) -> str:
    """The table that a note names, or its copy beside the ini if the system has moved."""
    if file := locate(ini, path) or copy_beside(ini, path):
        return ini_spelling(file)
    raise InputError(f"{path} was not found", ini.path, line, "Correct the path in this comment.")


def _reordering(ini: MosesIni, feature: Feature) -> Reordering:
    find_file(ini, feature.required("path"), feature.line)
    if (path := text_table(ini, feature)) is None:
        cure = "Give an ini that names the text, with no binarised table beside it."
        raise feature.error("--context needs the reordering table as text", cure)
    return Reordering(path, feature.reordering_type)


def _refuse_readers_of_source_words(ini: MosesIni) -> None:
    """Refuse the keys and sections that would find no word of a marked text."""
    cause = "--context renames the source words, which {} needs"
    cure = "Remove that, or use rescore-nbest with this system."
    for feature in ini.features:
        for key in feature.arguments:
            if key.startswith(("sparse-words-source", "sparse-clusters-source")):
                raise feature.error(cause.format(f"the sparse feature {key}="), cure)
    for line, words in ini.settings("monotone-at-punctuation"):
        if words[0].lower() not in FALSE:
            raise InputError(cause.format("[monotone-at-punctuation]"), ini.path, line, cure)


def _check(feature: Feature, features: Sequence[Feature]) -> None:
    if feature.is_phrase_table and sum(other.is_phrase_table for other in features) > 1:
        raise feature.error("--context needs a system with one phrase table")
    if not feature.is_phrase_table and feature.kind not in (*PENALTIES, *NGRAM_MODELS, REORDERING):
        cause = f"--context renames the source words, which {feature.kind} may need"
        raise feature.error(cause, "Use rescore-nbest with this system.")
    for key in ("input-factor", "output-factor"):
        if feature.arguments.get(key, "0") != "0":
            raise feature.error(f"--context needs plain words, not {key}={feature.arguments[key]}")
