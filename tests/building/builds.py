"""Running `hybrid-mt build` on small texts, and reading what it wrote."""

from pathlib import Path

from xopen import xopen

from tests.support import run

MODELS = ("phrase-table.gz", "reordering-table.gz", "lm.arpa.gz")

SOURCE = "the café is open\nthe black cat\na cat\n"
TARGET = "le café est ouvert\nle chat noir\nun chat\n"
LINKS = "0-0 1-1 2-2 3-3\n0-0 2-1 1-2\n0-0 1-1\n"


def build(*options, source=SOURCE, target=TARGET, links=LINKS, output="system", **keywords):
    """Build from text or bytes. With `links=None` the words are aligned by the command."""
    arguments = []
    for name, content in {"source": source, "target": target, "alignment": links}.items():
        if content is not None:
            Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
            arguments += [f"--{name}", name]
    return run("hybrid-mt", "build", *arguments, "-o", output, *options, **keywords)


def lines_of(path):
    with xopen(path, "rb", threads=0) as stream:
        return stream.read().split(b"\n")[:-1]


def models_in(folder):
    return [lines_of(Path(folder, name)) for name in MODELS]


def read_arpa(path):
    """{n-gram: (log10 probability, log10 back-off)}"""
    rows = [line.decode().split("\t") for line in lines_of(path) if b"\t" in line]
    return {
        tuple(text.split(" ")): (float(probability), float(backoff[0]) if backoff else 0.0)
        for probability, text, *backoff in rows
    }
