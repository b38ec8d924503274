"""BLEU of the translation models and of the papers' ablations, on the Multi30k files in DATA.

    python scripts/benchmark_models.py DATA -o FOLDER --max-minutes 5 cho seq2seq rnnsearch
    python scripts/benchmark_models.py DATA -o FOLDER --epochs 5 seq2seq seq2seq-forward

Models are kept in FOLDER, so a rerun trains only those that are missing.
"""

import logging
from pathlib import Path

import click

import phrase_scorer

_DEEPEST = {"encoder_layers": 9, "decoder_layers": 7, "hidden": 64, "context": 128}
VARIANTS = {
    **{name: (name, {}) for name in ("cho", "seq2seq", "rnnsearch", "deep-ed", "deep-att")},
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
        result = phrase_scorer.evaluate([output], [data / f"{name}.fr"], metrics=["bleu"])
        scores.append(f"{name} {result.systems[0].scores['BLEU']}")
    print(f"{label:28} BLEU {', '.join(scores)}", flush=True)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("variants", nargs=-1, required=True, type=click.Choice(list(VARIANTS)))
@click.option("-o", "--output", required=True, type=Path)
@click.option("--epochs", type=float)
@click.option("--max-minutes", type=float)
@click.option("--alignment", help="Of the training text: gives whole-word models a dictionary.")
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
        has_words = settings.get("subwords") == 0
        model = phrase_scorer.train(
            architecture,
            output / name,
            source=data / "train.en.gz",
            target=data / "train.fr.gz",
            dev_source=data / "val.en",
            dev_target=data / "val.fr",
            alignment=alignment if has_words else None,
            settings=settings | ({"epochs": epochs} if epochs else {}),
            max_minutes=max_minutes,
            **runtime,
        )
        report(name, model, data, **runtime)
        if has_words:
            report(f"{name}-unreplaced", model, data, replace_unknown=False, **runtime)


if __name__ == "__main__":
    main()
