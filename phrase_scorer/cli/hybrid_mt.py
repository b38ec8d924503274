"""`hybrid-mt`: the commands that have no executable of their own."""

from importlib import import_module

import click

_NEURAL = ("experiment", "demo", "export", "train", "translate", "serve", "score")
_COMMANDS = (*_NEURAL, "build", "lm", "tokenise", "evaluate", "inspect", "check", "relocate")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__package__}.{cmd_name}").main if cmd_name in _COMMANDS else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="phrase-scorer")
def main() -> None:
    """Build, train, run and compare phrase-based, hybrid and neural translation systems."""
