"""BLEU from parallel text alone, without Moses: build, tune, translate, score.

Each step's output is kept in the work folder, and the same command goes on after the last finished
step. Use a new folder for other data or settings.
"""

import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from sacrebleu.metrics import BLEU

from moses_bridge.io.reading import read_lines
from moses_bridge.io.writing import atomic_binary, write_lines

CUBE_PRUNING = ("-search-algorithm", "1", "-cube-pruning-pop-limit", "400")
FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)
PAIR: dict[str, Any] = {"type": (FILE, FILE), "required": True, "metavar": "SOURCE TARGET"}

Files = tuple[Path, Path]


def step(product: Path, program: str, *arguments: object, captures_output: bool = False) -> None:
    """Run one of our commands, unless `product` is there from an earlier run."""
    if product.exists():
        print(f"{program}: keeping {product}", flush=True)
        return
    command = [str(Path(sys.executable).with_name(program)), *map(str, arguments)]
    started = time.perf_counter()
    result = subprocess.run(command, stdout=subprocess.PIPE if captures_output else None)
    if result.returncode:
        raise click.ClickException(f"{program} failed with status {result.returncode}")
    if captures_output:
        with atomic_binary(product) as stream:
            stream.write(result.stdout)
    print(f"{program}: {product} in {time.perf_counter() - started:.0f} s", flush=True)


def claim(work: Path, settings: str) -> None:
    """Refuse a folder whose files came from other settings."""
    record = work / "settings.txt"
    if record.exists() and record.read_text("utf-8") != settings + "\n":
        raise click.UsageError(f"{work} holds a run with other settings; give a new folder.")
    work.mkdir(parents=True, exist_ok=True)
    write_lines(record, [settings])


def report_bleu(translation: Path, reference: Path) -> None:
    hypotheses, references = ([text for _, text in read_lines(p)] for p in (translation, reference))
    metric = BLEU(tokenize="none", force=True)
    score = metric.corpus_score(hypotheses, [references])
    print(f"{reference.name}: {score}  {metric.get_signature()}", flush=True)


@click.command(help=__doc__)
@click.option("--train", **PAIR)
@click.option("--dev", **PAIR)
@click.option("--test", "tests", multiple=True, help="May be repeated.", **PAIR)
@click.option("--work", type=click.Path(file_okay=False, path_type=Path), required=True)
@click.option("--rounds", default=6, show_default=True, help="Most rounds of tuning.")
@click.option("--seed", default=1, show_default=True)
def main(
    train: Files, dev: Files, tests: Sequence[Files], work: Path, rounds: int, seed: int
) -> None:
    if len({source.name for source, _ in tests}) < len(tests):
        raise click.UsageError("The test sets need source files of different names.")
    claim(work, " ".join(map(str, (*train, *dev, rounds, seed))))
    untuned, tuned = work / "system" / "moses.ini", work / "tuned.ini"
    build = ["build", "--source", train[0], "--target", train[1], "--seed", seed]
    step(untuned, "hybrid-mt", *build, "-o", untuned.parent)
    tune = ["--ini", untuned, "--source", dev[0], "--ref", dev[1], "--rounds", rounds]
    tune += ["--seed", seed, "--decoder-flags", " ".join(CUBE_PRUNING)]
    step(tuned, "tune-weights", *tune, "-o", tuned)
    for source, reference in tests:
        translation = work / f"{source.name}.translated"
        decode = ["-f", tuned, "-i", source, *CUBE_PRUNING]
        step(translation, "hybrid-decoder", *decode, captures_output=True)
        report_bleu(translation, reference)


if __name__ == "__main__":
    main()
