"""Checking an n-best list for what Moses's tuning programs would refuse or misread."""

import re
from collections.abc import Iterator
from contextlib import suppress

from moses_bridge.checks.findings import Findings, check_storage
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.features import TUNEABLE_LABEL, is_sparse
from moses_bridge.formats.nbest.nbest_costs import in_moses_form, is_sockeye, nematus_costs
from moses_bridge.formats.nbest.nbest_lines import (
    UNLABELLED,
    LineParser,
    NbestLine,
    first_scored,
    read_unparsed,
)
from moses_bridge.formats.nbest.nbest_totals import are_costs, read_sample
from moses_bridge.io.blocks import NumberedLine
from moses_bridge.io.reading import ReadOptions, read_lines

_OLD_LABEL = re.compile(r"[^ \t]+:(?![^ \t])")
_REFUSED_NUMBER = re.compile(r"(?<![^ \t])[-0-9.e]*[+E][-+0-9.eE]*(?![^ \t])")


def check_list(path: StrPath, sentences: int | None, options: ReadOptions) -> Findings:
    """Check every line of a list. `sentences` is the number of source sentences, if known."""
    findings = Findings(path)
    parser = LineParser(path, options)
    previous: NbestLine | None = None
    seen: set[int] = set()
    everywhere: set[str] | None = None  # the sparse features that are on every line so far
    has_costs = False
    with suppress(InputError):  # the loop below reports it
        parser.parse(*first_scored(read_unparsed(path, options.silent())))
        has_costs = are_costs([line.hypothesis for line in read_sample(path, options)])
    with findings.catching():
        for number, text in in_moses_form(_filled_lines(findings, options), path, options):
            try:
                line = parser.parse(number, text)
            except InputError as error:
                findings.refusal(error, re.sub(r"'.*'|[0-9]+|\(.*", "", error.cause))
                continue
            if previous is None:
                _check_labels(line, findings)
            _check_order(line, previous, sentences, has_costs, findings)
            _check_spelling(line, findings)
            names = line.hypothesis.sparse.keys()
            everywhere = set(names) if everywhere is None else everywhere & names
            seen.add(line.hypothesis.sentence)
            previous = line
        check_storage(findings)
        _check_complete(seen, sentences, findings)
        for name in sorted(filter(is_sparse, everywhere or ())):
            message = f"every line has {name}, but its '_' makes it sparse, which mert ignores"
            findings.warning(1, message, "sparse")
    return findings


def _filled_lines(findings: Findings, options: ReadOptions) -> Iterator[NumberedLine]:
    is_first = True
    for number, text in read_lines(findings.path, options):
        if not text.strip(" \t"):
            findings.warning(number, "a blank line", "blank")
            continue
        if is_first and (is_sockeye(text) or nematus_costs(text)):
            _warn_of_form(number, "Sockeye" if is_sockeye(text) else "Nematus", findings)
        is_first = False
        yield number, text


def _warn_of_form(line: int, tool: str, findings: Findings) -> None:
    message = f"an n-best list in {tool}'s form, which we read but Moses's extractor does not"
    findings.warning(line, message)


def _check_labels(line: NbestLine, findings: Findings) -> None:
    if line.place > 2 or line.is_joined:
        _warn_of_form(line.line, "Marian" if line.place > 2 else "Joshua", findings)
        return
    if label := _OLD_LABEL.search(line.fields[2]):
        message = f"Moses's extractor silently reads old labels like {label[0]!r} as zero columns"
        findings.error(line.line, f"{message}. rescore-nbest rewrites them.")
    for name in line.hypothesis.layout.names:
        if name == UNLABELLED and name not in line.fields[2]:
            findings.warning(line.line, "values without a label cannot be matched with an ini")
        elif "_" in name:
            findings.error(line.line, f"{name} has several values, but its '_' makes it sparse")
        elif not TUNEABLE_LABEL.fullmatch(name):
            cure = "use a letter, then letters or digits"
            findings.warning(line.line, f"mert-moses.pl refuses the label {name}: {cure}")


def _check_order(
    line: NbestLine,
    previous: NbestLine | None,
    sentences: int | None,
    has_costs: bool,
    findings: Findings,
) -> None:
    hypothesis = line.hypothesis
    if sentences is not None and hypothesis.sentence >= sentences:
        message = f"id {hypothesis.sentence} is past the end of the source's {sentences:,} line(s)"
        findings.error(line.line, message, "past")
    if previous and hypothesis.sentence < previous.hypothesis.sentence:
        message = "the ids do not ascend, but pro and kbmira pair sentences by position"
        findings.error(line.line, message, "order")
    if previous and hypothesis.sentence == previous.hypothesis.sentence:
        rise = hypothesis.total - previous.hypothesis.total
        if (-rise if has_costs else rise) > 1e-3:
            change = "the cost falls" if has_costs else "the total rises"
            findings.warning(line.line, f"{change}: the best is not first", "total")


def _check_spelling(line: NbestLine, findings: Findings) -> None:
    if line.fields[1].count("|") > sum(word.count("|") for word in line.hypothesis.words):
        message = "Moses's extractor counts span markers as words, which lowers BLEU"
        findings.warning(line.line, message, "spans")
    text = line.fields[line.place]
    if ("+" in text or "E" in text) and (number := _REFUSED_NUMBER.search(text)):
        findings.warning(line.line, f"mert-moses.pl aborts on the number {number[0]}", "spelling")


def _check_complete(seen: set[int], sentences: int | None, findings: Findings) -> None:
    if not seen:
        findings.error(None, "the list has no entries")
        return
    end = max(seen) + 1 if sentences is None else sentences
    if missing := end - sum(sentence < end for sentence in seen):
        first = next(sentence for sentence in range(end) if sentence not in seen)
        message = f"no entry for {missing:,} sentence(s), first id {first}"
        findings.warning(None, f"{message}; pro and kbmira pair sentences by position")
