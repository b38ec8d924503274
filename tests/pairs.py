"""Made-up pairs, and writing them in each format as its tools do."""

import csv
import random
from itertools import product
from pathlib import Path
from xml.sax.saxutils import escape

_WHO = {"The cat": "Le chat", "The man": "L\u2019homme", "Anna": "Anna", "A dog": "Un chien"}
_DOES = {"sees": "voit", "likes": "aime", "finds": "trouve", "wants": "veut"}
_WHAT = {
    "the cat": "le chat",
    "the man": "l\u2019homme",
    "a dog": "un chien",
    "{} books": "{} livres",
    '"the end"': "«\xa0la fin\xa0»",
}
_ENDS = {".": ".", "?": "\u202f?"}


def sentences():
    """160 English sentences in French, and a second translation of those that hold `wants`."""
    pairs = []
    for number, parts in enumerate(product(*(own.items() for own in (_WHO, _DOES, _WHAT, _ENDS)))):
        pair = [("{} {} {}{}".format(*side)).format(number) for side in zip(*parts, strict=True)]
        pairs.append(tuple(pair))
        if "wants" in pair[0]:
            pairs.append((pair[0], pair[1].replace("veut", "désire")))
    return pairs


def spellings(count):
    """Old and new words, of which the new ones have `š` for `sh`, and no `h` at the end."""
    chance = random.Random(1)
    parts = (chance.choices(["sh", "a", "ko", "n", "e\u0301", "|", "_"], k=4) for _ in range(count))
    old = [word + chance.choice(["", "", "oh"]) for word in map("".join, parts)]
    return [(word, word.replace("sh", "š").removesuffix("h")) for word in old]


def write_tsv(path, pairs):
    Path(path).write_text("".join(f"{source}\t{target}\n" for source, target in pairs))


def write_csv(path, pairs):
    with Path(path).open("w", encoding="utf-8-sig", newline="") as file:
        rows = ((number, target, source) for number, (source, target) in enumerate(pairs))
        csv.writer(file).writerows([("id", "French", "English"), *rows])


def write_tmx(path, pairs):
    units = (
        f'<tu><tuv xml:lang="FR-FR"><seg>{escape(target)}</seg></tuv>'
        f'<tuv xml:lang="EN-US"><seg>{escape(source)}</seg></tuv></tu>\r\n'
        for source, target in pairs
    )
    head = '<?xml version="1.0" encoding="UTF-16"?>\r\n<!DOCTYPE tmx SYSTEM "tmx14.dtd">\r\n'
    text = f'{head}<tmx version="1.4"><header/><body>{"".join(units)}</body></tmx>'
    Path(path).write_bytes(text.encode("utf-16"))


def write_po(path, pairs):
    lines = ['msgid ""', 'msgstr "Language: fr\\nContent-Type: text/plain; charset=UTF-8\\n"']
    for number, pair in enumerate(pairs):
        source, target = (text.replace("\\", "\\\\").replace('"', '\\"') for text in pair)
        lines += "", f'msgctxt "{number}"', f'msgid "{source}"', f'msgstr "{target}"'
    Path(path).write_text("\n".join(lines) + "\n")


WRITERS = {"tsv": write_tsv, "csv": write_csv, "tmx": write_tmx, "po": write_po}
