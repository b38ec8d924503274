"""BLEU against table size, for `phrase-score --keep` and for the usual ways to prune."""

import io
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from itertools import compress, islice
from pathlib import Path

import click
import numpy as np
from corpora import FILE, set_options
from scipy.stats import hypergeom

from moses_bridge.core.words import SEPARATOR, Words, split_words
from moses_bridge.decoding.builtin.decoder import BuiltinDecoder
from moses_bridge.evaluation.bleu_stats import bleu, bleu_statistics
from moses_bridge.formats.corpus import read_sentences
from moses_bridge.formats.ini.ini_features import REORDERING
from moses_bridge.formats.ini.ini_paths import text_table
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.table.source_filter import SourceFilter
from moses_bridge.io.reading import read_lines
from moses_bridge.io.writing import write_lines
from moses_bridge.scoring.ini_columns import declare_columns
from moses_bridge.scoring.line_merit import Evidence, ScoredColumns, merit, read_evidence
from moses_bridge.scoring.pruning import LineChoice
from moses_bridge.tuning.tune_system import tune_system

RANKINGS = ("keep", "keep-without-model", "counts", "significance")


def significance(lines: Sequence[Evidence], corpus: Sequence[Path]) -> np.ndarray:
    """Minus the log p-value of Fisher's exact test on sentence counts (Johnson et al. 2007)."""
    sources, targets = (list(read_sentences(side)) for side in corpus)
    with_source = sentences_with({line.source for line in lines}, sources)
    with_target = sentences_with({line.target for line in lines}, targets)
    places = ((with_source[line.source], with_target[line.target]) for line in lines)
    counts = [(len(source & target), len(source), len(target)) for source, target in places]
    distinct, rows = np.unique(counts, axis=0, return_inverse=True)
    both, source_counts, target_counts = distinct.T
    return -hypergeom.logsf(both - 1, len(sources), source_counts, target_counts)[rows.ravel()]


def sentences_with(phrases: set[Words], sentences: Sequence[Words]) -> dict[Words, set[int]]:
    found, longest = defaultdict(set), max(map(len, phrases))
    for number, words in enumerate(sentences):
        for start in range(len(words)):
            for end in range(start + 1, min(start + longest, len(words)) + 1):
                if words[start:end] in phrases:
                    found[words[start:end]].add(number)
    return found


def merits(ranking: str, lines: Sequence[Evidence], corpus: Sequence[Path]) -> list[float]:
    if ranking == "keep":
        return list(map(merit, lines))
    if ranking == "keep-without-model":
        return [merit(line._replace(neural=0.0)) for line in lines]
    counts = [line.pair_count for line in lines]
    values = counts if ranking == "counts" else significance(lines, corpus)
    # Most pairs tie. By position, those early in the alphabet would win, so chance decides.
    order = np.lexsort([np.random.default_rng(1).random(len(lines)), values])
    return np.argsort(order).tolist()


def usable_lines(lines: Sequence[str], texts: SourceFilter) -> np.ndarray:
    sources = [line.partition(SEPARATOR)[0] for line in lines]
    usable = {source for source in set(sources) if split_words(source) in texts}
    return np.array([source in usable for source in sources])


def small_system(tuned: Path, texts: SourceFilter, table: Path) -> tuple[Path, int]:
    """An ini that loads `table` with no weight on its new column, and the old number of scores."""
    ini = MosesIni.read(tuned)
    (feature,) = (feature for feature in ini.features if feature.is_phrase_table)
    ini = declare_columns(ini, text_table(ini, feature), table, feature.size, [0.0])
    for reordering in [each for each in ini.features if each.kind == REORDERING]:
        lines = [line for _, line in read_lines(text_table(ini, reordering))]
        copy = table.with_name(reordering.name)
        write_lines(copy, compress(lines, usable_lines(lines, texts)))
        ini = ini.with_feature(reordering, {"path": str(copy)})
    ini.write(table.with_name("moses.ini"))
    return table.with_name("moses.ini"), feature.size


def scores(ini: Path, tests: dict[str, list[list[Words]]]) -> str:
    """Decode each test set, which is a list of sources and a list of references."""
    sentences = [sentence for sources, _ in tests.values() for sentence in sources]
    results, report = BuiltinDecoder(ini, threads=1).decode(sentences), []
    for name, (_, references) in tests.items():
        pairs = zip(islice(results, len(references)), references, strict=True)
        total = sum(bleu_statistics([best.words], [truth])[0] for (best,), truth in pairs)
        report.append(f"{name} {bleu(total):.2f}")
    return "  ".join(report)


@click.command(help=__doc__)
@click.option("--ini", type=FILE, required=True, help="A tuned system with one phrase table.")
@click.option("--scored", type=FILE, required=True, help="Its whole table, with one neural column.")
@click.option("--corpus", type=FILE, nargs=2, required=True, help="Its training text.")
@click.option("--ranking", "rankings", type=click.Choice(RANKINGS), multiple=True, default=RANKINGS)
@click.option("--share", "shares", multiple=True, default=(0.5, 0.2, 0.1, 0.05))
@click.option("--retune", multiple=True, type=float, metavar="SHARE", help="Tune at this size.")
@click.option("--rounds", default=3)
@click.option("--seeds", default=1, help="Tune this many times.")
@click.option("--shrink/--no-shrink", default=True, help="As in tune-weights.")
@set_options
def main(
    ini, scored, corpus, rankings, shares, retune, seeds, texts, languages, dev, tests, **tuning
):
    files = {name: [texts / f"{name}.{side}" for side in languages] for name in (dev, *tests)}
    sets = {name: [list(read_sentences(file)) for file in pair] for name, pair in files.items()}
    source_filter = SourceFilter(sentence for sources, _ in sets.values() for sentence in sources)
    test_sets = {name: sets[name] for name in tests}
    lines = [line for _, line in read_lines(scored)]
    usable = usable_lines(lines, source_filter)
    with tempfile.TemporaryDirectory() as folder:
        table, tuned = Path(folder, "table"), Path(folder, "tuned.ini")
        system, columns = small_system(ini, source_filter, table)

        def measure(name: str, share: float, kept: np.ndarray) -> None:
            write_lines(table, compress(lines, kept & usable))
            label = f"{name:19}{share:5.0%}{kept.sum():10,} lines"
            print(f"{label}  old weights  {scores(system, test_sets)}", flush=True)
            for seed in range(1, seeds + 1) if share in retune else ():
                tune_system(system, *files[dev], output=tuned, seed=seed, threads=1, **tuning)
                print(f"{label}  retuned, {seed}   {scores(tuned, test_sets)}", flush=True)

        measure("whole", 1, np.ones(len(lines), bool))
        evidence = list(read_evidence(lines, ScoredColumns(columns, [False], normalized=False)))
        for ranking in rankings:
            ranked = list(zip(evidence, merits(ranking, evidence, corpus), strict=True))
            for share in shares:
                measure(ranking, share, np.fromiter(LineChoice(ranked, share, io.BytesIO()), bool))


if __name__ == "__main__":
    main()
