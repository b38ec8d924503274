"""Train each default preset on a synthetic reordering task, and count exact translations."""

import tempfile
import time
from pathlib import Path

import click
from reordering_task import exact_matches, write_task

import phrase_scorer
from phrase_scorer.models.architectures import ARCHITECTURES


@click.command(help=__doc__)
@click.argument("architectures", nargs=-1)
@click.option("--max-minutes", default=2.5)
@click.option("--threads", default=1)
def main(architectures: tuple[str, ...], max_minutes: float, threads: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_task(folder, {"train": 4000, "dev": 200, "test": 500})
        for architecture in architectures or (name for name in ARCHITECTURES if name != "cslm"):
            started = time.perf_counter()
            model = phrase_scorer.train(
                architecture,
                folder / architecture,
                source=folder / "train.source",
                target=folder / "train.target",
                dev_source=folder / "dev.source",
                dev_target=folder / "dev.target",
                max_minutes=max_minutes,
                threads=threads,
            )
            seconds = time.perf_counter() - started
            phrase_scorer.translate(model, folder / "test.source", folder / "out", threads=threads)
            share = exact_matches(folder / "out", folder / "test.target")
            print(f"{architecture:10} {share:6.1%} exact after {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main()
