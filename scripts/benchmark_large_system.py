"""Index a large synthetic system, and measure how `hybrid-decoder` then starts and translates.

The models hold the phrases and n-grams of a random parallel text whose words follow Zipf's law, so
a frequent word has tens of thousands of translations. The folder needs about 6 GB.
"""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

import click
import numpy as np
from benchmark_decoder import SAMPLE_INI
from processes import installed, measure

from moses_bridge.io.writing import atomic_text, write_lines

ORDER, VOCABULARY, BLOCK = 5, 300_000, 100_000
rng = np.random.default_rng(1)


class RandomText:
    """`ids[n - 1][i]` numbers the n-gram at position i; `firsts[n - 1]` says where each begins."""

    def __init__(self, tokens: np.ndarray, prefix: str) -> None:
        tokens[-ORDER:] = tokens[:ORDER]  # so the words of the last n-grams are 1-grams too
        self.tokens, self.ids, self.firsts = tokens, [], []
        self.words = np.array([f"{prefix}{number:x}" for number in range(VOCABULARY)], object)
        ids = np.zeros(len(tokens) - ORDER, np.int64)
        for offset in range(ORDER):
            keys = ids * VOCABULARY + tokens[offset:][: len(ids)]
            _, firsts, ids = np.unique(keys, return_index=True, return_inverse=True)
            self.ids.append(ids)
            self.firsts.append(firsts)

    def phrases(self, starts: np.ndarray, length: int) -> Iterator[str]:
        return map(" ".join, self.words[self.tokens[starts[:, None] + np.arange(length)]].tolist())


def zipf(count: int) -> np.ndarray:
    return (VOCABULARY ** rng.random(count)).astype(np.int64) - 1


def numbers(columns: int, low: float, high: float) -> np.ndarray:
    """A stock of fields with random scores."""
    rows = rng.uniform(low, high, (BLOCK, columns)).tolist()
    return np.array([" ".join(f"{value:.6g}" for value in row) for row in rows], object)


def write_tables(folder: Path, source: RandomText, target: RandomText, lines: int) -> None:
    scores, orientations = numbers(4, 0.001, 1), numbers(6, 0.05, 0.9)
    with (
        atomic_text(folder / "phrase-table.gz") as table,
        atomic_text(folder / "reordering-table.gz") as reordering,
    ):
        for length in range(1, ORDER + 1):
            keys = source.ids[length - 1] << 32 | target.ids[length - 1]
            starts = np.unique(keys, return_index=True)[1][:lines]
            lines -= len(starts)
            links = " ".join(f"{position}-{position}" for position in range(length))
            for block in np.array_split(starts, len(starts) // BLOCK + 1):
                sides = source.phrases(block, length), target.phrases(block, length)
                pairs = list(map("{} ||| {} ||| ".format, *sides))
                line = f"{{}}{{}} ||| {links} ||| 12 10 6 ||| |||\n".format
                table.write("".join(map(line, pairs, rng.choice(scores, len(block)))))
                chosen = rng.choice(orientations, len(block))
                reordering.write("".join(map("{}{}\n".format, pairs, chosen)))
    assert lines == 0


def write_model(path: Path, text: RandomText, ngrams: int) -> None:
    counts = [len(firsts) for firsts in text.firsts]
    counts[0] += 3
    counts[-1] = ngrams - sum(counts[:-1])
    assert 0 < counts[-1] <= len(text.firsts[-1])
    log_probs, backoffs = numbers(1, -4, -0.1), numbers(1, -1, 0)
    with atomic_text(path) as arpa:
        arpa.write("\\data\\\n" + "".join(f"ngram {n}={c}\n" for n, c in enumerate(counts, 1)))
        for order, (count, firsts) in enumerate(zip(counts, text.firsts, strict=True), 1):
            arpa.write(f"\n\\{order}-grams:\n")
            arpa.write("-6\t<unk>\n-99\t<s>\n-2\t</s>\n" if order == 1 else "")
            line = ("{}\t{}\t{}\n" if order < ORDER else "{}\t{}\n").format
            for block in np.array_split(firsts[:count], count // BLOCK + 1):
                first, last = (rng.choice(stock, len(block)) for stock in (log_probs, backoffs))
                arpa.write("".join(map(line, first, text.phrases(block, order), last)))
        arpa.write("\n\\end\\\n")


def write_system(folder: Path, size: int) -> None:
    tokens = zipf(size * 28 // 100)
    source = RandomText(tokens, "s")
    target = RandomText(np.where(rng.random(len(tokens)) < 0.6, tokens, zipf(len(tokens))), "t")
    write_tables(folder, source, target, size)
    write_model(folder / "lm.arpa.gz", target, size)
    stretches = list(source.phrases(rng.integers(len(tokens) - 2 * ORDER, size=6000), 4))
    write_lines(folder / "input", (" ".join(stretches[start::1000]) for start in range(1000)))
    (folder / "moses.ini").write_text(SAMPLE_INI.read_text())


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
@click.option(
    "--size",
    type=click.IntRange(50_000),
    default=20_000_000,
    help="Lines in each table, and n-grams.",
)
@click.option("--step", "steps", multiple=True, type=click.Choice(["index", "start", "translate"]))
def main(folder: Path, size: int, steps: tuple[str, ...]) -> None:
    if not (folder / "moses.ini").exists():
        folder.mkdir(exist_ok=True)
        write_system(folder, size)
    steps = steps or ("index", "start", "translate")
    write_lines(folder / "word", ["unknown"])
    decoder = [installed("hybrid-decoder"), "-threads", 1, "-search-algorithm", 1, "-cbp", 400]
    sample = [*decoder, "-f", SAMPLE_INI, "-i", folder / "word"]
    large = [*decoder, "-index", "always", "-f", folder / "moses.ini", "-i"]
    measure(sample)  # compiles the search if need be
    if "index" in steps:
        for index in folder.glob("*.decoder-index"):
            index.unlink()
        print(f"index               {measure([*large, folder / 'word']).summary()}")
        stored = sum(index.stat().st_size for index in folder.glob("*.decoder-index"))
        print(f"size of the indexes {stored / 2**20:,.0f} MiB")
    if "start" in steps:
        runs = [(measure(sample), measure([*large, folder / "word"])) for _ in range(5)]
        for name, own in zip(("sample", "large"), zip(*runs, strict=True), strict=True):
            wall, cpu = (median(run[column] for run in own) for column in (0, 1))
            print(f"start, {name:12} {wall:6.2f} s wall {cpu:6.2f} s CPU, the median of 5")
    if "translate" in steps:
        print(f"1,000 sentences     {measure([*large, folder / 'input']).summary()}")


if __name__ == "__main__":
    main()
