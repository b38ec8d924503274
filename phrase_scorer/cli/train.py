"""`hybrid-mt train`: train a translation or language model on sentences."""

import os
from typing import Any

import click

from phrase_scorer.cli import running, shared
from phrase_scorer.models.architectures import ARCHITECTURES


@click.command("train", cls=running.Command, many=["--train", "--dev"])
@click.option("--arch", type=click.Choice(ARCHITECTURES), help="The network.")
@click.option("--from", "from_", metavar="hf:NAME", help="Instead of --arch: a pretrained model.")
@shared.pairs_option("--train", "The training text")
@shared.pairs_option("--dev", "Text for early stopping")
@click.option("--source", metavar="F", help="Instead of --train: the source side, if there is one.")
@click.option("--target", metavar="F", help="Instead of --train: the target side.")
@click.option("--dev-source", metavar="F", help="Instead of --dev: its source side.")
@click.option("--dev-target", metavar="F", help="Instead of --dev: its target side.")
@click.option("-o", "--output", metavar="DIR", required=True, help="The model's folder.")
@shared.overwrite_option
@click.option("--inverse", is_flag=True, help="Predict the source from the target.")
@click.option("--right-to-left", is_flag=True, help="Predict the last word first.")
@shared.columns_option
@shared.text_options
@shared.count_option("--subwords", None, "Split words into at most N subword units per language.")
@shared.count_option("--shortlist", None, "Use the N most frequent whole words per language.")
@click.option("--alignment", metavar="F", help="Word alignment, for a dictionary and --posunk.")
@click.option("--posunk", is_flag=True, help="Learn which source word each unknown word is from.")
@click.option("--layers", type=int, metavar="N", help="Depth of a plain stacked-LSTM model.")
@click.option(
    "--reverse-source/--no-reverse-source",
    default=None,
    help="Whether a plain stacked-LSTM model reads the source backwards.",
)
@click.option("--encoder-layers", type=int, metavar="N", help="Depth of a fast-forward encoder.")
@click.option("--decoder-layers", type=int, metavar="N", help="Depth of a fast-forward decoder.")
@click.option("--fast-forward/--no-fast-forward", default=None, help="Use fast-forward links.")
@click.option("--interleave/--no-interleave", default=None, help="Alternate encoder directions.")
@click.option("--epochs", type=float, metavar="N", help="Passes over the text, at most.")
@shared.training_options
@shared.seed_option
@shared.threads_option
@shared.device_option
@shared.reading_options
def main(**options: Any) -> None:
    """Train a translation or language model, or adapt a pretrained one to your pairs.

    An interrupted run goes on where it stopped when the same command is given again. Under
    torchrun, the processes share each batch:

    \b
      torchrun --standalone --nproc-per-node 4 --no-python hybrid-mt train ...
    """
    from phrase_scorer.training.train import train

    under_torchrun = "LOCAL_RANK" in os.environ and os.environ.get("WORLD_SIZE", "1") != "1"
    train(distributed=under_torchrun, **options)
