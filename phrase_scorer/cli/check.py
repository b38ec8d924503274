"""`hybrid-mt check`: find what would break or mislead Moses."""

import dataclasses
import json
import logging
from collections import Counter
from typing import Any

import click

from phrase_scorer.cli import running, shared

log = logging.getLogger(__name__)


@click.command("check", cls=running.Command, short_help="Find what would break or mislead Moses.")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--source", metavar="F", help="The text that an n-best list translates.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
@shared.reading_options
def main(files: tuple[str, ...], strict: bool, as_json: bool, **options: Any) -> None:
    """Check each FILE: a moses.ini with its tables, a single table, or an n-best list.

    Prints what would break Moses or silently mislead it, with line numbers. The exit status is 2
    if there is an error.
    """
    from moses_bridge.checks.check_file import check_file
    from moses_bridge.io.writing import write_lines

    findings = [f for file in files for f in check_file(file, **options)]
    if as_json:
        click.echo(json.dumps([dataclasses.asdict(finding) for finding in findings], indent=2))
    else:
        write_lines("-", map(str, findings))
    counts = Counter(finding.severity for finding in findings)
    log.info(f"{counts['error']} error(s), {counts['warning']} warning(s).")
    if counts["error"] or (strict and counts["warning"]):
        raise click.exceptions.Exit(2)
