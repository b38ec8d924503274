"""Fill emptied gettext catalogues, with `msgfmt` as the judge, and time large ones."""

import random
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import click
import polib
from processes import installed, measure

import phrase_scorer

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def strings(path: Path) -> dict[tuple[object, ...], str]:
    return {
        (entry.msgctxt, entry.msgid, form): text
        for entry in polib.pofile(str(path))
        if not entry.obsolete
        for form, text in (entry.msgstr_plural or {None: entry.msgstr}).items()
    }


def emptied(path: Path, output: Path) -> Path:
    catalogue = polib.pofile(str(path))
    for entry in catalogue:
        entry.msgstr, entry.msgstr_plural = "", dict.fromkeys(entry.msgstr_plural, "")
    catalogue.save(str(output))
    return output


def fill(ini: Path, path: Path, work: Path, memory: Path | None) -> Counter[str]:
    output = work / "filled.po"
    phrase_scorer.translate(ini, emptied(path, work / "empty.po"), output, memory=memory, threads=1)
    command = ["msgfmt", "-c", "--use-fuzzy", "-o", work / "filled.mo", output]
    judged = subprocess.run(command, capture_output=True, text=True)
    if judged.returncode:
        click.echo(f"{path}:\n{judged.stderr}")
    wanted, given = strings(path), strings(output)
    return Counter(
        files=1,
        passed=int(judged.returncode == 0),
        strings=len(given),
        filled=sum(map(bool, given.values())),
        known=sum(map(bool, wanted.values())),
        exact=sum(bool(text) and given[key] == text for key, text in wanted.items()),
    )


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("folder", type=FOLDER)
@click.option("--target-lang", required=True)
def catalogues(folder: Path, target_lang: str) -> None:
    """Build a system from the last half of FOLDER's catalogues, and fill them all.

    Each is filled with itself as the memory. Those that the system has not seen are also filled
    without one.
    """
    paths = sorted(folder.glob("*.po"))
    unseen, seen = paths[: (len(paths) + 1) // 2], paths[(len(paths) + 1) // 2 :]
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        ini = phrase_scorer.build_from_pairs(
            seen, work / "system", source_lang="en", target_lang=target_lang, raw=True, threads=1
        )
        runs = {
            "with the memory": [fill(ini, path, work, path) for path in paths],
            "unseen, without": [fill(ini, path, work, None) for path in unseen],
        }
    for title, counts in runs.items():
        total = sum(counts, Counter())
        click.echo(
            f"{title}: {total['passed']}/{total['files']} files pass, {total['filled']}/"
            f"{total['strings']} strings filled, {total['exact']}/{total['known']} exactly"
        )


@main.command()
@click.argument("model")
@click.argument("catalogue", type=click.Path(exists=True))
@click.option("--entries", "sizes", multiple=True, type=int, default=[1000, 10_000, 100_000])
def scaling(model: str, catalogue: str, sizes: list[int]) -> None:
    """Time MODEL on templates of distinct messages, each three words drawn from CATALOGUE."""
    text = " ".join(entry.msgid for entry in polib.pofile(catalogue))
    words, draw = [word for word in text.split() if word.isalpha()], random.Random(1)
    with tempfile.TemporaryDirectory() as name:
        for size in sizes:
            messages, template = dict[str, None](), Path(name, "large.pot")
            while len(messages) < size:
                messages[" ".join(draw.sample(words, 3))] = None
            entries = (f'#: a.c:1\nmsgid "{message}"\nmsgstr ""\n\n' for message in messages)
            template.write_text("".join(entries), encoding="utf-8")
            files = "--source", template, "-o", template.with_suffix(".po")
            command = [
                installed("hybrid-mt"),
                "translate",
                "--model",
                model,
                "--threads",
                1,
                *files,
            ]
            click.echo(f"{size:>9,} entries {measure(command, capture=False).summary()}")


if __name__ == "__main__":
    main()
