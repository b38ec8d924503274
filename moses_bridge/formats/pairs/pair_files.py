"""Finding a set of pairs from the name that the user gave, and reading it in any format."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.formats.corpus import check_parallel
from moses_bridge.formats.corrections import holds_corrections, read_corrections
from moses_bridge.formats.pairs.pair_list import PairList, TextPair
from moses_bridge.formats.sheet_columns import Columns
from moses_bridge.formats.sheets import read_entries
from moses_bridge.io.reading import COMPRESSED_SUFFIXES, ReadOptions, read_lines

XLIFF_SUFFIXES = (".xlf", ".xliff", ".sdlxliff", ".mqxliff")

_PAIR_SUFFIXES = {".tmx": "tmx", ".xml": "tmx", ".po": "po", ".pot": "po"}
_PAIR_SUFFIXES |= {".tsv": "sheet", ".csv": "sheet", ".txt": "sheet"}
_PAIR_SUFFIXES |= dict.fromkeys(XLIFF_SUFFIXES, "xliff")
_OTHER_FORMATS = {
    (".xlsx", ".xls", ".ods"): ("a spreadsheet", 'Save it as "CSV UTF-8".'),
    (".sdltm",): ("a translation tool's own file", "Export TMX."),
    (".mo", ".gmo"): ("a compiled catalogue", "Turn it into a PO file with msgunfmt."),
    (".zip", ".tar", ".tgz"): ("an archive of files", "Unpack it."),
    (".json", ".jsonl", ".parquet"): (
        "not TSV, CSV, TMX, PO or XLIFF",
        "Convert it to one of those.",
    ),
}


class PairFiles(NamedTuple):
    """Files and their forms: `sheet`, `tmx`, `po`, `xliff`, or `catalogues` in a folder.

    A source file and a target file have the one form `sides`.
    """

    paths: Sequence[Path]
    forms: Sequence[str]

    @classmethod
    def find(cls, names: Sequence[StrPath], languages: Sequence[str]) -> Self:
        """Each name is a file of pairs or a folder of PO files. One alone may be a prefix."""
        if len(names) == 1 and (sides := _sides(names[0], languages)):
            return cls.of_sides(*sides)
        if [_suffix(Path(name)) for name in names] == [f".{code}".lower() for code in languages]:
            return cls.of_sides(*names)
        files = [file for name in names for file in _files(Path(name))]
        return cls(*map(list, zip(*files, strict=True)))

    @classmethod
    def of_sides(cls, source: StrPath, target: StrPath) -> Self:
        return cls([Path(source), Path(target)], ["sides"])

    @property
    def are_sides(self) -> bool:
        return self.forms[0] == "sides"

    def read(
        self,
        languages: Sequence[str],
        options: ReadOptions,
        columns: Columns = None,
        *,
        exact: bool = False,
    ) -> PairList:
        """Two sides keep their empty lines. The other forms drop what lacks a side.

        `exact` keeps line breaks and white space, for a memory.
        """
        pairs = PairList(str(self.paths[0]), is_exact=exact)
        if self.are_sides:
            texts = [
                [line.strip(" \t") for _, line in read_lines(path, options)] for path in self.paths
            ]
            check_parallel(self.paths, texts)
            for line, (source, target) in enumerate(zip(*texts, strict=True), 1):
                pairs.pairs.append(TextPair(source, target, pairs.name, line))
            return pairs
        if not languages and set(self.forms) - (
            {"sheet", "tmx", "po", "xliff"} if exact else {"sheet"}
        ):
            raise InputError("this format needs --source-lang and --target-lang", self.paths[0])
        for path, form in zip(self.paths, self.forms, strict=True):
            _read(path, form, languages, pairs, options, columns)
        if "catalogues" in self.forms:
            from moses_bridge.formats.pairs.gettext_po import read_catalogues

            in_folders = [p for p, form in zip(*self, strict=True) if form == "catalogues"]
            read_catalogues(in_folders, languages, pairs, options)
        if not pairs.pairs:
            cause = pairs.reasons or " into ".join(["nothing is translated", *languages[1:]])
            raise InputError(f"there is no pair to use: {cause}", pairs.name)
        return pairs


def check_columns(columns: Columns, names: Sequence[StrPath]) -> None:
    """Refuse `columns` if every name is of a format that has none."""
    paths = [Path(name) for name in names if Path(name).exists() or str(name) == "-"]
    if columns and not any(form == "sheet" for path in paths for _, form in _files(path)):
        raise InputError("--columns is for TSV and CSV files of pairs, and there is none")


def stem_of(name: StrPath) -> str:
    """`data/news.tsv.gz` gives `news`."""
    return Path(_uncompressed(Path(name))).stem


def _sides(prefix: StrPath, languages: Sequence[str]) -> list[Path] | None:
    """PREFIX.en and PREFIX.fr. They are not needed if the prefix itself is a file or a folder."""
    sides = []
    for language in languages:
        names = (Path(f"{prefix}.{language}{end}") for end in ("", *COMPRESSED_SUFFIXES))
        if file := next(filter(Path.is_file, names), None):
            sides.append(file)
        elif Path(prefix).exists() or str(prefix) == "-":
            return None
        else:
            cure = "Give a file of pairs, or two files' common prefix without the language."
            place = prefix if _suffix(Path(prefix)) in _PAIR_SUFFIXES else f"{prefix}.{language}"
            raise InputError("no such file, compressed or not", place, cure=cure)
    return sides


def _files(path: Path) -> list[tuple[Path, str]]:
    if path.is_dir():
        catalogues = [file for file in sorted(path.rglob("*")) if _suffix(file) == ".po"]
        if not catalogues:
            raise InputError("a folder of pairs must hold PO files, and this has none", path)
        return [(file, "catalogues") for file in catalogues]
    for suffixes, (kind, cure) in _OTHER_FORMATS.items():
        if _suffix(path) in suffixes:
            raise InputError(f"this is {kind}", path, cure=cure)
    return [(path, _PAIR_SUFFIXES.get(_suffix(path), "sheet"))]


def _read(
    path: Path,
    form: str,
    languages: Sequence[str],
    into: PairList,
    options: ReadOptions,
    columns: Columns,
) -> None:
    from moses_bridge.formats.pairs.gettext_po import read_po
    from moses_bridge.formats.pairs.tmx import read_tmx
    from moses_bridge.formats.pairs.xliff import read_xliff

    if form == "tmx":
        read_tmx(path, languages, into, options)
    elif form == "po":
        read_po(path, languages, into, options)
    elif form == "xliff":
        read_xliff(path, languages, into, options)
    elif form == "sheet" and holds_corrections(path):
        for line, (source, target, context, _) in read_corrections(path):
            into.add(source, target, str(path), line, context)
    elif form == "sheet":
        for entry in read_entries(path, options, languages, columns, is_corpus=True):
            if entry.unusable:
                into.drop(entry.unusable, str(path), entry.line)
            else:
                into.add(entry.source, entry.target, str(path), entry.line)


def _uncompressed(path: Path) -> str:
    return path.stem if path.suffix.lower() in COMPRESSED_SUFFIXES else path.name


def _suffix(path: Path) -> str:
    return Path(_uncompressed(path)).suffix.lower()
