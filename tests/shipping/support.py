from pathlib import Path


def lines_of(path):
    return Path(path).read_text(errors="surrogateescape").split("\n")[:-1]


def sources(experiment):
    return lines_of(experiment.parent / "news.en")


def outputs(experiment, system):
    return lines_of(experiment / "outputs" / f"{system}.news.txt")
