"""Checking an n-best list for what Moses's tuning programs would refuse or misread."""

import re

from moses_bridge.checks.byte_checks import check_storage
from moses_bridge.checks.findings import Findings
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.features import TUNEABLE_LABEL
from moses_bridge.formats.nbest.nbest_lines import UNLABELLED, LineParser, NbestLine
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
    with findings.catching():
        for number, text in read_lines(path, options):
            if not text.strip(" \t"):
                findings.warning(number, "a blank line", "blank")
                continue
            try:
                line = parser.parse(number, text)
            except InputError as error:
                findings.refusal(error, re.sub(r"'.*'|[0-9]+|\(.*", "", error.cause))
                continue
            if previous is None:
                _check_labels(line, findings)
            _check_line(line, previous, sentences, findings)
            names = line.hypothesis.sparse.keys()
            everywhere = set(names) if everywhere is None else everywhere & names
            seen.add(line.hypothesis.sentence)
            previous = line
        check_storage(findings)
        _check_complete(seen, sentences, findings)
        for name in sorted(everywhere or ()):
            message = f"every line has {name}, but its '_' makes it sparse, which mert ignores"
            findings.warning(1, message, "sparse")
    return findings


def _check_labels(line: NbestLine, findings: Findings) -> None:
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


def _check_line(
    line: NbestLine, previous: NbestLine | None, sentences: int | None, findings: Findings
) -> None:
    hypothesis = line.hypothesis
    if sentences is not None and hypothesis.sentence >= sentences:
        message = f"id {hypothesis.sentence} is past the end of the source's {sentences:,} line(s)"
        findings.error(line.line, message, "past")
    if previous and hypothesis.sentence < previous.hypothesis.sentence:
        message = "the ids do not ascend, but pro and kbmira pair sentences by position"
        findings.error(line.line, message, "order")
    is_same = previous and hypothesis.sentence == previous.hypothesis.sentence
    if previous and is_same and hypothesis.total > previous.hypothesis.total + 1e-3:
        findings.warning(line.line, "the total rises: the best is not first", "total")
    if line.fields[1].count("|") > sum(word.count("|") for word in hypothesis.words):
        message = "Moses's extractor counts span markers as words, which lowers BLEU"
        findings.warning(line.line, message, "spans")
    text = line.fields[2]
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
