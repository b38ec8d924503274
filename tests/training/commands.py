"""Running the neural commands on small networks."""

from phrase_scorer.models.architectures import sentence_recipe
from tests.support import run

_WIDTHS = (
    "embedding",
    "hidden",
    "encoder_hidden",
    "second_hidden",
    "attention",
    "maxout",
    "context",
)


def small_settings(architecture, width):
    names = sentence_recipe(architecture, "default", {}).model.__struct_fields__
    settings = {name: width for name in _WIDTHS if name in names}
    settings |= {"learning_rate": 0.015, "dropout": 0.05, "word_dropout": 0}
    return settings | {"precision": "float32"}


def small(architecture, width=32):
    settings = small_settings(architecture, width)
    return ["--arch", architecture, *(f"--set={name}={value}" for name, value in settings.items())]


def train(task, architecture, output, *options, status=0):
    files = ["--source", task / "train.source", "--target", task / "train.target"]
    files += ["--dev-source", task / "dev.source", "--dev-target", task / "dev.target"]
    return run(
        "hybrid-mt", "train", *small(architecture), *files, "-o", output, *options, status=status
    )


def translate(model, text, *options):
    return run("hybrid-mt", "translate", "--model", model, *options, stdin=text).stdout
