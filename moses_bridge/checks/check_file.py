"""The entry point of `check`: detect a file's kind from its content, and run its checks."""

from collections.abc import Iterator
from itertools import chain, islice

from moses_bridge.checks.findings import Finding, Findings, check_storage
from moses_bridge.checks.ini_checks import check_settings
from moses_bridge.checks.list_checks import check_list
from moses_bridge.checks.model_checks import check_language_models, check_paths, check_tables
from moses_bridge.checks.table_checks import TableCheck
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.words import NUMBER, SEPARATOR, split_words
from moses_bridge.formats.corpus import read_sentences
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.nbest.nbest_costs import is_sockeye, nematus_costs
from moses_bridge.formats.nbest.nbest_lines import features_place, sentence_id
from moses_bridge.formats.table.phrase_table import ReorderingTableError, read_table
from moses_bridge.io.reading import ReadOptions, read_lines, rereadable


def check_file(
    path: StrPath,
    *,
    source: StrPath | None = None,
    encoding: str = "utf-8",
    max_words: int = 1000,
) -> list[Finding]:
    """The faults of a moses.ini and its tables, of one table, or of an n-best list.

    `source` is the text that a list translates.
    """
    options = ReadOptions(encoding, max_words)
    sentences = sum(1 for _ in read_sentences(source, options)) if source else None
    findings = Findings(path)
    by_file = [findings]
    with findings.catching(), rereadable(path) as path:
        by_file += _check(path, sentences, options)
    return list(dict.fromkeys(chain.from_iterable(by_file)))


def _check(path: StrPath, sentences: int | None, options: ReadOptions) -> Iterator[Findings]:
    first = _first_line(path, options)
    fields = first.split(SEPARATOR)
    if first.startswith("[") and len(fields) == 1:
        yield from _check_ini(path, options)
    elif _is_list(first, path, options):
        yield check_list(path, sentences, options)
    elif len(fields) < 3:
        raise InputError("this is neither a moses.ini, a table nor an n-best list", path)
    else:
        table = TableCheck(path, options, allows_rules=True)
        if _is_reordering_table(path, options):
            table.as_reordering_table()
        else:
            table.as_phrase_table()
        yield table.findings


def _check_ini(path: StrPath, options: ReadOptions) -> Iterator[Findings]:
    ini = MosesIni.read(path, options)
    findings = Findings(path)
    yield findings
    check_storage(findings)
    check_settings(ini, findings)
    check_paths(ini, findings)
    with findings.catching():
        check_language_models(ini, findings, options)
        yield from check_tables(ini, findings, options)


def _first_line(path: StrPath, options: ReadOptions) -> str:
    """The first line that is neither blank nor a comment."""
    try:
        lines = (line.strip(" \t") for _, line in islice(read_lines(path, options.silent()), 10**4))
        return next((s for s in lines if s and (s[0] != "#" or SEPARATOR in s)), "")
    except InputError:
        read_table(path, options.silent())  # raises a clearer error for a binarised table
        raise


def _is_list(first: str, path: StrPath, options: ReadOptions) -> bool:
    """Tell an n-best list from a table, which has neither feature labels nor a total."""
    fields = first.split(SEPARATOR)
    if is_sockeye(first) or len(fields) < 3:
        return is_sockeye(first)
    if any(word.endswith(("=", ":")) for word in split_words(fields[2])):
        return True
    if sentence_id(fields[0]) is None:
        return False
    if len(fields) > 3:
        return NUMBER.fullmatch(fields[features_place(fields) + 1].strip(" \t")) is not None
    # Nematus's lines look like those of a table that translates numbers and has several scores.
    head = (line for _, line in islice(read_lines(path, options.silent()), 1000))
    lines = [line for line in head if line.strip(" \t")]
    scores = list(map(nematus_costs, lines))
    are_probabilities = all(len(row) > 1 and all(0 <= float(s) <= 1 for s in row) for row in scores)
    have_ids = all(sentence_id(line.partition(SEPARATOR)[0]) is not None for line in lines)
    return have_ids and not are_probabilities


def _is_reordering_table(path: StrPath, options: ReadOptions) -> bool:
    try:
        read_table(path, options.silent())
    except InputError as error:
        return isinstance(error, ReorderingTableError)
    return False
