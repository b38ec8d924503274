"""Peak memory of `phrase-score` on the first tenth of a table, and on all of it.

python scripts/benchmark_memory.py --model DIR --table TABLE
"""

import os
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import click

from moses_bridge.reading import read_lines
from moses_bridge.writing import write_lines


def measure(table: Path, model: str, output: Path, threads: int) -> float:
    program = Path(sys.executable).with_name("phrase-score")
    started = time.perf_counter()
    process = subprocess.Popen(
        [program, table, "--model", model, "-o", output, "--threads", str(threads), "--quiet"]
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException("phrase-score failed")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    seconds, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    print(f"{table.name}: {megabytes:.0f} MB, {seconds:.0f} s, {cpu:.0f} s of CPU", flush=True)
    return megabytes


@click.command(help=__doc__)
@click.option("--model", required=True)
@click.option("--table", required=True, type=Path)
@click.option("--threads", default=2)
def main(model: str, table: Path, threads: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        tenth, output = Path(folder, "tenth.gz"), Path(folder, "scored.gz")
        count = sum(1 for _ in read_lines(table))
        write_lines(tenth, (line for _, line in islice(read_lines(table), round(count / 10))))
        small, large = (measure(path, model, output, threads) for path in (tenth, table))
    print(f"growth: {large / small - 1:+.1%}")


if __name__ == "__main__":
    main()
