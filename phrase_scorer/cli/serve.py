"""`hybrid-mt serve`: translators behind LibreTranslate's and mosesserver's APIs, and a page."""

from importlib.util import find_spec
from typing import Any

import click

from moses_bridge.core.errors import InputError
from phrase_scorer.cli import running, shared

_LIBRARIES = ("python_multipart", "starlette", "uvicorn")


@click.command("serve", cls=running.Command)
@click.argument("models", nargs=-1, required=True, metavar="DIR...")
@click.option(
    "--host", default="127.0.0.1", metavar="ADDRESS", help="Any but loopback needs a key."
)
@shared.count_option("--port", 5000, "The port; 0 takes a free one.", least=0, most=65535)
@click.option("--key-file", metavar="F", help="Holds the key.  [default: $HYBRID_MT_KEY]")
@click.option("--system", metavar="NAME", help="Which system of an experiment.  [default: hybrid]")
@click.option(
    "--corrections", multiple=True, metavar="F", help="Take corrections, and keep them here."
)
@click.option("--memory", multiple=True, metavar="F", help="Pairs whose exact matches win.")
@click.option("--glossary", multiple=True, metavar="F", help="Terms and their translations.")
@click.option(
    "--with-training-pairs/--without-training-pairs",
    default=True,
    help="Look sentences up in an experiment's training pairs.",
)
@shared.columns_option
@click.option("--source-lang", metavar="CODE", help="Of a system that does not state it.")
@click.option("--target-lang", metavar="CODE", help="Of a system that does not state it.")
@shared.threads_option
@shared.device_option
@shared.reading_options
def main(models: tuple[str, ...], **options: Any) -> None:
    """Serve translators to Weblate, Moses's clients and a browser.

    Each DIR is an export, an experiment, a model or a moses.ini, for one pair of languages. With
    several, give --corrections, --memory and --glossary once for each, in their order.
    """
    if not all(map(find_spec, _LIBRARIES)):
        cure = "Install the extra `server`: pip install starlette uvicorn python-multipart"
        raise InputError("serving needs Starlette and Uvicorn", cure=cure)
    from phrase_scorer.server.web_server import serve

    serve(models, **options)
