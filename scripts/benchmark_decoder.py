"""Time `hybrid-decoder` against Moses, and compare their translations and feature values.

Both get the same ini and write distinct n-best lists. The times include loading the models.
Arguments after `--` go to both decoders.
"""

import tempfile
from collections import defaultdict
from itertools import islice
from pathlib import Path

import click
import numpy as np
from corpora import FILE, bleu
from processes import installed, measure, moses_root_option

from moses_bridge.formats.ini.ini_paths import with_absolute_paths
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.nbest.nbest_lines import read_nbest
from moses_bridge.io.reading import read_lines
from moses_bridge.io.writing import write_lines

SAMPLE_INI = Path(__file__).resolve().parent.parent / "phrase_scorer/experiment/sample/moses.ini"


def lines(path: Path, count: int | None = None) -> list[str]:
    return [line.rstrip(" ") for _, line in islice(read_lines(path), count)]


def compare_translations(ours: Path, theirs: Path, reference: Path) -> None:
    equal = [our == their for our, their in zip(lines(ours), lines(theirs), strict=True)]
    print(f"equal translations: {sum(equal):,} of {len(equal):,}")
    print(f"BLEU: {bleu(ours, reference)}, Moses {bleu(theirs, reference)}")


def list_gaps(our_list: Path, their_list: Path) -> tuple[np.ndarray, int]:
    """For each derivation in both lists, the largest difference in a feature or the total.

    Derivations match by sentence, words and segmentation. Also gives the length of Moses's list.
    """
    ours, theirs = defaultdict(list), [line.hypothesis for line in read_nbest(their_list)]
    for _, h, *_ in read_nbest(our_list):
        ours[h.sentence, h.words, h.extra].append((*h.dense, h.total))
    gaps = [
        abs(np.subtract(alike, (*h.dense, h.total))).max(axis=1).min()
        for h in theirs
        if (alike := ours.get((h.sentence, h.words, h.extra)))
    ]
    return np.round(gaps, 9), len(theirs)


def compare_lists(our_list: Path, their_list: Path) -> None:
    gaps, count = list_gaps(our_list, their_list)
    print(f"Moses's derivations that are in our lists: {len(gaps):,} of {count:,}")
    print(f"a feature or total off by over 1e-3: {(gaps > 1e-3).sum()}; at most {gaps.max()}")


@click.command(help=__doc__)
@click.option("--ini", type=FILE, required=True)
@click.option("--source", type=FILE, required=True)
@click.option("--ref", type=FILE, required=True)
@click.option("--sentences", type=click.IntRange(1), help="Translate only this many sentences.")
@click.option("--size", default=100, help="Length of the n-best lists.")
@click.option("--threads", default=1)
@click.option("--filter/--no-filter", "filtered", default=True, help="Filter the tables first.")
@moses_root_option
@click.argument("flags", nargs=-1)
def main(
    ini: Path,
    source: Path,
    ref: Path,
    sentences: int | None,
    size: int,
    threads: int,
    filtered: bool,
    moses_root: Path,
    flags: tuple[str, ...],
) -> None:
    ours = installed("hybrid-decoder")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_lines(folder / "input", lines(source, sentences))
        write_lines(folder / "reference", lines(ref, sentences))
        with_absolute_paths(MosesIni.read(ini), ini.parent).write(folder / "moses.ini")
        if filtered:
            script = moses_root / "scripts/training/filter-model-given-input.pl"
            measure(["perl", script, "filtered", "moses.ini", "input"], cwd=folder)
        # Fill numba's cache first, so that the timed run does not compile the search.
        write_lines(folder / "word", ["the"])
        measure([ours, "-f", SAMPLE_INI, "-i", "word"], cwd=folder)
        arguments = ["-f", "filtered/moses.ini" if filtered else "moses.ini", *flags]
        arguments += ["-i", "input", "-threads", str(threads), "-include-segmentation-in-n-best"]
        for label, decoder in (("ours", ours), ("moses", moses_root / "bin/moses")):
            command = [decoder, *arguments, "-n-best-list", f"{label}.nbest", size, "distinct"]
            run = measure(command, cwd=folder, stdout=folder / f"{label}.best")
            print(f"{decoder.name:14} {run.summary()}", flush=True)
        compare_translations(folder / "ours.best", folder / "moses.best", folder / "reference")
        compare_lists(folder / "ours.nbest", folder / "moses.nbest")


if __name__ == "__main__":
    main()
