"""Add weak features to a tuned system, tune again, and print what that does to BLEU on test.

For each seed the baseline is tuned first. Each feature is then added to it as the commands add it:
a column with the weight 0.01, or a rescoring feature with none.
"""

import logging
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import click
import numpy as np
from corpora import FILE, FOLDER

from moses_bridge.core.scoring import Scorer, Scores
from moses_bridge.core.words import Pair, Words
from moses_bridge.evaluation.bleu_stats import bleu, bleu_statistics
from moses_bridge.formats.corpus import read_sentences
from moses_bridge.formats.ini.ini_paths import with_absolute_paths
from moses_bridge.formats.ini.ini_weights import with_list_weights
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.nbest.nbest_lines import write_nbest
from moses_bridge.formats.table.phrase_table import count_columns
from moses_bridge.formats.table.table_rows import read_rows
from moses_bridge.formats.weights_file import write_weights
from moses_bridge.io.reading import DEFAULT_READING
from moses_bridge.io.writing import atomic_text, write_lines
from moses_bridge.scoring.ini_columns import declare_columns
from phrase_scorer import (
    BuiltinDecoder,
    Weights,
    load_scorer,
    rescore_nbest,
    score_table,
    tune_lists,
    tune_system,
)
from phrase_scorer.models.presets import DEFAULT_COLUMN_WEIGHT

FLAGS = ["-search-algorithm", "1", "-cube-pruning-pop-limit", "100"]
LIST_SIZE, ROUNDS = 30, 4


class Remembering:
    """A scorer that scores each pair only once, since the seeds' lists are much alike."""

    def __init__(self, scorer: Scorer) -> None:
        self.names, self._scorer = scorer.names, scorer
        self._known: dict[Pair, Scores] = {}

    def score(self, pairs: Sequence[Pair]) -> Scores:
        if new := [pair for pair in pairs if pair not in self._known]:
            self._known.update(zip(new, self._scorer.score(new), strict=True))
        return np.array([self._known[pair] for pair in pairs])


class Noise:
    names = ("Noise0",)

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)

    def score(self, pairs: Sequence[Pair]) -> Scores:
        return np.log(self._random.random((len(pairs), 1)))


class Warnings(logging.Handler):
    """Counts the warnings that a feature has not earned its weight."""

    count = 0

    def emit(self, record: logging.LogRecord) -> None:
        self.count += "has not earned" in record.getMessage()


class System:
    """A system and its text, whose first `dev` sentences are for tuning and the rest for test."""

    def __init__(self, ini: MosesIni, text: Path, reference: Path, dev: int) -> None:
        self.ini, self.decoder = ini, BuiltinDecoder(ini, flags=FLAGS, threads=1)
        sentences = list(read_sentences(text))
        self.dev, self.test = sentences[:dev], sentences[dev:]
        self._reference = reference

    def tune(self, start: Weights, seed: int, folder: Path) -> Weights:
        folder.mkdir()
        ini, source = folder / "start.ini", folder / "source"
        with_list_weights(with_absolute_paths(self.ini), start, folder / "sparse").write(ini)
        write_lines(source, map(" ".join, self.dev))
        return tune_system(
            ini,
            source,
            self._reference,
            output=folder / "tuned.ini",
            decoder_flags=FLAGS,
            rounds=ROUNDS,
            nbest_size=LIST_SIZE,
            seed=seed,
        ).weights

    def translate(self, weights: Weights) -> list[Words]:
        return [found[0].words for found in self.decoder.decode(self.test, weights)]


@click.command(help=__doc__)
@click.option("--ini", type=FILE, required=True, help="The untuned system.")
@click.option("--table", type=FILE, required=True)
@click.option("--phrase-model", type=FOLDER, required=True)
@click.option("--model", type=FOLDER, required=True, help="An attention model.")
@click.option("--texts", type=FOLDER, required=True, help="Has dev and test, as .en and .fr.")
@click.option("--dev-size", type=int, help="Use only the first sentences of dev.")
@click.option("--seeds", default=5)
@click.option("-o", "--output", "folder", type=FOLDER, required=True, help="An empty folder.")
def main(
    ini: Path,
    table: Path,
    phrase_model: Path,
    model: Path,
    texts: Path,
    dev_size: int | None,
    seeds: int,
    folder: Path,
) -> None:
    for language in ("en", "fr"):
        dev = list(read_sentences(texts / f"dev.{language}"))[:dev_size]
        test = list(read_sentences(texts / f"test.{language}"))
        for name, sentences in (("dev", dev), ("test", test), ("both", dev + test)):
            write_lines(folder / f"{name}.{language}", map(" ".join, sentences))
    load = partial(System, reference=folder / "dev.fr", dev=len(dev))
    baseline = load(with_absolute_paths(MosesIni.read(ini)), folder / "both.en")
    columns = {
        name: load(*files)
        for name, files in _columns(ini, table, phrase_model, model, folder).items()
    }
    scorers = {
        "rescoring": Remembering(load_scorer(model)),
        "random rescoring": Remembering(Noise()),
    }
    logging.getLogger("moses_bridge").addHandler(warnings := Warnings())
    results, warned = defaultdict(list), defaultdict(int)

    def record(name: str, translations: Sequence[Words]) -> None:
        rows = (
            bleu_statistics([ours], [own]) for ours, own in zip(translations, test, strict=True)
        )
        results[name].append(float(bleu(sum(rows))[0]))
        warned[name], warnings.count = warned[name] + bool(warnings.count), 0
        print(f"seed {seed} {name:18} {results[name][-1]:.2f}", flush=True)

    for seed in range(1, seeds + 1):
        tuned = baseline.tune(Weights(), seed, folder / f"baseline-{seed}")
        record("baseline", baseline.translate(tuned))
        for number, (name, system) in enumerate(columns.items()):
            work = folder / f"column-{number}-{seed}"
            weights = system.tune(_extended(tuned, system.ini), seed, work)
            record(name, system.translate(weights))
        for name, translations in _rescored(baseline, tuned, scorers, seed, folder):
            record(name, translations)
    for name, scores in results.items():
        change = np.subtract(scores, results["baseline"])
        spread = f"{change.mean():+.2f} (from {change.min():+.2f} to {change.max():+.2f})"
        print(f"{name:18} {statistics.fmean(scores):.2f} {spread}, warned {warned[name]} times")


def _columns(
    ini: Path, table: Path, phrase_model: Path, model: Path, folder: Path
) -> dict[str, tuple[MosesIni, Path]]:
    """For each kind of column, its system and the text to give it."""
    text, marked = folder / "both.en", folder / "both.marked"
    score = partial(score_table, table, ini=ini, threads=1)
    score(folder / "cho.gz", model=phrase_model, filter=text, ini_out=folder / "cho.ini")
    score(
        folder / "context.gz",
        model=model,
        context=text,
        context_out=marked,
        ini_out=folder / "context.ini",
    )
    noise, system = Noise(), MosesIni.read(ini)
    with atomic_text(folder / "random") as output:
        for rows in read_rows(table, DEFAULT_READING):
            output.write(rows.with_scores(noise.score(rows.pairs)))
    random = declare_columns(system, table, folder / "random", count_columns(table), [0.0])
    return {
        "Cho's column": (MosesIni.read(folder / "cho.ini"), text),
        "random column": (random, text),
        "context": (MosesIni.read(folder / "context.ini"), marked),
    }


def _extended(weights: Weights, ini: MosesIni) -> Weights:
    [table] = [feature for feature in ini.features if feature.is_phrase_table]
    added = table.count("num-features") - len(weights[table.name])
    return weights.updated({table.name: [*weights[table.name], *[DEFAULT_COLUMN_WEIGHT] * added]})


def _rescored(
    baseline: System, tuned: Weights, scorers: Mapping[str, Scorer], seed: int, folder: Path
) -> Iterator[tuple[str, list[Words]]]:
    for part, sentences in (("dev", baseline.dev), ("test", baseline.test)):
        lists = baseline.decoder.decode(sentences, tuned, LIST_SIZE)
        write_nbest(folder / f"{part}.nbest", chain.from_iterable(lists))
    write_weights(folder / "start", tuned)
    for name, scorer in scorers.items():
        rescore_nbest(folder / "dev.nbest", folder / "dev.en", [scorer], output=folder / "scored")
        weights = tune_lists(
            folder / "scored", folder / "dev.fr", weights=folder / "start", seed=seed
        ).weights
        rescore_nbest(
            folder / "test.nbest",
            folder / "test.en",
            [scorer],
            weights=weights,
            best=folder / "best",
        )
        yield name, list(read_sentences(folder / "best"))


if __name__ == "__main__":
    main()
