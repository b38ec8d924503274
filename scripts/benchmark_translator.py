"""Measure a loaded translator: its time for one sentence, its memory, and a glossary's effect."""

import statistics
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import click
import psutil
from corpora import FILE, FOLDER

from moses_bridge.evaluation.bleu_stats import bleu, bleu_statistics
from moses_bridge.formats.corpus import read_sentences
from moses_bridge.formats.table.phrase_table import read_table
from moses_bridge.io.reading import DEFAULT_READING
from moses_bridge.io.writing import write_lines
from moses_bridge.text.glossary import Glossary, holds_terms
from moses_bridge.text.text_pipeline import SourceSentence, TextPipeline
from phrase_scorer import load


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("export", type=FOLDER)
@click.option("--source", type=FILE, required=True)
@click.option("--expected", type=FILE, help="The experiment's translation of it.")
@click.option("--calls", default=0, help="Then watch the memory over this many calls.")
def speed(export: Path, source: Path, expected: Path | None, calls: int) -> None:
    """Translate a file, then one sentence at a time, from one thread and then from four."""
    started, lines = time.process_time(), source.read_text().splitlines()
    translator = load(export)
    print(f"loading: {time.process_time() - started:.1f} CPU s")
    with tempfile.TemporaryDirectory() as folder:
        started = time.process_time()
        translator.translate_file(source, Path(folder, "output"), threads=1)
    print(f"a file: {len(lines) / (time.process_time() - started):.1f} sentences a CPU second")
    translations, seconds = [], []
    for line in lines:
        started = time.process_time()
        translations += translator.translate([line])
        seconds.append(time.process_time() - started)
    print(f"a sentence: median {statistics.median(seconds):.3f} CPU s", flush=True)
    if expected:
        same = sum(map(str.__eq__, translations, expected.read_text().splitlines()))
        print(f"as in the experiment: {same} of {len(lines)}")
    with ThreadPoolExecutor(4) as pool:
        threaded = [text for [text] in pool.map(translator.translate, zip(lines))]
    print(f"the same from four threads: {sum(map(str.__eq__, translations, threaded))}")
    for call, line in enumerate(islice(cycle(lines), calls), 1):
        translator.translate([f"{line} word{call}"])  # new words would fill an unbounded cache
        if call % (calls // 10) == 0:
            print(f"{call:6,} calls: {psutil.Process().memory_info().rss >> 20} MiB", flush=True)


@main.command()
@click.argument("export", type=FOLDER)
@click.option("--source", type=FILE, required=True)
@click.option("--reference", type=FILE, required=True)
@click.option("--terms", default=200)
@click.option("--least", default=0.0, help="The lowest probability of a term's translation.")
def glossary(export: Path, source: Path, reference: Path, terms: int, least: float) -> None:
    """The terms are the text's commonest long words, with the table's likeliest translations."""
    sentences, truth = (list(read_sentences(file)) for file in (source, reference))
    counts = Counter(word for words in sentences for word in words if len(word) > 5)
    best: dict[str, tuple[float, str]] = {}
    for entry in read_table(export / "phrase-table.gz"):
        if len(entry.source) == 1 and entry.source[0] in counts and entry.scores[2] >= least:
            found = entry.scores[2], " ".join(entry.target)
            best[entry.source[0]] = max(found, best.get(entry.source[0], found))
    chosen = [word for word, _ in counts.most_common() if word in best][:terms]
    with tempfile.TemporaryDirectory() as folder:
        write_lines(file := Path(folder, "terms.tsv"), (f"{w}\t{best[w][1]}" for w in chosen))
        read = Glossary.read(file, TextPipeline(), DEFAULT_READING)
        matches = [read.apply(" ".join(words), SourceSentence(words))[1] for words in sentences]
        print(f"{sum(map(len, matches)):,} matches in {sum(map(bool, matches)):,} sentences")
        for name, given in (("without", None), ("with", file)):
            texts = load(export, glossary=given).translate(map(" ".join, sentences))
            outputs = [tuple(text.split()) for text in texts]
            rows = (bleu_statistics([o], [t])[0] for o, t in zip(outputs, truth, strict=True))
            lacking = len(outputs) - sum(map(holds_terms, outputs, matches))
            print(
                f"{name}: BLEU {bleu(sum(rows)):.2f}, {lacking} sentences lack a term", flush=True
            )


if __name__ == "__main__":
    main()
