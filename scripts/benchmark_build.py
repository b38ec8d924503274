"""Time `hybrid-mt build` against Moses's `train-model.perl`, and compare their files.

Both start from the same word alignment, so `train-model.perl` starts at step 4. Our time includes
the language model. Moses makes that with `lmplz`, which is timed separately.
"""

import math
import tempfile
from collections.abc import Iterator, Sequence
from itertools import starmap
from pathlib import Path

import click
import kenlm
from corpora import FILE
from processes import installed, measure, moses_root_option

from moses_bridge.core.parallel import thread_count
from moses_bridge.formats.table.phrase_table import Entry, EntryParser
from moses_bridge.io.reading import read_lines
from moses_bridge.io.writing import write_lines

ORDER = 5


def timed(name: str, command: Sequence[object], folder: Path) -> None:
    print(f"{name:18} {measure(command, cwd=folder).summary()}", flush=True)


def run_moses(root: Path, folder: Path) -> None:
    lmplz = [root / "bin/lmplz", "-o", ORDER, "-S", "256M", "-T", "."]
    timed("lmplz", [*lmplz, "--text", "train.e", "--arpa", "lm.arpa"], folder)
    trainer = [root / "scripts/training/train-model.perl", "-root-dir", folder, "-first-step", 4]
    trainer += ["-corpus", folder / "train", "-f", "f", "-e", "e", "-cores", thread_count(None)]
    trainer += ["-alignment-file", folder / "train", "-alignment", "align", "-parallel"]
    trainer += ["-reordering", "msd-bidirectional-fe", "-lm", f"0:{ORDER}:{folder / 'lm.arpa'}:8"]
    (folder / "model").mkdir()
    timed("train-model.perl", trainer, folder)


def read_entries(table: Path) -> Iterator[Entry]:
    """Unlike `read_table`, this takes a reordering table too."""
    return filter(None, starmap(EntryParser(table).parse, read_lines(table)))


def compare_tables(ours: Path, theirs: Path) -> None:
    """Compare two tables line by line. They must be sorted in the same order."""
    total = close = identical = 0
    for our, their in zip(read_entries(ours), read_entries(theirs), strict=True):
        total += 1
        same_line = our.fields == their.fields
        identical += same_line
        close += same_line or (
            (our.source, our.target) == (their.source, their.target)
            and all(abs(a - b) <= 0.01 * b for a, b in zip(our.scores, their.scores, strict=True))
        )
    print(f"{ours.name}: {total:,} pairs, {close:,} within 1%, {identical:,} identical lines")


def perplexity(model_path: Path, text: Path) -> float:
    """Perplexity per word, counting unknown words and the end of each sentence."""
    config = kenlm.Config()
    config.show_progress = False
    config.arpa_complain = kenlm.ARPALoadComplain.NONE
    model = kenlm.Model(str(model_path), config)
    scores = [score for _, line in read_lines(text) for score, _, _ in model.full_scores(line)]
    return 10 ** (-math.fsum(scores) / len(scores))


@click.command(help=__doc__)
@click.option("--source", type=FILE, required=True)
@click.option("--target", type=FILE, required=True)
@click.option("--alignment", type=FILE, required=True)
@click.option("--held-out", type=FILE, required=True, help="Target text, for perplexity.")
@moses_root_option
def main(source: Path, target: Path, alignment: Path, held_out: Path, moses_root: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for path, suffix in ((source, "f"), (target, "e"), (alignment, "align")):
            write_lines(folder / f"train.{suffix}", (line for _, line in read_lines(path)))
        build = [installed("hybrid-mt"), "build", "--order", ORDER]
        build += ["--source", "train.f", "--target", "train.e", "--alignment", "train.align"]
        timed("hybrid-mt build", [*build, "-o", "ours"], folder)
        run_moses(moses_root, folder)
        ours, theirs = folder / "ours", folder / "model"
        compare_tables(ours / "phrase-table.gz", theirs / "phrase-table.gz")
        compare_tables(ours / "reordering-table.gz", next(theirs.glob("reordering-table*.gz")))
        print(f"perplexity, ours:  {perplexity(ours / 'lm.arpa.gz', held_out):.4f}")
        print(f"perplexity, lmplz: {perplexity(folder / 'lm.arpa', held_out):.4f}")


if __name__ == "__main__":
    main()
