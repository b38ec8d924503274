"""Train the translation models or the papers' ablations on Multi30k, and print their BLEU.

DATA holds train.en.gz and train.fr.gz, and val and test2016 as .en and .fr files. The models are
kept in the output folder, so a second run trains only those that are missing.
"""

import logging
from pathlib import Path

import click
from corpora import FOLDER, bleu

import phrase_scorer

_DEEPEST = {"encoder_layers": 9, "decoder_layers": 7, "hidden": 64, "context": 128}
VARIANTS = {
    **{name: (name, {}) for name in ("cho", "seq2seq", "rnnsearch", "deep-ed", "deep-att")},
    "transformer": ("transformer", {}),
    "seq2seq-forward": ("seq2seq", {"reverse_source": False}),
    "deep-att-9+7": ("deep-att", _DEEPEST),
    "deep-att-9+7-no-links": ("deep-att", _DEEPEST | {"fast_forward": False}),
    "rnnsearch-words": ("rnnsearch", {"subwords": 0, "source_words": 2000, "target_words": 2000}),
}


def report(label: str, model: Path, data: Path, **options: object) -> None:
    scores = []
    for name in ("val", "test2016"):
        output = model.with_name(f"{label}.{name}")
        phrase_scorer.translate(model, data / f"{name}.en", output, **options)
        scores.append(f"{name} {bleu(output, data / f'{name}.fr')}")
    print(f"{label:28} BLEU {', '.join(scores)}", flush=True)


@click.command(help=__doc__)
@click.argument("data", type=FOLDER)
@click.argument("variants", nargs=-1, required=True, type=click.Choice(list(VARIANTS)))
@click.option("-o", "--output", required=True, type=Path)
@click.option("--epochs", type=float)
@click.option("--max-minutes", type=float)
@click.option(
    "--alignment", help="The training text's word alignment, for unknown-word replacement."
)
@click.option("--threads", default=1)
@click.option("--device", default="cpu")
def main(
    data: Path,
    variants: tuple[str, ...],
    output: Path,
    epochs: float | None,
    max_minutes: float | None,
    alignment: str | None,
    **runtime: object,
) -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("phrase_scorer").setLevel(logging.INFO)
    for name in variants:
        architecture, settings = VARIANTS[name]
        whole_words = settings.get("subwords") == 0
        model = phrase_scorer.train(
            architecture,
            output / name,
            source=data / "train.en.gz",
            target=data / "train.fr.gz",
            dev_source=data / "val.en",
            dev_target=data / "val.fr",
            alignment=alignment if whole_words else None,
            set=settings | ({"epochs": epochs} if epochs else {}),
            max_minutes=max_minutes,
            **runtime,
        )
        report(name, model, data, **runtime)
        if whole_words:
            report(f"{name}-unreplaced", model, data, replace_unknown=False, **runtime)


if __name__ == "__main__":
    main()
