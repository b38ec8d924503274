"""Measure `phrase-score --distill`: its time and memory, and BLEU and time under real Moses."""

import statistics
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import click
from corpora import FILE, FOLDER, set_options
from processes import installed, measure, moses_root_option

from moses_bridge.formats.ini.ini_paths import with_absolute_paths
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.io.reading import read_lines
from moses_bridge.io.writing import write_lines
from phrase_scorer import evaluate, tune_system


@click.command(help=__doc__)
@click.option("--ini", type=FILE, required=True, help="The tuned baseline.")
@click.option("--table", type=FILE, required=True)
@click.option("--model", type=FOLDER, required=True, help="The teacher.")
@click.option("--text", type=FILE, required=True, help="Source text without translations.")
@set_options
@moses_root_option
@click.option("--seeds", default=3, help="How many times to tune.")
@click.option("--rounds", default=6)
@click.option("--threads", default=2, help="For distilling.")
@click.option("-o", "--output", type=FOLDER, required=True, help="What is there is used again.")
def main(
    ini: Path,
    table: Path,
    model: Path,
    text: Path,
    texts: Path,
    languages: tuple[str, str],
    dev: str,
    tests: Sequence[str],
    moses_root: Path,
    seeds: int,
    rounds: int,
    threads: int,
    output: Path,
) -> None:
    source, target = languages
    distilled, baseline = output / "distilled.ini", output / "baseline.ini"
    with_absolute_paths(MosesIni.read(ini), ini.parent).write(baseline)
    if not distilled.exists():
        command = [installed("phrase-score"), table, "--ini", baseline, "--model", model]
        command += ["--distill", text, "--threads", threads, "-o", output / "table.gz"]
        command += [f"--leave-out={texts / name}.{source}" for name in (dev, *tests)]
        print(measure([*command, "--ini-out", distilled], capture=False).summary(), flush=True)
    sources = {name: [line for _, line in read_lines(texts / f"{name}.{source}")] for name in tests}
    write_lines(output / "tests", (line for lines in sources.values() for line in lines))

    def with_moses(system: Path) -> float:
        """Moses loads the whole tables, and translates all test sets."""
        command = [moses_root / "bin/moses", "-f", system, "-i", output / "tests"]
        run = measure(command)
        lines, scores = iter(run.stdout.splitlines()), []
        for name in tests:
            translation = system.with_suffix(f".{name}")
            write_lines(translation, islice(lines, len(sources[name])))
            [result] = evaluate(translation, texts / f"{name}.{target}", metric="bleu").systems
            scores.append(result.scores["BLEU"].score)
        print(f"{system.stem:10}", *map("{:.2f}".format, scores), run.summary(), flush=True)
        return statistics.fmean(scores)

    before, after = with_moses(baseline), []
    for seed in range(1, seeds + 1):
        if not (tuned := output / f"seed{seed}.ini").exists():
            tuning = distilled, texts / f"{dev}.{source}", texts / f"{dev}.{target}"
            tune_system(*tuning, output=tuned, seed=seed, rounds=rounds, work_dir=output / "work")
        after.append(with_moses(tuned))
    print(f"mean gain {statistics.fmean(after) - before:.2f}")


if __name__ == "__main__":
    main()
