"""What an ini records of a table that `phrase-score` wrote: its models, and the text it serves.

A table cannot hold comments, so the record is a comment of the ini, which tuning keeps. It knows
its table by the first lines, and so holds however that is renamed or compressed.
"""

import base64
import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import msgspec

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.words import Words, canonical_words
from moses_bridge.formats.ini.ini_features import Feature
from moses_bridge.formats.ini.ini_paths import text_table
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.table.factors import first_factors
from moses_bridge.io.fingerprint import short_digest
from moses_bridge.io.json_files import Config
from moses_bridge.io.reading import ReadOptions, read_lines
from moses_bridge.io.streams import is_stream

_COMMENT = "# phrase-scorer table, format "
_FORMAT = 1
_FIRST_LINES = 20_000


class TableRecord(Config, frozen=True, kw_only=True, omit_defaults=True):
    file: str  # the table's name, without its folder
    scores: int
    digest: str
    original: str  # the digest of the table that was scored
    models: str  # a digest of the models and options behind the added columns
    sentences: frozenset[str] | None = None  # the only ones that it serves, as `sentence_key`s

    def describes(self, feature: Feature) -> bool:
        """Whether the feature names the file in which this table was written."""
        name = Path(feature.arguments.get("path", "")).name
        return feature.is_phrase_table and (name, feature.size) == (self.file, self.scores)


def table_digest(table: StrPath, encoding: str) -> str:
    """Empty for a stream, which cannot be read twice."""
    if is_stream(table):
        return ""
    lines = read_lines(table, ReadOptions(encoding, warn=False))
    return short_digest([line for _, line in islice(lines, _FIRST_LINES)])


def sentence_key(words: Words) -> str:
    text = ascii(canonical_words(first_factors(words)))
    return base64.b64encode(hashlib.sha256(text.encode()).digest()[:6]).decode()


def _read_records(ini: MosesIni) -> dict[int, TableRecord]:
    """The records by their line."""
    records = {}
    for number, line in enumerate(ini.lines, 1):
        if line.startswith(_COMMENT):
            version, _, text = line.removeprefix(_COMMENT).partition(": ")
            try:
                record = msgspec.json.decode(text.encode(errors="replace"), type=TableRecord)
            except msgspec.DecodeError:
                record = None
            if record is None or version != str(_FORMAT):
                cause = "this comment is damaged, or from a later release"
                raise InputError(cause, ini.path, number, "Upgrade phrase-scorer, or delete it.")
            records[number] = record
    return records


def _digests(ini: MosesIni) -> set[str]:
    tables = (text_table(ini, feature) for feature in ini.features if feature.is_phrase_table)
    return {table_digest(table, ini.encoding) for table in tables if table}


class ServedText:
    """The sentences that an ini's tables can translate. Refuses a table that has been replaced."""

    def __init__(self, ini: MosesIni) -> None:
        records = _read_records(ini)
        digests = _digests(ini) if records else set()
        self.limits: list[TableRecord] = []
        for line, record in records.items():
            if record.digest in digests:
                if record.sentences is not None:
                    self.limits.append(record)
            elif any(record.describes(f) and text_table(ini, f) for f in ini.features):
                cause = f"{record.file} has changed since this ini's weights were set for it"
                cure = "Use the ini that was written with it. If you edited it, delete this line."
                raise InputError(cause, ini.path, line, cure)

    def check(self, words: Words, path: StrPath | None = None, line: int | None = None) -> None:
        for record in self.limits:
            if words and sentence_key(words) not in (record.sentences or ()):
                cause = f"{record.file} was made for another text, not for {' '.join(words)[:40]!r}"
                cure = (
                    "Give phrase-score this text as --filter or --context. "
                    "After --context, decode the marked text."
                )
                raise InputError(cause, path, line, cure)

    def check_all(self, sentences: Sequence[Words], path: StrPath) -> None:
        for line, words in enumerate(sentences, 1):
            self.check(words, path, line)


def earlier_scoring(ini: MosesIni, table: StrPath) -> tuple[Feature, TableRecord] | None:
    """The ini's feature that holds weights for columns which were added to `table`, if any."""
    for record in _read_records(ini).values():
        if record.original and record.original == table_digest(table, ini.encoding):
            return next(((f, record) for f in ini.features if record.describes(f)), None)
    return None


def check_same_models(ini: MosesIni, table: StrPath, models: str) -> None:
    if (earlier := earlier_scoring(ini, table)) and earlier[1].models != models:
        cause = f"the weights of {earlier[0].name} are for other models or other options"
        cure = "Give the same ones in the same order, or the original ini and tune again."
        raise InputError(cause, ini.path, earlier[0].line, cure)


def with_record(
    ini: MosesIni,
    table: StrPath,
    scored: StrPath,
    scores: int,
    models: str,
    sentences: Iterable[Words] | None,
) -> MosesIni:
    """Record that `scored`, which `ini` names, was made from `table`, perhaps for some sentences.

    A limit to some sentences passes on from `table`. Records of tables that have gone are dropped.
    """
    original, records = table_digest(table, ini.encoding), _read_records(ini)
    keys = None if sentences is None else frozenset(map(sentence_key, sentences))
    for record in records.values():
        if record.digest == original and keys is None:
            keys = record.sentences
    new = TableRecord(
        file=Path(scored).name,
        scores=scores,
        digest=table_digest(scored, ini.encoding),
        original=original,
        models=models,
        sentences=keys,
    )
    others = _digests(ini) - {new.digest} if records else set()
    gone = {line for line, record in records.items() if record.digest not in others}
    lines = tuple(line for number, line in enumerate(ini.lines, 1) if number not in gone)
    text = json.dumps(msgspec.to_builtins(new, order="deterministic"), separators=(",", ":"))
    return replace(ini, lines=lines).with_lines_after(len(lines), [f"{_COMMENT}{_FORMAT}: {text}"])
