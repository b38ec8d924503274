"""Measure the handling of real text: tags, capitals, and running text in old spellings."""

import json
import random
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path

import click
import regex
import sacrebleu
from corpora import FILE, FOLDER
from lxml import etree
from rapidfuzz.distance import Levenshtein

from moses_bridge.building.align import align
from moses_bridge.core.encoded_text import EncodedText
from moses_bridge.io.writing import write_lines
from moses_bridge.text.tag_placement import AlignedPiece
from moses_bridge.text.text_pipeline import TextPipeline
from phrase_scorer import Request, build_from_pairs, load
from phrase_scorer.translators.drafts import token_ranges

WORK = click.option("--work", type=Path, required=True, help="Keeps systems and alignments.")
LANGUAGE = click.option("--language", default="de")


@click.group(help=__doc__)
def main() -> None:
    pass


def tagged_pairs(folder: Path, language: str) -> list[tuple[str, str]]:
    def lines(code: str) -> chain[str]:
        return chain(*(f.read_text("utf-8").splitlines() for f in sorted(folder.glob(f"*.{code}"))))

    return list(zip(lines("en"), lines(language), strict=True))


def parsed(line: str) -> etree._Element:
    return etree.fromstring(f"<line>{line}</line>")


def enclosed(line: str) -> dict[tuple[str, int], tuple[int, int]]:
    """For the line and each pair of tags: the number of letters before it and inside it."""
    places, seen = {}, Counter[str]()
    for element in parsed(line).iter("line", "g"):
        before, inside = (
            len("".join("".join(element.xpath(path)).split()))
            for path in ("preceding::text()", ".//text()")
        )
        seen[name := element.get("id", "")] += 1
        places[name, seen[name]] = before, inside
    return places


def nesting(line: str) -> list[list[str]]:
    elements = parsed(line).iterdescendants()
    return sorted([f"{e.tag}{e.get('id')}" for e in (e, *e.iterancestors())] for e in elements)


@main.command()
@click.argument("folder", type=FOLDER)
@LANGUAGE
@WORK
def placement(folder: Path, language: str, work: Path) -> None:
    """Put the source's tags into the reference's words, by the links of `build`'s aligner."""
    pairs = tagged_pairs(folder, language)
    pipeline = TextPipeline.learn("raw", ("en", language), pairs)
    plains = [[pipeline.plain(line, "markup") for line in pair] for pair in pairs]
    sentences = [pipeline.plain_sentence(source.text) for source, _ in plains]
    targets = [pipeline.reference(t.text, s) for (_, t), s in zip(plains, sentences, strict=True)]
    work.mkdir(parents=True, exist_ok=True)
    if not (file := work / f"links.{language}.json").exists():
        sides = (EncodedText.of(side).ids for side in ([s.words for s in sentences], targets))
        links = align(*sides, seed=1, threads=1, chains=1)
        file.write_text(json.dumps(list(links)))
    counts = Counter[tuple[str, bool]]()
    rows = zip(plains, sentences, targets, json.loads(file.read_text()), strict=True)
    for number, ((source, target), sentence, words, links) in enumerate(rows):
        ours = token_ranges(sentence.words, sentence, source.text)
        theirs = token_ranges(words, sentence, target.text)
        ranges = [(ours[i], theirs[j]) for i, j in links if ours[i] and theirs[j]]
        piece = AlignedPiece((0, len(source.text)), (0, len(target.text)), ranges)
        placed = enclosed(source.arguments.unnumbered(source.marked_up(target.text, [piece])))
        wanted, given = enclosed(target.original), enclosed(source.original)
        line = given.pop(("", 1))
        half = "even lines" if number % 2 else "odd lines"
        for tag, place in given.items():
            for kind in ("all pairs", *["pairs around a part of the line"] * (place != line)):
                counts[f"{half}, {kind}", placed[tag] == wanted.get(tag)] += 1
    for name in sorted({name for name, _ in counts}):
        total = counts[name, True] + counts[name, False]
        print(f"{name}: {counts[name, True] / total:.1%} of {total:,} placed exactly")


@main.command()
@click.argument("folder", type=FOLDER)
@LANGUAGE
@WORK
@click.option("--model", help="By default, a system is built from the odd lines.")
@click.option("--every", default=1, help="Take only every so many of the even lines.")
def markup(folder: Path, language: str, work: Path, model: str | None, every: int) -> None:
    """Translate the even lines with their tags, without them, and in capitals."""
    pairs, languages = (
        tagged_pairs(folder, language),
        {"source_lang": "en", "target_lang": language},
    )
    if not model and not Path(model := str(work / language / "moses.ini")).exists():
        work.mkdir(parents=True, exist_ok=True)
        for side, lines in zip(("en", language), zip(*pairs[::2], strict=True), strict=True):
            write_lines(work / f"train.{side}", lines)
        sides = {"source": work / "train.en", "target": work / f"train.{language}"}
        build_from_pairs((), work / language, **sides, **languages, raw=True, threads=1)
    translator = load(model, **(languages if model.startswith("hf:") else {}))
    sources, references = zip(*pairs[1 :: 2 * every], strict=True)

    def untagged(lines: Iterable[str]) -> list[str]:
        return [
            " ".join(etree.tostring(parsed(line), method="text", encoding=str).split())
            for line in lines
        ]

    def chrf(lines: Iterable[str], case: Callable[[str], str] = str) -> str:
        wanted = list(map(case, untagged(references)))
        return f"{sacrebleu.corpus_chrf(list(lines), [wanted]).score:.2f}"

    results = translator.translate_requests(Request(line, format="markup") for line in sources)
    tagged, plain = [result.text for result in results], untagged(sources)
    whole = sum(map(list.__eq__, map(nesting, tagged), map(nesting, sources)))
    print(f"well formed, with every tag and the same nesting: {whole:,} of {len(sources):,}")
    usual = translator.translate(plain)
    print(f"chrF with tags {chrf(untagged(tagged))}, without {chrf(usual)}")
    upper = translator.translate([line.upper() for line in plain])
    scores = chrf(upper, str.upper), chrf(map(str.upper, usual), str.upper)
    print("chrF in capitals {}; translated first and then put in capitals {}".format(*scores))


@main.command()
@click.argument("model", type=Path)
@click.argument("pairs", type=FILE)
def spelling(model: Path, pairs: Path) -> None:
    """Make running text of a list of words, with capitals and punctuation, and normalise it."""
    rows = [line.split("\t") for line in pairs.read_text("utf-8").splitlines()]
    translator, draw = load(model), random.Random(1)
    alone = translator.translate([old for old, _ in rows])
    right = sum(new == wanted for new, (_, wanted) in zip(alone, rows, strict=True))
    print(f"word by word: {right / len(rows):.2%} of {len(rows):,}")
    lines, wanted = [], []
    for start in range(0, len(rows), 12):
        marks = [*draw.choices([" ", ", ", "; ", ": "], [20, 3, 1, 1], k=11), draw.choice(".!?")]
        for side, words in zip(
            (lines, wanted), zip(*rows[start : start + 12], strict=True), strict=True
        ):
            first = regex.sub(r"^\p{Ll}", lambda letter: letter[0].upper(), words[0])
            side.append(list(map(str.__add__, (first, *words[1:]), marks)))
    outputs = translator.translate(["".join(line) for line in lines])
    right = 0
    for output, words in zip(outputs, wanted, strict=True):
        steps = Levenshtein.editops("".join(words).split(" "), output.split(" "))
        owners = [n for n, word in enumerate(words) for _ in range(max(word.count(" "), 1))]
        right += len(words) - len({owners[min(step.src_pos, len(owners) - 1)] for step in steps})
    print(f"in running text, with case and punctuation: {right / len(rows):.2%}")


if __name__ == "__main__":
    main()
