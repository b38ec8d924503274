"""Build and tune a phrase-based system without Moses, and print its BLEU on the test sets.

Each step's output is kept in the work folder, so the same command resumes after the last finished
step. Use a new folder for other data or settings.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from corpora import FILE, bleu
from processes import installed, measure

from moses_bridge.io.writing import write_lines

CUBE_PRUNING = ("-search-algorithm", "1", "-cube-pruning-pop-limit", "400")
PAIR: dict[str, Any] = {"type": (FILE, FILE), "required": True, "metavar": "SOURCE TARGET"}

Files = tuple[Path, Path]


def step(output: Path, program: str, *arguments: object, to_stdout: bool = False) -> None:
    """Run one of our commands unless `output` exists. With `to_stdout`, it prints its output."""
    if output.exists():
        print(f"{program}: keeping {output}", flush=True)
        return
    partial = output.with_name(f"{output.name}.partial") if to_stdout else None
    run = measure([installed(program), *arguments], stdout=partial, capture=False)
    if partial:
        partial.replace(output)
    print(f"{program}: {output} {run.summary()}", flush=True)


def claim(work: Path, settings: str) -> None:
    """Record the settings in the work folder, and refuse one that was made with others."""
    record = work / "settings.txt"
    if record.exists() and record.read_text("utf-8") != settings + "\n":
        raise click.UsageError(f"{work} holds a run with other settings; give a new folder.")
    work.mkdir(parents=True, exist_ok=True)
    write_lines(record, [settings])


@click.command(help=__doc__)
@click.option("--train", **PAIR)
@click.option("--dev", **PAIR)
@click.option("--test", "tests", multiple=True, help="May be repeated.", **PAIR)
@click.option("--work", type=click.Path(file_okay=False, path_type=Path), required=True)
@click.option("--rounds", default=6, show_default=True, help="The limit on tuning rounds.")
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
        step(translation, "hybrid-decoder", *decode, to_stdout=True)
        print(f"{reference.name}: BLEU {bleu(translation, reference)}", flush=True)


if __name__ == "__main__":
    main()
