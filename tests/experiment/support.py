"""A comparison small enough to run in seconds."""

import json
from concurrent.futures import Future
from contextlib import chdir
from pathlib import Path

from moses_bridge.io.reading import read_lines
from tests.support import ROOT, SAMPLE, run

HOSTILE = "<script>alert(1)</script> $x^$ &lt;img/src=x&gt; \x01"
CONFIG = """
train = "train"
dev = "dev"
test = "news"
source_lang = "en"
target_lang = "fr"
preset = "demo"

[phrase_based]
alignment = "train.align"
nbest = 8

[tuning]
rounds = 2

[column]
settings = { updates = 5, embedding = 4, hidden = 4, maxout = 2 }

[hybrid]
beam = 2

[models]
right-to-left = false
"""
_NETWORK = "epochs = 1, embedding = 4, hidden = 4, subwords = 90, precision = 'float32'"
_SEARCH = f"{_NETWORK}, encoder_hidden = 2, attention = 2, maxout = 2, dropout = 0.1"


class _InProcessPool:
    def __init__(self, workers, initargs, **options):
        self.folder = initargs[0]

    def submit(self, function, *arguments):
        with chdir(self.folder):
            (future := Future()).set_result(function(*arguments))
        return future

    def shutdown(self, **options):
        pass


def run_stages_in_process(monkeypatch):
    """Save the start of workers, in a test that is not about them."""
    monkeypatch.setattr(
        "phrase_scorer.experiment.engine.runner.ProcessPoolExecutor", _InProcessPool
    )


def write_inputs(folder, more_models=True):
    def copy(name, new_name, count, *extra):
        lines = [line for _, line in read_lines(SAMPLE / name)][:count]
        text = "".join(f"{line}\n" for line in (*lines, *extra))
        (folder / new_name).write_text(text, errors="surrogateescape")

    copy("train.align.gz", "train.align", 120)
    for language in ("en", "fr"):
        copy(f"train.{language}", f"train.{language}", 120)
        copy(f"train.{language}", f"dev.{language}", 8, f"a b c {HOSTILE} d e f g h")
        copy(f"test.{language}", f"news.{language}", 5, "", HOSTILE)
    models = [
        f"rnnsearch.settings = {{ {_SEARCH} }}",
        f"cslm.settings = {{ {_NETWORK}, second_hidden = 4 }}",
    ]
    if more_models:
        models += [
            f"twin = {{ architecture = 'rnnsearch', settings = {{ {_SEARCH} }} }}",
            f"back = {{ architecture = 'cho', inverse = true, settings = {{ {_NETWORK} }} }}",
        ]
    (folder / "experiment.toml").write_text(CONFIG + "\n".join(models))
    return folder / "experiment.toml"


def write_own_system(config):
    """Make the experiment start from a system of two phrases and a 7-gram model."""
    Path("lm.arpa").write_bytes((ROOT / "tests/faults/lm/order7.arpa").read_bytes())
    Path("table").write_text("the ||| le ||| 0.5\ndog ||| chien ||| 0.5\n")
    Path("own.ini").write_text(
        "[feature]\nUnknownWordPenalty\nWordPenalty\nDistortion\nKENLM name=LM0 path=lm.arpa\n"
        "PhraseDictionaryMemory name=TM0 num-features=1 path=table\n[weight]\n"
        "UnknownWordPenalty0= 1\nWordPenalty0= -1\nDistortion0= 0.3\nLM0= 0.5\nTM0= 0.2\n"
    )
    config.write_text(config.read_text().replace('alignment = "train.align"', 'ini = "own.ini"'))


def experiment(config, output, *options, status=0):
    arguments = ["--config", config, "-o", output, "--threads", 2, *options]
    return run("hybrid-mt", "experiment", *arguments, status=status)


def started(action, *arguments):
    """The stages that the action runs. Each one writes its log anew."""

    def logs():
        return {(file.stem, file.stat().st_mtime_ns) for file in Path().glob("*/stages/*.log")}

    before = logs()
    action(*arguments)
    return {stage for stage, _ in logs() - before}


def results_of(folder):
    return json.loads(Path(folder, "results.json").read_text())


def findings(folder):
    """All that an experiment reports, but for times and the paths of its inputs."""
    results = results_of(folder)
    outputs = {file.name: file.read_bytes() for file in Path(folder, "outputs").iterdir()}
    return {key: results[key] for key in results.keys() - {"timing", "settings"}}, outputs
