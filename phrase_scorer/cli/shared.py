"""The options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from phrase_scorer.models.presets import PRESETS

Call = TypeVar("Call", bound=Callable[..., Any])


def count_option(
    name: str, default: int | None, help: str, least: int = 1, most: int | None = None
) -> Callable[[Call], Call]:
    return click.option(
        name, type=click.IntRange(least, most), default=default, metavar="N", help=help
    )


seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=1, metavar="S", help="Random seed."
)
threads_option = count_option("--threads", None, "CPU threads.  [default: all cores]")
device_option = click.option("--device", default="cpu", metavar="D", help="cpu, cuda or cuda:N.")
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace files that another job or a person made."
)
fast_option = click.option(
    "--fast", is_flag=True, help="Multiply in int8 where that is faster. Scores change slightly."
)
workers_option = count_option(
    "--workers",
    None,
    "Score in N Dask processes on this machine, with one thread or --threads each.",
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Score on this running Dask cluster."
)
_encoding_option = click.option(
    "--encoding", default="utf-8", metavar="NAME", help="Encoding of the input text."
)
_max_words_option = count_option(
    "--max-words", 1000, "Refuse sentences and phrases longer than this."
)


def reading_options(command: Call) -> Call:
    return _encoding_option(_max_words_option(command))


units_option = click.option(
    "--units",
    type=click.Choice(["words", "characters"]),
    default="words",
    help="What is translated: characters suit spellings and transliteration.",
)
_raw_option = click.option(
    "--raw", is_flag=True, help="Take and give untokenised text, now and later."
)
_source_lang_option = click.option(
    "--source-lang", metavar="CODE", help="The source language, such as en."
)
_target_lang_option = click.option(
    "--target-lang", metavar="CODE", help="The target language, such as fr."
)


def text_options(command: Call) -> Call:
    return _source_lang_option(_target_lang_option(_raw_option(units_option(command))))


columns_option = click.option(
    "--columns",
    metavar="SOURCE,TARGET",
    help="The two columns of a TSV or CSV file, by heading or number.  [default: by headings]",
)
pretrained_option = click.option(
    "--pretrained",
    multiple=True,
    metavar="hf:NAME",
    help="A pretrained model, as a system of its own and within the hybrid; repeatable.",
)


def pretrained_options(command: Call) -> Call:
    for side in ("target", "source"):
        help = f"The {side} language of a pretrained model, hf:NAME."
        command = click.option(f"--{side}-lang", metavar="CODE", help=help)(command)
    return command


def pairs_option(name: str, purpose: str) -> Callable[[Call], Call]:
    forms = "TSV, CSV, TMX, PO or XLIFF files, or the PREFIX of two files, PREFIX.CODE"
    return click.option(name, multiple=True, metavar="PAIRS...", help=f"{purpose}: {forms}.")


def _parse_settings(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> dict[str, object]:
    if bad := [value for value in values if "=" not in value]:
        raise click.BadParameter(f"{bad[0]!r} is not NAME=VALUE")
    pairs = (value.split("=", 1) for value in values)
    return {name.replace("-", "_"): value for name, value in pairs}


sort_memory_option = count_option(
    "--sort-memory", 256, "MiB of memory for sorting. The rest is in temporary files."
)
_preset_option = click.option(
    "--preset",
    type=click.Choice(PRESETS),
    default="default",
    help="Model size and training settings: default suits a CPU, paper is as published.",
)
_settings_option = click.option(
    "--set",
    multiple=True,
    callback=_parse_settings,
    metavar="NAME=VALUE",
    help="Change one setting of the preset, such as hidden=512 or epochs=10. Repeatable.",
)
_max_minutes_option = click.option(
    "--max-minutes",
    type=float,
    metavar="M",
    help="Cap the training time. The result then depends on the machine's speed.",
)


def training_options(command: Call) -> Call:
    return _preset_option(_settings_option(_max_minutes_option(command)))
