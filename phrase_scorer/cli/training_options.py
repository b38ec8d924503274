"""Options of the commands that train a network."""

import click

from phrase_scorer.models.presets import PRESETS


def _parse_settings(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> dict[str, object]:
    if bad := [value for value in values if "=" not in value]:
        raise click.BadParameter(f"{bad[0]!r} is not NAME=VALUE")
    pairs = (value.split("=", 1) for value in values)
    return {name.replace("-", "_"): value for name, value in pairs}


preset_option = click.option(
    "--preset",
    type=click.Choice(PRESETS),
    default="default",
    help="Sizes and recipe: made for a CPU, or the paper's.",
)
settings_option = click.option(
    "--set",
    "settings",
    multiple=True,
    callback=_parse_settings,
    metavar="NAME=VALUE",
    help="Change one setting of the preset, such as hidden=512 or epochs=10. Repeatable.",
)
max_minutes_option = click.option(
    "--max-minutes",
    type=float,
    metavar="M",
    help="Cap the training time. The result then depends on the machine's speed.",
)
