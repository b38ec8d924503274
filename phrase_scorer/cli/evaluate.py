"""`hybrid-mt evaluate`: BLEU, chrF and TER, with significance, oracles and subsets."""

import dataclasses
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from moses_bridge.core.words import Pair, canonical
from phrase_scorer.cli.common import Command, encoding_option, max_words_option, seed_option

if TYPE_CHECKING:
    from moses_bridge.io.reading import ReadOptions

_METRICS = ("bleu", "chrf", "ter")


@click.command("evaluate", cls=Command, short_help="Score translations against references.")
@click.argument("translations", nargs=-1, metavar="[TRANSLATION]...")
@click.option(
    "--ref", "references", multiple=True, required=True, metavar="F", help="Reference; repeatable."
)
@click.option("--baseline", metavar="F", help="Test each system against this one.")
@click.option("--nbest", metavar="F", help="Also score this list's first lines and its oracle.")
@click.option("--source", metavar="F", help="Also give BLEU by the length of this text's lines.")
@click.option("--model", metavar="DIR", help="Also give BLEU where this model knows every word.")
@click.option(
    "--train-source", metavar="F", help="Also give BLEU where this text has every source word."
)
@click.option(
    "--metric",
    "metrics",
    type=click.Choice(_METRICS),
    multiple=True,
    default=_METRICS,
    help="Repeatable.",
)
@click.option(
    "--tokenize",
    type=click.Choice(["none", "13a", "intl", "char", "zh"]),
    default="none",
    help="sacreBLEU's tokeniser: none for tokenised text, 13a for raw.",
)
@click.option("--lowercase", is_flag=True, help="Ignore case.")
@click.option(
    "--length-step", type=click.IntRange(1), default=10, metavar="N", help="Words per length group."
)
@click.option(
    "--samples", type=click.IntRange(1, 10**5), default=1000, metavar="N", help="Bootstrap samples."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
@seed_option
@encoding_option
@max_words_option
def main(
    translations: tuple[str, ...],
    model: str | None,
    train_source: str | None,
    as_json: bool,
    encoding: str,
    max_words: int,
    **settings: Any,
) -> None:
    """Score each TRANSLATION (by default, standard input) with sacreBLEU."""
    from moses_bridge.evaluation.evaluate import evaluate
    from moses_bridge.io.reading import ReadOptions
    from moses_bridge.io.writing import write_lines

    options = ReadOptions(encoding, max_words)
    if model and train_source:
        raise click.UsageError("Give --model or --train-source, not both.")
    if (model or train_source) and not settings["source"]:
        raise click.UsageError("--model and --train-source need --source.")
    if model:
        settings["is_known"] = _known_to_model(model)
    elif train_source:
        settings["is_known"] = _known_from_text(train_source, options)
    files = translations or (() if settings["nbest"] else ("-",))
    result = evaluate(files, options=options, **settings)
    text = json.dumps(dataclasses.asdict(result), indent=2) if as_json else result.table()
    write_lines("-", [text])


def _known_to_model(folder: str) -> Callable[[Pair], bool]:
    from phrase_scorer.models.storage import load_model

    model = load_model(folder, "cpu")
    sides = (model.source.vocabulary, model.target.vocabulary)
    return lambda pair: all(
        all(map(side.knows, words)) for side, words in zip(sides, model.orient(pair), strict=True)
    )


def _known_from_text(path: str, options: "ReadOptions") -> Callable[[Pair], bool]:
    from moses_bridge.formats.corpus import read_sentences

    known = {canonical(word) for words in read_sentences(path, options) for word in words}
    return lambda pair: known.issuperset(map(canonical, pair[0]))
