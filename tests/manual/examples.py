"""Reading the examples of a page of the manual, and running them in this process on tiny files.

A comment on the line above a block says how to treat it: `<!-- not run: REASON -->` leaves it out,
and `<!-- file: NAME -->` saves it under that name for the page's commands.
"""

import re
import shlex
import shutil
import tomllib
from pathlib import Path
from typing import NamedTuple

from tests.pretrained.tiny import write_model
from tests.promises.support import FROZEN, unpack
from tests.support import SAMPLE, run
from tests.tables.support import TINY_FLAGS
from tests.training.commands import small_settings

BLOCK = re.compile(r"^(?:<!-- ([a-z ]+): ([^\n]+) -->\n)?```(\w*)\n(.*?)^```$", re.M | re.S)
_PRETRAINED = re.compile(r"hf:[\w/.-]+")
_TINY_EXPERIMENT = [
    "--arch=rnnsearch",
    "--set=models.cslm=false",
    "--set=models.inverse=false",
    "--set=phrase_based.nbest=3",
    "--set=phrase_based.max_phrase_length=2",
    "--set=phrase_based.order=2",
    "--set=tuning.rounds=1",
    "--set=tuning.runs=1",
    "--set=tuning.nbest=3",
    "--set=hybrid.beam=1",
    "--set=column.models=[]",
    "--set=column.context=false",
]


class Block(NamedTuple):
    mark: str
    note: str
    language: str
    code: str


def blocks_of(page):
    return [Block(*groups) for groups in BLOCK.findall(page.read_text())]


def write_inputs():
    """Fill the working directory with the files that the manual assumes its reader to have."""
    english = (SAMPLE / "train.en").read_text().splitlines()
    short = [number for number, line in enumerate(english) if 2 <= len(line.split()) <= 5]
    for language in ("en", "fr"):
        text = (SAMPLE / f"train.{language}").read_text().splitlines()
        lines = [text[number] for number in short[::5][:130]]
        parts = {"train": lines[:120], "dev": lines[120:125], "test": lines[125:]}
        parts |= {"new": lines[:2], "news": lines[:20]}
        for name, part in parts.items():
            Path(f"{name}.{language}").write_text("".join(f"{line}\n" for line in part))
    sources, targets = (Path(name).read_text().splitlines() for name in ("train.en", "train.fr"))
    pairs = zip(sources, targets, strict=True)
    Path("pairs.tsv").write_text("".join(f"{source}\t{target}\n" for source, target in pairs))
    words = sorted({word for line in sources for word in line.split() if word.isalpha()})[:110]
    Path("words.tsv").write_text("".join(f"{word.replace('i', 'y')}\t{word}\n" for word in words))
    Path("terms.tsv").write_text("file\tdossier\n")
    shutil.copytree(FROZEN / "models-1" / "rnnsearch", "rnn")
    shutil.copytree(FROZEN / "models-1" / "phrase", "phrase.model")
    unpack("experiment-1", "stored")
    Path("stored", "out").rename("compare")

    run_shell("hybrid-mt build --source train.en --target train.fr -o built")
    for model in ("phrase-table.gz", "reordering-table.gz", "lm.arpa.gz"):
        shutil.copy(Path("built", model), model)
    shutil.copy(SAMPLE / "moses.ini", "moses.ini")
    for name in ("dev", "test"):
        run_shell(f"hybrid-decoder -f moses.ini -i {name}.en -n-best-list {name}.nbest 5")


def run_page(blocks):
    """Run the blocks in order, as a reader would, and return how many ran."""
    for block in blocks:
        if block.mark == "file":
            Path(block.note).write_text(block.code)
    examples = [block for block in blocks if block.language in ("sh", "python") and not block.mark]
    variables = {"__name__": __name__}
    for block in examples:
        if block.language == "sh":
            run_shell(block.code)
        else:
            exec(block.code, variables)
    return len(examples)


def run_shell(script):
    """Run lines of our commands and `echo`, joined by pipes and redirected by `<` and `>`."""
    for line in script.replace("\\\n", " ").replace("|\n", "| ").splitlines():
        command, piped = [], ""
        for word in shlex.split(line, comments=True):
            if word == "|":
                command, piped = [], _run_command(command, piped)
            else:
                command.append(word)
        if command:
            _run_command(command, piped)


def _run_command(words, stdin):
    if words[0] == "echo":
        return " ".join(words[1:]) + "\n"
    if source := _take_redirection(words, "<"):
        stdin = source.read_text()
    output = _take_redirection(words, ">")
    words = [_PRETRAINED.sub(_tiny_pretrained_model, word) for word in words]
    stdout = run(*words, *_tiny_budget(words), stdin=stdin).stdout
    if output:
        assert stdout.count("\n") >= max(1, stdin.count("\n")), f"{output} lacks lines"
        output.write_text(stdout)
    return stdout


def _take_redirection(words, sign):
    if sign not in words:
        return None
    position = words.index(sign)
    words.pop(position)
    return Path(words.pop(position))


def _tiny_pretrained_model(name):
    family = "t5" if "t5" in name.group() else "marian"
    if not Path(family).exists():
        write_model(family, family)
    return f"hf:{family}"


def _tiny_budget(words):
    """Options that overrule the example's sizes and budgets, but not what it does."""
    command = words[1] if words[0] == "hybrid-mt" else words[0]
    if command == "phrase-score" and "--model" not in words:
        return [*TINY_FLAGS, "--set=updates=2"]
    if command == "tune-weights" and "--source" in words:
        return ["--rounds=2", "--nbest-size=3"]
    if command == "inspect":
        return ["--phrases=dev.en"]
    if command == "train" and "--from" in words:
        return ["--set=updates=2"]
    if command == "train":
        return _tiny_network("", words[words.index("--arch") + 1])
    if command == "experiment":
        networks = {"rnnsearch": "rnnsearch"}
        if "--config" in words:
            settings = tomllib.loads(Path(words[words.index("--config") + 1]).read_text())
            models = settings.get("models", {}).items()
            networks |= {name: model.get("architecture", name) for name, model in models if model}
        options = list(_TINY_EXPERIMENT)
        for name, architecture in networks.items():
            options += _tiny_network(f"models.{name}.settings.", architecture)
        return options
    return []


def _tiny_network(prefix, architecture):
    settings = small_settings(architecture, 4) | {"updates": 2}
    return [f"--set={prefix}{name}={value}" for name, value in settings.items()]
