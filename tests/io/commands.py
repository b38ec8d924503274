"""Every command that writes, on inputs so small that a run takes a fraction of a second."""

import shutil
from pathlib import Path

from tests.experiment.support import write_inputs
from tests.support import ROOT, SAMPLE, run
from tests.tables.support import TABLE, TINY_FLAGS, contents
from tests.training.commands import small

MODELS = ROOT / "tests" / "frozen" / "models-1"
_TRAIN = " ".join(["hybrid-mt train", *small("rnnsearch", 4), "--subwords 60 --epochs 2"])
_TRAIN += " --source dev.en --target dev.fr --dev-source dev.en --dev-target dev.fr -o out"
_BUILD = "hybrid-mt build --source train.en --target train.fr --alignment train.align"
_TUNE = "tune-weights --ref dev.fr --restarts 1 -o out"

# Each command, and the options with which it gives another output in an earlier run.
COMMANDS = {
    "phrase-score": (
        "phrase-score system/phrase-table.gz --model phrase -o out.gz --ini system/moses.ini "
        "--ini-out out.ini",
        "--unknown-count",
    ),
    "phrase-score-context": (
        "phrase-score system/phrase-table.gz --model rnnsearch --context short.en -o out.gz "
        "--context-out out.en --ini system/moses.ini --ini-out out.ini",
        "--context dev.en",
    ),
    "phrase-score-distill": (
        "phrase-score system/phrase-table.gz --model system/moses.ini --distill dev.en -o out.gz "
        "--ini system/moses.ini --ini-out out.ini --threads 1",
        "--leave-out short.en --distill short.en --distill news.en",
    ),
    "phrase-score-training": (
        f"phrase-score table {' '.join(TINY_FLAGS)} --set epochs=2 --save-model out -o out.table",
        "--seed 2",
    ),
    "rescore-nbest": (
        "rescore-nbest nbest --source dev.en --model rnnsearch --average -o out.gz --best out",
        "--normalize",
    ),
    "tune-lists": (f"{_TUNE} --nbest nbest", "--method mert"),
    "tune-system": (
        f"{_TUNE} --ini system/moses.ini --source dev.en --rounds 2 --nbest-size 5",
        "--ini other.ini",
    ),
    "hybrid-decoder": (
        "hybrid-decoder -f system/moses.ini -i dev.en -n-best-list out 3 "
        "-alignment-output-file out.links",
        "-start-translation-id 5",
    ),
    "build": (f"{_BUILD} -o out", "--max-phrase-length 2 --order 2"),
    "lm": ("hybrid-mt lm dev.fr -o out.gz", "--order 2"),
    "tokenise": (
        "hybrid-mt tokenise --pipeline text-pipeline-1.json --source dev.en -o out",
        "--target dev.fr",
    ),
    "train": (_TRAIN, None),
    "train-overwrite": (f"{_TRAIN} --overwrite", "--seed 2 --subwords 55"),
    "translate": (
        "hybrid-mt translate --model rnnsearch --source short.en --beam 2 -o out",
        "--nbest 2",
    ),
    "score": (
        "hybrid-mt score --model rnnsearch --source dev.en --target dev.fr -o out",
        "--target dev.en",
    ),
    "export": ("hybrid-mt export system/moses.ini -o out", "--decoder-flags=-drop-unknown"),
    "inspect": ("hybrid-mt inspect --model phrase --table table -o out", "--neighbours 1"),
    "experiment": (
        "hybrid-mt experiment --config experiment.toml --set models.cslm=false -o out",
        "--set hybrid.candidates=1 --set phrase_based.nbest=4",
    ),
}

# The commands that write files which the user has not named. The slow ones have tests of their own.
UNNAMED_OUTPUTS = {
    "phrase-score": f"phrase-score system/phrase-table.gz {' '.join(TINY_FLAGS)} "
    "--ini system/moses.ini --keep 0.5",
    "phrase-score-context": "phrase-score system/phrase-table.gz --model rnnsearch "
    "--context short.en --ini system/moses.ini",
    **{name: COMMANDS[name][0] for name in ("build", "train", "export")},
}


def write_command_inputs():
    write_inputs(Path.cwd(), more_models=False)
    Path("table").write_bytes(TABLE)
    for language in ("en", "fr"):
        lines = contents(SAMPLE / f"dev.{language}").splitlines(keepends=True)
        Path(f"dev.{language}").write_bytes(b"".join(lines[:8]))
    lines = contents(SAMPLE / "dev.nbest.gz").splitlines(keepends=True)
    Path("nbest").write_bytes(b"".join(line for line in lines if int(line.split()[0]) < 8))
    for model in ("phrase", "rnnsearch"):
        shutil.copytree(MODELS / model, model)
    shutil.copy(MODELS.with_name("text-pipeline-1.json"), ".")
    run(*_BUILD.split(), "-o", "system", "--max-phrase-length", 2)
    Path("other.ini").write_text(Path("system/moses.ini").read_text() + "# another\n")
    Path("short.en").write_text("the file\nopen\n")
