"""Compare `hybrid-decoder` with Moses on every kind of system and markup that it takes.

The kinds are made from one ordinary system, with a phrase table, a reordering table and an ARPA
model, and from the text of that model. Arguments after `--` go to both decoders.
"""

import os
import random
import re
import shlex
import tempfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import click
from benchmark_decoder import lines, list_gaps
from corpora import FILE
from processes import installed, measure, moses_root_option

from moses_bridge.formats.ini.ini_features import KENLM, REORDERING, TEXT_TABLE
from moses_bridge.formats.ini.ini_paths import with_absolute_paths
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.table.source_filter import SourceFilter
from moses_bridge.io.writing import write_lines

BINARIES = {
    "probing": "probing",
    "probing with rest costs": "-r '{lower}' probing",
    "trie": "trie",
    "quantised trie": "-q 8 -b 6 trie",
    "compressed trie": "-a 22 trie",
    "quantised, compressed trie": "-q 8 -b 8 -a 64 trie",
}
FACTORS = "input-factor=0 output-factor=0"


def cut(source: Path, output: str, keeps: Callable[[str], bool]) -> None:
    write_lines(output, filter(keeps, lines(source)))


def chance(text: str) -> int:
    """A number below 100 that depends only on the text."""
    return zlib.crc32(text.encode()) % 100


def write_models(ini: MosesIni, lm_text: Path, moses_root: Path) -> None:
    """Filter the tables, split the phrase table in two, and estimate and binarise the models."""
    paths = {feature.kind: feature.arguments.get("path", "") for feature in ini.features}
    needed = SourceFilter(tuple(line.split()) for line in lines(Path("plain")))
    for kind, name in ((TEXT_TABLE, "table"), (REORDERING, "reordering")):
        cut(Path(paths[kind]), name, lambda line: tuple(line.split(" |||")[0].split()) in needed)
    cut(
        Path("table"), "most", lambda line: chance(line.split(" |||")[0]) < 85 and chance(line) < 90
    )
    rows = [line.split(" ||| ") for line in lines(Path("table")) if chance(line) >= 25]
    write_lines("other", (f"{s} ||| {t} ||| {' '.join(p.split()[1:3])}" for s, t, p, *_ in rows))
    rows = [line.split(" ||| ") for line in lines(Path("reordering"))]
    write_lines("by-source", (f"{s} ||| {' '.join(p.split()[:2])}" for s, _, p in rows))
    write_lines("text", lines(lm_text))
    for order in range(1, 6):
        options = ["-o", order, "-S", "200M", "--text", "text", "--arpa", f"{order}.arpa"]
        measure([moses_root / "bin/lmplz", *options])
    for number, options in enumerate(BINARIES.values()):
        arguments = shlex.split(options.format(lower="1.arpa 2.arpa 3.arpa 4.arpa"))
        measure([moses_root / "bin/build_binary", *arguments, "5.arpa", f"{number}.binary"])


def write_markup(references: list[str]) -> None:
    """Give spans random translations from the table and the reference; add walls and zones."""
    rng, targets = random.Random(1), {}
    for line in lines(Path("table")):
        source, target, *_ = line.split(" ||| ")
        targets.setdefault(source, []).append(target)

    def with_translations(words: list[str], reference: str) -> Iterator[str]:
        while words:
            length = rng.choice([1, 1, 2, 3])
            span, words = " ".join(words[:length]), words[length:]
            if rng.random() < 0.25:
                choices = targets.get(span, []) if rng.random() < 0.7 else []
                choices = [t for t in choices if t in reference] or choices or reference.split()
                given = rng.choices(choices, k=rng.choice([1, 1, 2]))
                prob = "||".join(f"{rng.uniform(0.05, 1):.2f}" for _ in given)
                prob = f' prob="{prob}"' if rng.random() < 0.7 else ""
                span = f'<n translation="{"||".join(given)}"{prob}>{span}</n>'
            yield span

    def with_walls(pieces: list[str]) -> list[str]:
        pieces = [piece + " <wall/>" * (rng.random() < 0.12) for piece in pieces]
        for _ in range(2):
            start = rng.randrange(len(pieces))
            span = slice(start, start + rng.randint(2, 4))
            pieces[span] = [f"<zone> {' '.join(pieces[span])} </zone>"]
        return pieces

    sentences = [line.split() for line in lines(Path("plain"))]
    marked = list(map(list, map(with_translations, sentences, references)))
    write_lines("marked", map(" ".join, marked))
    write_lines("walled", map(" ".join, map(with_walls, sentences)))
    write_lines("marked-and-walled", map(" ".join, map(with_walls, marked)))


def cases(ini: MosesIni) -> Iterator[tuple[str, str, str, str]]:
    """Each kind's name, ini, input and switches."""
    files = {TEXT_TABLE: "table", REORDERING: "reordering", KENLM: "0.binary"}
    for feature in ini.features:
        if feature.kind in files:
            ini = ini.with_feature(feature, {"path": files[feature.kind]})
    base = "\n".join([*ini.lines, ""])

    def adding(text: str, feature: str, weights: str) -> str:
        return f"{text}[feature]\n{feature}\n[weight]\n{weights}\n"

    yield "ARPA", base.replace("0.binary", "5.arpa"), "plain", ""
    for number, name in enumerate(BINARIES):
        yield name, base.replace("0.binary", f"{number}.binary"), "plain", ""
    several = adding(base, "KENLM name=B path=2.arpa oov-feature=1", "B= -0.02 -0.1")
    yield (
        "three language models",
        adding(several, "KENLM name=C path=5.binary", "C= 0.03"),
        "plain",
        "",
    )
    second = f"{TEXT_TABLE} name=T num-features=2 path=other table-limit=15 {FACTORS}"
    two = adding(base.replace("path=table", "path=most"), second, "T= 0.08 0.15")
    yield "either table", two + "[mapping]\n1 T 1\n", "plain", ""
    yield "both tables", two + "[mapping]\n0 T 1\n", "plain", ""
    yield "back-off", two + "[mapping]\n1 T 1\n[decoding-graph-backoff]\n0\n2\n", "plain", ""
    yield "no reordering model", re.sub(f"(?m)^{REORDERING}.*$", "", base), "plain", ""
    second = f"{REORDERING} name=R type=wbe-monotonicity-forward-f path=by-source input-factor=0"
    yield (
        "two reordering models",
        adding(base, f"{second} num-features=2", "R= 0.05 0.02"),
        "plain",
        "",
    )
    for mode in ("exclusive", "inclusive", "constraint", "ignore", "pass-through"):
        yield mode, base, "no-bars" if mode == "pass-through" else "marked", f"-xml-input {mode}"
    yield "walls and zones", base, "walled", "-xml-input exclusive"
    yield "translations, walls and zones", base, "marked-and-walled", "-xml-input exclusive"
    yield "walls at punctuation", base, "plain", "-monotone-at-punctuation"


@click.command(help=__doc__)
@click.option("--ini", type=FILE, required=True)
@click.option("--source", type=FILE, required=True)
@click.option("--ref", type=FILE, required=True)
@click.option("--lm-text", type=FILE, required=True)
@click.option("--sentences", default=100)
@click.option("--only", default="", help="A pattern for the names of the kinds to compare.")
@click.option("--work-dir", type=Path, help="Keeps the models for another run.")
@moses_root_option
@click.argument("flags", nargs=-1)
def main(
    ini: Path,
    source: Path,
    ref: Path,
    lm_text: Path,
    sentences: int,
    only: str,
    work_dir: Path | None,
    moses_root: Path,
    flags: tuple[str, ...],
) -> None:
    system = with_absolute_paths(MosesIni.read(ini), ini.parent)
    with tempfile.TemporaryDirectory() as temporary:
        (folder := work_dir or Path(temporary)).mkdir(exist_ok=True)
        os.chdir(folder)
        if not Path("no-bars").exists():
            write_lines("plain", lines(source, sentences))
            write_models(system, lm_text, moses_root)
            write_markup(lines(ref, sentences))
            write_lines("no-bars", (line.replace("||", " ") for line in lines(Path("marked"))))
        print(
            "| Kind | Equal translations | Moses's derivations in our lists | Largest difference |"
        )
        for name, text, source_name, switches in cases(system):
            if re.search(only, name):
                Path("moses.ini").write_text(text)
                arguments = ["-f", "moses.ini", "-i", source_name, *switches.split(), *flags]
                print(f"| {name} | {compare(arguments, moses_root)} |", flush=True)


def compare(arguments: list[str], moses_root: Path) -> str:
    decoders = {"ours": [installed("hybrid-decoder"), "-index", "never"]}
    for label, decoder in (decoders | {"moses": [moses_root / "bin/moses"]}).items():
        nbest = [
            "-n-best-list",
            f"{label}.nbest",
            20,
            "distinct",
            "-include-segmentation-in-n-best",
        ]
        measure([*decoder, *arguments, *nbest, "-threads", 1], stdout=Path(f"{label}.best"))
    equal = list(map(str.__eq__, lines(Path("ours.best")), lines(Path("moses.best"))))
    gaps, count = list_gaps(Path("ours.nbest"), Path("moses.nbest"))
    return f"{sum(equal)} of {len(equal)} | {len(gaps):,} of {count:,} | {gaps.max():g}"


if __name__ == "__main__":
    main()
