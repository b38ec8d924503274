"""`hybrid-mt translate`: translate text with neural models, or with a whole system."""

from typing import Any

import click

from phrase_scorer.cli import running, shared


@click.command("translate", cls=running.Command)
@click.option(
    "--model",
    multiple=True,
    required=True,
    metavar="DIR",
    help="A model, repeated for an ensemble; hf:NAME; or an export, an experiment or a moses.ini.",
)
@click.option("--source", default="-", metavar="F", help="The text or document to translate.")
@click.option("-o", "--output", default="-", metavar="F", help="Where to write the translations.")
@click.option(
    "--format",
    type=click.Choice(["text", "po", "xliff", "html", "markdown"]),
    help="The format of --source.  [default: by its suffix]",
)
@click.option(
    "--memory",
    multiple=True,
    metavar="PAIRS",
    help="A file of pairs whose exact matches win. May be repeated.",
)
@click.option("--corrections", metavar="F", help="A file of corrections to learn from.")
@click.option(
    "--with-training-pairs/--without-training-pairs",
    default=True,
    help="Look sentences up in an experiment's training pairs.",
)
@click.option("--system", metavar="NAME", help="Which system of an experiment.  [default: hybrid]")
@click.option("--glossary", metavar="F", help="Terms and the translations that they must get.")
@shared.columns_option
@click.option("--explain", is_flag=True, help="Write why each translation won over the runner-up.")
@shared.count_option("--beam", None, "A network's beam width.  [default: 5]")
@click.option(
    "--length-penalty",
    default=1.0,
    metavar="A",
    help="Rank by log-probability / length^A; 0 for no normalisation.",
)
@shared.count_option("--nbest", None, "Write an N-best list in Moses's format.")
@click.option("--sample", is_flag=True, help="Draw translations at random instead of searching.")
@click.option("--temperature", default=1.0, metavar="T", help="Of --sample; lower is less random.")
@click.option("--alignments", is_flag=True, help="Append ' ||| 0-0 1-2 ...', the word alignment.")
@click.option(
    "--replace-unknown/--no-replace-unknown",
    default=True,
    help="Replace each <unk> by the source word it stands for, or by that word's translation.",
)
@click.option("--dictionary", metavar="F", help="Lines of 'source target' for replacing <unk>.")
@shared.pretrained_options
@click.option("--like", metavar="F", help="Tokenise and case hf:NAME's output like this text.")
@shared.seed_option
@shared.threads_option
@shared.device_option
@shared.reading_options
def main(**options: Any) -> None:
    """Translate lines of text, or a PO, XLIFF, HTML or Markdown file."""
    from phrase_scorer.shipping.loading import translate

    translate(**{name: options[name] for name in running.stated_options()})
