"""What another job or a person made is replaced only with --overwrite."""

import gzip
import json
import random
import re
import shutil
from contextlib import chdir
from pathlib import Path

import pytest

import phrase_scorer
from moses_bridge.core.errors import InputError
from moses_bridge.io.replacing import replacing
from moses_bridge.io.work_folder import visible_files
from moses_bridge.io.writing import write_bytes
from tests.experiment.support import experiment, run_stages_in_process, started, write_inputs
from tests.io.commands import COMMANDS, MODELS, UNNAMED_OUTPUTS
from tests.promises.support import unpack
from tests.support import ROOT, run
from tests.tables.support import TINY_FLAGS

FAULTS = ROOT / "tests" / "faults"
STRANGER = b"my own notes\n"


def files(folder="."):
    """The contents of the visible files, but for the links to a test's inputs."""
    return {
        file: file.read_bytes() for file in visible_files(Path(folder)) if not file.is_symlink()
    }


def refused(*command, naming):
    before = files()
    assert str(naming) in run(*command, status=2).stderr
    assert files() == before


def flip_last_byte(file):
    data = Path(file).read_bytes()
    Path(file).write_bytes(data[:-4] + bytes([data[-4] ^ 1]) + data[-3:])


@pytest.mark.parametrize("name", [*UNNAMED_OUTPUTS, "inspect"])
def test_a_strangers_file_survives_at_every_path_that_was_not_named(name, inputs):
    command = (UNNAMED_OUTPUTS.get(name) or COMMANDS[name][0]).split()
    run(*command)
    written = files()
    assert len(written) > 2
    for file, content in written.items():  # edited after the job
        file.write_bytes(STRANGER)
        refused(*command, naming=file)
        file.write_bytes(content)
    for path in Path().iterdir():
        if not path.is_symlink():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    for file in written:  # there before the job
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(STRANGER)
        refused(*command, naming=file.parts[0])
        file.unlink()


WITH_UNNAMED_OUTPUTS = r"build|train.*|export|inspect|experiment|phrase-score-.*"


@pytest.mark.parametrize(
    "name", [*(n for n in COMMANDS if not re.fullmatch(WITH_UNNAMED_OUTPUTS, n)), "relocate"]
)
def test_the_other_commands_leave_only_the_files_that_were_named(name, inputs):
    relocate = ("hybrid-mt relocate system/moses.ini -o out",)
    command = COMMANDS.get(name, relocate)[0].split()
    named = [Path(word) for word in command if word.startswith("out")]
    for file in named:
        file.write_bytes(STRANGER)
    run(*command)
    assert files().keys() == set(named) and STRANGER not in files().values()


@pytest.mark.parametrize("path", ["out.sparse", "out.work", "out.work/tuning.json", "out.work/a"])
def test_tuning_leaves_a_strangers_side_files(path, inputs):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(STRANGER)
    refused(*COMMANDS["tune-system"][0].split(), naming=Path(path).parts[0])


def test_a_file_with_the_name_of_an_index_is_left(monkeypatch):
    shutil.copytree(FAULTS / "replace/fr", ".", dirs_exist_ok=True)
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").absolute()))
    decode = ["hybrid-decoder", "-f", "moses.ini", "-index", "always"]
    run(*decode, stdin="cat\n")
    [index] = Path().glob("*.decoder-index")
    index.write_bytes(STRANGER)
    assert run(*decode, stdin="cat\n").stdout.split() == ["chat"]
    assert index.read_bytes() == STRANGER


def test_a_file_that_appears_while_the_job_runs_is_left():
    with replacing(["out"], "job", overwrite=False):
        Path("out").write_bytes(STRANGER)
        with pytest.raises(InputError, match="--overwrite"):
            write_bytes("out", b"ours")
    assert files() == {Path("out"): STRANGER}


def score(language, *options):
    files = [f"{language}/phrase-table", "--ini", f"{language}/moses.ini"]
    return ["phrase-score", *files, *TINY_FLAGS, *options]


@pytest.mark.parametrize("is_named", [True, False])
def test_two_systems_with_the_same_names_keep_their_languages(is_named):
    shutil.copytree(FAULTS / "replace", ".", dirs_exist_ok=True)
    inis = ("fr.ini", "de.ini") if is_named else ("moses.scored.ini", "de.moses.scored.ini")
    for is_repeat in (False, True):
        for language, ini in zip(("fr", "de"), inis, strict=True):
            result = run(*score(language, *(["--ini-out", ini] if is_named else [])))
            assert ("Reusing" in result.stderr) == is_repeat
    found = [run("hybrid-decoder", "-f", ini, stdin="cat\n").stdout.strip() for ini in inis]
    assert [word.lower() for word in found] == ["chat", "katze"]
    assert Path("phrase-table.model").is_dir() and Path("de.phrase-table.model").is_dir()


def test_scoring_again_with_other_settings_or_data_needs_overwrite():
    shutil.copytree(FAULTS / "replace", ".", dirs_exist_ok=True)
    run(*score("fr"))
    first = files("phrase-table.model")
    run("phrase-score", "fr/phrase-table", "--model", "phrase-table.model", "--ini", "fr/moses.ini")
    refused(*score("fr", "--seed", 2), naming="phrase-table.model")
    refused(*score("fr", "--normalize"), naming="phrase-table.scored.gz")
    refused(*score("fr", "--weight", 0.7), naming="moses.scored.ini")
    shutil.copy("de/phrase-table", "fr")
    refused(*score("fr"), naming="--overwrite")
    run(*score("fr", "--overwrite"))
    assert files("phrase-table.model") != first


def test_an_ini_that_names_another_table_is_refused():
    shutil.copytree(FAULTS / "replace", ".", dirs_exist_ok=True)
    options = ["--model", MODELS / "phrase", "--ini", "fr/moses.ini"]
    refused("phrase-score", "de/phrase-table", *options, naming="not de/phrase-table")
    Path("copy.gz").write_bytes(gzip.compress(Path("fr/phrase-table").read_bytes()))
    run("phrase-score", "copy.gz", *options)


@pytest.mark.parametrize("name", ["moses.ini", "text-pipeline.json"])
def test_build_leaves_the_users_files(name):
    shutil.copytree(FAULTS / "build", ".", dirs_exist_ok=True)
    Path("mine").mkdir()
    Path("mine", name).write_bytes(STRANGER)
    build = [
        "hybrid-mt",
        "build",
        "--source",
        "s.txt",
        "--target",
        "t.txt",
        "--alignment",
        "al.txt",
        "-o",
        "mine",
    ]
    refused(*build, naming=Path("mine", name))
    run(*build, "--overwrite")
    run(*build)
    refused(*build, "--max-phrase-length", 1, naming="other data or settings")


def test_an_export_has_none_of_the_inis_comments_or_local_paths():
    shutil.copytree(FAULTS / "replace", ".", dirs_exist_ok=True)
    text = Path("fr/moses.ini").read_text().replace("WordPenalty\n", "WordPenalty # secret\n")
    Path("fr/moses.ini").write_text(f"# /home/secret\n{text}[n-best-list]\n/home/secret/list\n5\n")
    result = run("hybrid-mt", "export", "fr/moses.ini", "-o", "shipped")
    shipped = b"".join(files("shipped").values()).decode()
    assert "secret" not in shipped and str(Path.cwd()) not in shipped
    assert "phrases and n-grams" in result.stderr and "phrases and n-grams" in shipped
    assert phrase_scorer.load("shipped").translate(["cat"]) == ["chat"]
    refused("hybrid-mt", "export", "de/moses.ini", "-o", "shipped", naming="--overwrite")


def test_a_stored_record_still_tells_whose_the_files_are():
    """An export of the fault `replace/fr`, and its inputs."""
    unpack("outputs-1")
    refused("hybrid-mt", "export", "moses.ini", "-o", "out", "--seed", 2, naming="other data")
    run("hybrid-mt", "export", "moses.ini", "-o", "out")


@pytest.mark.parametrize("command", ["translate", "score --target text", "export"])
def test_an_interrupted_model_is_refused(command):
    Path("text").write_text("a\n")
    given = [] if command == "export" else ["--source", "text", "--model"]
    arguments = [*command.split(), "-o", "out", *given, MODELS / "interrupted"]
    refused("hybrid-mt", *arguments, naming="checkpoint.safetensors")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """An experiment on a file of pairs, whose hybrid has a memory."""
    with (
        chdir(folder := tmp_path_factory.mktemp("finished")),
        pytest.MonkeyPatch.context() as patch,
    ):
        run_stages_in_process(patch)
        config = write_inputs(folder, more_models=False)
        sides = (Path(f"train.{side}").read_text().splitlines() for side in ("en", "fr"))
        Path("pairs.tsv").write_text("".join(f"{s}\t{t}\n" for s, t in zip(*sides, strict=True)))
        text = config.read_text().replace('alignment = "train.align"', "")
        text = text.replace('"train"', '"pairs.tsv"').replace("beam = 2", "beam = 2\nmemory = true")
        config.write_text(text.replace("settings = { updates", "context = false\nmodels = []\n#"))
        experiment(config, "compare", *ONE_MODEL)
    return folder


ONE_MODEL = ["--set", "models.cslm=false"]
AGAIN = ["hybrid-mt", "experiment", "--config", "experiment.toml", "-o", "compare", *ONE_MODEL]


@pytest.fixture
def compare(finished, monkeypatch):
    run_stages_in_process(monkeypatch)
    shutil.copytree(finished, ".", dirs_exist_ok=True)
    return Path("compare")


def test_an_experiment_on_other_data_or_with_a_changed_model_is_refused(compare):
    refused(*AGAIN, "--set", "models.rnnsearch.settings.hidden=6", naming="model.rnnsearch")
    refused(*AGAIN, "--set", "phrase_based.order=2", naming="system")
    refused(*AGAIN, "--train", "train", "--dev", "news", "--test", "dev", naming="other data")
    Path("pairs.tsv").write_text(Path("pairs.tsv").read_text().upper())
    refused(*AGAIN, naming="other data")
    refused("hybrid-mt", "demo", "-o", compare, naming="other data")


def test_another_test_set_needs_no_overwrite_and_an_edited_translation_stays(compare):
    for side in ("en", "fr"):
        Path(f"more.{side}").write_text(Path(f"news.{side}").read_text().partition("\n")[0] + "\n")
    (compare / "outputs/smt.news.txt").write_bytes(STRANGER)
    stages = started(run, *AGAIN, "--test", "more")
    assert {stage for stage in stages if not stage.endswith(".test-more")} == {"corpus"}
    assert [file.name for file in compare.glob("outputs/*.news.txt")] == ["smt.news.txt"]


def test_a_strangers_file_survives_in_an_experiment(compare):
    """A log is written only when its stage runs."""
    written = {file: data for file, data in files(compare).items() if file.suffix != ".log"}
    in_stages = [file for file in written if "stages" in file.parts]
    others = [file for file in written if file not in in_stages]
    for file in (*others, *random.Random(1).sample(in_stages, 6)):
        file.write_bytes(STRANGER)
        refused(*AGAIN, naming=file)
        file.write_bytes(written[file])
    shutil.rmtree(compare)
    for file in written:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(STRANGER)
    refused(*AGAIN, naming="experiment.json")


def test_a_file_added_to_a_stage_is_not_deleted_with_it(compare):
    (notes := compare / "stages/score.hybrid.dev/notes").write_bytes(STRANGER)
    assert "notes" in run(*AGAIN, "--set", "hybrid.candidates=1", status=2).stderr
    assert notes.read_bytes() == STRANGER


def test_an_edited_translation_is_left_in_a_folder_that_has_no_record(compare):
    (compare / ".phrase-scorer.json").unlink()
    content = (output := compare / "outputs/smt.news.txt").read_bytes()
    output.write_bytes(STRANGER)
    refused(*AGAIN, naming=output)
    output.write_bytes(content)
    (compare / ".phrase-scorer.json").unlink()
    assert not started(run, *AGAIN)


@pytest.mark.parametrize("name", ["model.rnnsearch/model/weights.safetensors", "tune.smt/weights"])
def test_a_damaged_file_of_an_experiment_is_refused(compare, name):
    flip_last_byte(file := compare / "stages" / name)
    refused("hybrid-mt", "translate", "--model", compare, "--source", "dev.en", naming=file)
    export = ["hybrid-mt", "export", compare, "--system", "rescored", "-o", "shipped"]
    refused(*export, naming=file)
    with pytest.raises(InputError, match="damaged"):
        phrase_scorer.load(compare, "hybrid")


def test_a_model_with_damaged_weights_is_refused(compare):
    flip_last_byte(file := compare / "stages/model.rnnsearch/model/weights.safetensors")
    text = ["--source", "dev.en", "--target", "dev.fr"]
    refused("hybrid-mt", "score", "--model", file.parent, *text, naming=file)


def test_whole_training_pairs_ship_only_when_asked_for(compare):
    scores = json.loads((file := compare / "stages/compare.dev/data.json").read_text())
    scores["systems"]["hybrid"]["bleu"]["score"] = 101.0
    file.write_text(json.dumps(scores))
    export = ["hybrid-mt", "export", compare, "-o", "shipped"]
    refused(*export, "--system", "hybrid", naming="--with-training-pairs")

    said = run(*export, "--with-training-pairs").stderr, Path("shipped/README.txt").read_text()
    assert all("whole training pairs, in pairs.gz" in text for text in said)
    assert Path("shipped/pairs.gz").exists()

    assert "--with-training-pairs" in run(*export, "--overwrite").stderr
    assert not Path("shipped/pairs.gz").exists()
    system = json.loads(Path("shipped/translator.json").read_text())["spec"]["system"]
    translated = run("hybrid-mt", "translate", "--model", "shipped", "--source", "news.en").stdout
    assert translated == (compare / f"outputs/{system}.news.txt").read_text()
