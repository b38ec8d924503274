"""Measure `phrase-score --context`: BLEU under real Moses, and its time and memory."""

import logging
import statistics
import tempfile
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path

import click
from corpora import FILE, FOLDER, set_options
from processes import installed, measure, moses_root_option

from moses_bridge.formats.ini.ini_paths import with_absolute_paths
from moses_bridge.formats.ini.ini_weights import with_list_weights
from moses_bridge.formats.ini.moses_ini import MosesIni
from phrase_scorer import BuiltinDecoder, evaluate, score_table, tune_system


@click.group(help=__doc__)
def main() -> None:
    pass


def system_options(command: click.decorators.FC) -> click.decorators.FC:
    command = click.option("--model", type=FOLDER, required=True)(command)
    command = click.option("--table", type=FILE, required=True)(command)
    return click.option("--ini", type=FILE, required=True, help="The tuned baseline.")(command)


@main.command()
@system_options
@set_options
@moses_root_option
@click.option("--seeds", default=3, help="How many times to tune.")
@click.option("--rounds", default=5)
@click.option("-o", "--output", type=FOLDER, required=True, help="For the tables and translations.")
def bleu(
    ini: Path,
    table: Path,
    model: Path,
    texts: Path,
    languages: tuple[str, str],
    dev: str,
    tests: Sequence[str],
    moses_root: Path,
    seeds: int,
    rounds: int,
    output: Path,
) -> None:
    """Tune with the built-in decoder, and translate the test sets with Moses."""
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    source, target = languages
    for name in (dev, *tests):
        if not (output / f"{name}.ini").exists():
            text = {"context": texts / f"{name}.{source}", "context_out": output / f"{name}.marked"}
            inis = {"ini": ini, "ini_out": output / f"{name}.ini"}
            score_table(table, output / f"{name}.gz", model=model, **text, **inis)
    scores = []
    for seed in range(1, seeds + 1):
        tuning = output / f"{dev}.ini", output / f"{dev}.marked", texts / f"{dev}.{target}"
        settings = {"seed": seed, "rounds": rounds, "work_dir": output / "work"}
        tuned = tune_system(*tuning, output=output / f"tuned.{seed}.ini", **settings)
        for name in tests:
            weighted, marked = output / f"{name}.{seed}.ini", output / f"{name}.marked"
            untuned = MosesIni.read(output / f"{name}.ini")
            with_list_weights(untuned, tuned.weights, output / "sparse").write(weighted)
            translation = output / f"{name}.{seed}.moses"
            measure([moses_root / "bin/moses", "-f", weighted, "-i", marked], stdout=translation)
            [result] = evaluate(translation, texts / f"{name}.{target}", metric="bleu").systems
            scores.append(result.scores["BLEU"].score)
            print(f"seed {seed} dev {tuned.after:.2f} {name} {scores[-1]:.2f}", flush=True)
            if seed == 1:
                _compare_decoders(weighted, marked, translation)
    print(f"mean {statistics.fmean(scores):.2f}")


def _compare_decoders(ini: Path, marked: Path, by_moses: Path) -> None:
    ours = by_moses.with_suffix(".builtin")
    BuiltinDecoder(ini).translate_file(marked, ours)
    sides = (file.read_text().splitlines() for file in (ours, by_moses))
    equal = [first.split() == second.split() for first, second in zip(*sides, strict=True)]
    print(f"the built-in decoder repeats {sum(equal):,} of Moses's {len(equal):,}", flush=True)


@main.command()
@system_options
@click.option("--source", type=FILE, required=True, help="Its lines are repeated as needed.")
@click.option("--sentences", "counts", multiple=True, default=[1000], help="Repeatable.")
def cost(ini: Path, table: Path, model: Path, source: Path, counts: Sequence[int]) -> None:
    """On one thread: preparing a text, translating it, and one pass over the tables."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with_absolute_paths(MosesIni.read(ini)).write(folder / "moses.ini")
        prepare = [installed("phrase-score"), table, "--model", model.resolve(), "--threads=1"]
        prepare += ["--ini=moses.ini", "--context=text", "--output=table.gz", "--overwrite"]
        translate = [installed("hybrid-mt"), "translate", "--model", model.resolve()]
        translate += ["--source=text", "--threads=1"]
        check = [installed("hybrid-mt"), "check", table]
        print(f"{'checking the table':28}", measure(check, cwd=folder).summary(), flush=True)
        for count in counts:
            lines = islice(cycle(source.read_text().splitlines(keepends=True)), count)
            (folder / "text").write_text("".join(lines))
            if count == min(counts):
                print(f"translating {count:<16,}", measure(translate, cwd=folder).summary())
            run = measure(prepare, cwd=folder)
            size = sum(file.stat().st_size for file in folder.glob("table*.gz")) / count / 1000
            print(f"preparing {count:<18,}", run.summary(), f"{size:.1f} kB each", flush=True)


if __name__ == "__main__":
    main()
