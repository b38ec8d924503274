"""Time `hybrid-decoder` beside Moses on one system, and compare their translations and features.

Both get the same ini and write distinct n-best lists; the times include loading the models.
Arguments after `--` go to both decoders. MOSES_ROOT names a built Moses.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import click
import numpy as np
from sacrebleu import BLEU

from moses_bridge.formats.ini.ini_paths import with_absolute_paths
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.nbest.nbest_lines import read_nbest
from moses_bridge.io.reading import read_lines
from moses_bridge.io.writing import write_lines

FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)
SAMPLE_INI = Path(__file__).resolve().parent.parent / "phrase_scorer/experiment/sample/moses.ini"


def measure(command: Sequence[object], output: Path) -> tuple[float, float, float]:
    """Run a command in the output's folder. Return wall seconds, CPU seconds and peak MiB."""
    errors = output.with_suffix(".log")
    with output.open("wb") as stdout, errors.open("wb") as stderr:
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), cwd=output.parent, stdout=stdout, stderr=stderr
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        raise click.ClickException(errors.read_text(errors="replace")[-2000:])
    peak = usage.ru_maxrss / 1024 ** (1 + (sys.platform == "darwin"))
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak


def lines(path: Path, count: int | None = None) -> list[str]:
    return [line.rstrip(" ") for _, line in islice(read_lines(path), count)]


def compare_translations(ours: list[str], theirs: list[str], references: list[str]) -> None:
    equal = sum(our == their for our, their in zip(ours, theirs, strict=True))
    print(f"equal translations: {equal:,} of {len(theirs):,}")
    bleu = BLEU(tokenize="none", force=True)
    our_bleu, their_bleu = (bleu.corpus_score(text, [references]).score for text in (ours, theirs))
    print(f"BLEU: {our_bleu:.2f}, Moses {their_bleu:.2f}")


def compare_lists(our_list: Path, their_list: Path) -> None:
    """A derivation is known by its sentence, its words and its segmentation."""
    ours, theirs = (
        {(h.sentence, h.words, h.extra): (*h.dense, h.total) for _, h, _ in read_nbest(path)}
        for path in (our_list, their_list)
    )
    gaps = np.array([np.subtract(ours[key], theirs[key]) for key in ours.keys() & theirs.keys()])
    largest = abs(gaps).max(axis=1).round(9)
    print(f"derivations: {len(ours):,}, Moses {len(theirs):,}, in both lists {len(gaps):,}")
    print(f"a feature or total off by over 1e-3: {(largest > 1e-3).sum()}; at most {largest.max()}")


@click.command(help=__doc__)
@click.option("--ini", type=FILE, required=True)
@click.option("--source", type=FILE, required=True)
@click.option("--ref", type=FILE, required=True)
@click.option("--sentences", type=click.IntRange(1), help="Use only the first so many.")
@click.option("--size", default=100, help="Length of the n-best lists.")
@click.option("--threads", default=1)
@click.option("--filter/--no-filter", "filtered", default=True, help="Filter the tables first.")
@click.option("--moses-root", type=click.Path(exists=True), envvar="MOSES_ROOT", required=True)
@click.argument("flags", nargs=-1)
def main(
    ini: Path,
    source: Path,
    ref: Path,
    sentences: int | None,
    size: int,
    threads: int,
    filtered: bool,
    moses_root: str,
    flags: tuple[str, ...],
) -> None:
    root, ours = Path(moses_root).resolve(), Path(sys.executable).with_name("hybrid-decoder")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_lines(folder / "input", lines(source, sentences))
        with_absolute_paths(MosesIni.read(ini), ini.parent).write(folder / "moses.ini")
        if filtered:
            script = root / "scripts/training/filter-model-given-input.pl"
            measure(["perl", script, "filtered", "moses.ini", "input"], folder / "filter.out")
        arguments = ["-f", "filtered/moses.ini" if filtered else "moses.ini", *flags]
        write_lines(folder / "word", ["the"])
        measure([ours, "-f", SAMPLE_INI, "-i", "word"], folder / "compile.out")  # if not yet cached
        arguments += ["-i", "input", "-threads", str(threads), "-include-segmentation-in-n-best"]
        for decoder in (ours, root / "bin/moses"):
            command = [
                decoder,
                *arguments,
                "-n-best-list",
                f"{decoder.name}.nbest",
                size,
                "distinct",
            ]
            wall, cpu, peak = measure(command, folder / f"{decoder.name}.best")
            print(f"{decoder.name:14} {wall:6.1f} s wall {cpu:6.1f} s CPU {peak:6.0f} MiB")
        translations = lines(folder / "hybrid-decoder.best"), lines(folder / "moses.best")
        compare_translations(*translations, lines(ref, sentences))
        compare_lists(folder / "hybrid-decoder.nbest", folder / "moses.nbest")


if __name__ == "__main__":
    main()
