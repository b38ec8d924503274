"""Weights, tables and pipelines know what they were made with, and a mismatch is refused."""

import gzip
import re
import shutil
from pathlib import Path

import pytest

import phrase_scorer
from moses_bridge.core.errors import InputError
from moses_bridge.formats.nbest.nbest_lines import read_nbest
from moses_bridge.io.reading import ReadOptions
from phrase_scorer.models.storage import load_model
from tests.moses import moses_answer, run_moses
from tests.promises.support import FROZEN, unpack
from tests.support import ROOT, run

FAULTS = ROOT / "tests" / "faults"
FIRST, SECOND = FROZEN / "models-1" / "rnnsearch", FROZEN / "models-1" / "transformer"
LIST = """\
0 ||| un chat ||| LM0= -1 ||| -1
0 ||| le chat ||| LM0= -2 ||| -2
1 ||| un chien ||| LM0= -1 ||| -1
1 ||| le chien ||| LM0= -3 ||| -3
"""
WORDS = {"delete": "supprimer", "the": "le", "selected": "choisi", "page": "page"}
WORDS |= {"file": "fichier", "is": "est", "empty": "vide", "the file": "le fichier"}
WORDS |= {"selected file": "fichier choisi"}
INI = """\
[input-factors]
0
[mapping]
0 T 0
[distortion-limit]
0
[feature]
UnknownWordPenalty
WordPenalty
PhraseDictionaryMemory name=TM0 num-features=1 path=table input-factor=0 output-factor=0
[weight]
UnknownWordPenalty0= 1
WordPenalty0= -1
TM0= 0.2
"""
TUNED_WITH = "were tuned with another model or other options for"
OTHER_TEXT = "was made for another text"


@pytest.fixture(autouse=True)
def _files():
    table = "".join(f"{source} ||| {target} ||| 0.5\n" for source, target in sorted(WORDS.items()))
    files = {"list": LIST, "source": "the cat\na dog\n", "reference": "le chat\nun chien\n"}
    files |= {"table": table, "moses.ini": INI}
    files["a.fr"] = "supprimer la page choisie\nle fichier est vide\n"
    for name, text in files.items():
        Path(name).write_text(text)
    for folder in ("context", "raw"):
        shutil.copytree(FAULTS / folder, ".", dirs_exist_ok=True)


def rescore(*options, nbest="list", status=0):
    return run("rescore-nbest", nbest, "--source", "source", *options, status=status)


def tune_on(text):
    """The list is zipped, and goes through a pipe."""
    arguments = ["--nbest", "-", "--ref", "reference", "-o", "weights"]
    run("tune-weights", *arguments, stdin=gzip.compress(text.encode()))


def test_weights_refuse_other_options_and_swapped_models_but_not_a_renamed_one():
    both = ["--model", FIRST, "--model", SECOND]
    tune_on(rescore(*both, "--normalize").stdout)
    expected = rescore(*both, "--normalize", "--weights", "weights").stdout
    shutil.copytree(FIRST, "renamed")
    renamed = ["--model", "renamed", "--model", SECOND, "--normalize"]
    assert rescore(*renamed, "--weights", "weights").stdout == expected
    for wrong in (both, ["--model", SECOND, "--model", FIRST, "--normalize"]):
        error = rescore(*wrong, "--weights", "weights", status=2).stderr
        assert f"{TUNED_WITH} Neural0, Neural1" in error


def test_a_list_that_was_rescored_in_steps_is_checked_too():
    rescore("--model", FIRST, "-o", "first")
    tune_on(rescore("--model", f"Second={SECOND}", nbest="first").stdout)
    rescore("--model", SECOND, "--model", f"Second={SECOND}", "-o", "wrong.gz")
    error = rescore("--weights", "weights", nbest="wrong.gz", status=2).stderr
    assert f"{TUNED_WITH} Neural0." in error


def test_weights_that_never_were_a_file_are_checked_too():
    rescore("--model", FIRST, "-o", "rescored")
    weights = phrase_scorer.tune_lists("rescored", "reference").weights
    with pytest.raises(InputError, match=TUNED_WITH):
        phrase_scorer.rescore_nbest("list", "source", model=SECOND, weights=weights, best="best")


def test_lists_of_different_models_are_neither_pooled_nor_joined():
    texts = [rescore("--model", model).stdout for model in (FIRST, SECOND)]
    for name, text in zip(("one", "two", "joined"), (*texts, "".join(texts)), strict=True):
        Path(name).write_text(text)
    tune = ["tune-weights", "--ref", "reference", "--nbest"]
    assert "two:1: an earlier list has another model" in run(*tune, "one", "two", status=2).stderr
    assert "joined:5: Neural0 was made by another" in run(*tune, "joined", status=2).stderr


def test_stored_weights_and_lists_of_format_2_still_know_their_model():
    weights, nbest = FROZEN / "weights-2.txt", FROZEN / "list-1.nbest"
    for options, given in ((["--model", FIRST], "list"), ([], nbest)):
        best = rescore(*options, "--weights", weights, "--best", "-", nbest=given).stdout
        assert best == "un chat\nun chien\n"
    assert TUNED_WITH in rescore("--model", SECOND, "--weights", weights, status=2).stderr


def test_moses_extracts_the_same_features_with_and_without_origins():
    nbest = FROZEN / "list-1.nbest"
    Path("plain").write_text(re.sub(r" \S+@\S+", "", nbest.read_text()))
    assert Path("plain").read_text() != nbest.read_text()

    def features(path):
        run_moses("extractor", "-n", path, "-r", "reference", "--ffile", "f", "--scfile", "s")
        return Path("f").read_text()

    given = [nbest, Path("reference")]
    ours, plain = moses_answer("origins", lambda: [features(nbest), features("plain")], given=given)
    assert ours == plain and "LM0_0 Neural0_0" in ours


def neural_scores(nbest, source):
    run("rescore-nbest", nbest, "--source", source, "--model", "model", "-o", "rescored")
    return [line.hypothesis.dense[-1] for line in read_nbest("rescored")]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_raw_model_scores_a_list_of_text_or_of_tokens_as_it_scores_the_text(version):
    unpack(f"raw-model-{version}")
    expected = phrase_scorer.score_text("model", source="r.en", target="r.fr").sentences
    assert neural_scores("r.nbest", "r.en") == pytest.approx(expected, rel=1e-4)
    reading = ReadOptions()
    sources, targets = load_model("model").pipeline.read_parallel("r.en", ["r.fr"], reading)
    Path("tokens.en").write_text("".join(" ".join(words) + "\n" for words in sources))
    lines = (f"{n} ||| {' '.join(words)} ||| LM0= -1 ||| -1\n" for n, words in enumerate(targets))
    Path("tokens.nbest").write_text("".join(lines))
    for source in ("r.en", "tokens.en"):
        assert neural_scores("tokens.nbest", source) == pytest.approx(expected, rel=1e-4)


def test_a_raw_model_holds_its_tokens_to_the_limit_on_words():
    unpack("raw-model-3")
    Path("list").write_text(f"0 ||| {'a!' * 1000} ||| LM0= -1 ||| -1\n")
    assert "over the limit" in rescore("--model", "model", status=2).stderr


def test_a_raw_model_scores_only_the_table_of_a_system_with_its_pipeline():
    unpack("raw-model-3")
    score = ["phrase-score", "table", "--model", "model", "-o", "scored"]
    assert "does not use the system's words" in run(*score, status=2).stderr
    load_model("model").pipeline.write(Path("pipeline.json"))
    Path("raw.ini").write_text(INI + "# phrase-scorer text pipeline, format 1: pipeline.json\n")
    run(*score, "--ini", "raw.ini")
    assert len(Path("scored").read_text().splitlines()) == len(WORDS)


def translate(ini, source="r.en", status=0):
    return run(
        "hybrid-mt", "translate", "--model", ini, stdin=Path(source).read_text(), status=status
    )


def build_raw_system():
    for side in ("en", "fr"):
        Path(f"train.{side}").write_text(Path(f"r.{side}").read_text() * 5)
    files = ["--source", "train.en", "--target", "train.fr", "-o", "built", "--order", 2]
    run("hybrid-mt", "build", *files, "--raw", "--source-lang", "en", "--target-lang", "fr")
    return translate("built/moses.ini").stdout


def test_a_raw_systems_ini_keeps_its_pipeline_wherever_its_language_model_is():
    expected = build_raw_system()
    assert re.fullmatch(r"([^①&]*[.?]\n){3}", expected) and "3" in expected
    Path("built/lm.arpa.gz").rename("lm.arpa.gz")
    ini = Path("built/moses.ini")
    ini.write_text(ini.read_text().replace("built/lm.arpa.gz", "lm.arpa.gz"))
    Path("built").rename("moved")
    run("hybrid-mt", "relocate", "moved/moses.ini", "-o", "relocated.ini")
    tuning = ["--source", "r.en", "--ref", "r.fr", "--rounds", 1, "-o", "tuned.ini"]
    run("tune-weights", "--ini", "relocated.ini", *tuning)
    scoring = ["moved/phrase-table.gz", "--model", FIRST, "--weight", 0, "--ini", "tuned.ini"]
    run("phrase-score", *scoring, "-o", "scored.gz", "--ini-out", "scored.ini")
    run("phrase-score", *scoring, "-o", "cut.gz", "--ini-out", "cut.ini", "--filter", "r.en")
    run("hybrid-mt", "export", "scored.ini", "-o", "exported")
    for name in ("relocated.ini", "tuned.ini", "scored.ini", "cut.ini", "exported/moses.ini"):
        assert translate(name).stdout == expected
    assert "format 1: text-pipeline.json\n" in Path("exported/moses.ini").read_text()
    context = run("phrase-score", *scoring, "--context", "r.en", status=2)
    assert "--context needs the system's tokens" in context.stderr
    Path("moved/text-pipeline.json").unlink()
    assert "text-pipeline.json was not found" in translate("tuned.ini", status=2).stderr


def test_an_older_ini_finds_the_pipeline_beside_its_language_model():
    expected = build_raw_system()
    Path("older.ini").write_text(re.sub("#.*", "", Path("built/moses.ini").read_text()))
    assert translate("older.ini").stdout == expected


def score(*options, model=FIRST, ini="moses.ini", name="a", status=0):
    files = ["--ini", ini, "--ini-out", f"{name}.ini", "-o", f"{name}.gz"]
    return run("phrase-score", "table", "--model", model, *files, *options, status=status)


def tune(source, status=0):
    files = ["--ini", "a.ini", "--source", source, "--ref", "a.fr", "-o", "tuned.ini"]
    return run("tune-weights", *files, "--rounds", 1, status=status)


def decode(ini, source, status=0):
    return run("hybrid-decoder", "-f", ini, "-i", source, status=status)


def assert_translated(text):
    """Two lines, in which no word or mark was copied."""
    assert re.fullmatch(r"([^@\n]+\n){2}", text) and not {"delete", "empty"} & set(text.split())


def test_a_filtered_table_serves_only_its_text():
    score("--filter", "a.en")
    tune("a.en")
    expected = "supprimer le choisi page\nle fichier est vide\n"
    assert translate("tuned.ini", "a.en").stdout == expected
    assert decode("tuned.ini", "a.en").stdout.split() == expected.split()
    assert f"b.en:1: a.gz {OTHER_TEXT}" in decode("tuned.ini", "b.en", status=2).stderr
    assert f"b.en:1: a.gz {OTHER_TEXT}" in tune("b.en", status=2).stderr
    assert OTHER_TEXT in translate("tuned.ini", "b.en", status=2).stderr
    assert "only one text" in run("hybrid-mt", "export", "a.ini", "-o", "out", status=2).stderr
    translator = phrase_scorer.load("tuned.ini")
    assert translator.translate(["the file is empty", ""]) == ["le fichier est vide", ""]
    with pytest.raises(InputError, match=OTHER_TEXT):
        translator.translate(["the page is empty"])


def test_the_limit_holds_when_the_table_is_renamed_unzipped_or_scored_further():
    score("--filter", "a.en")
    Path("plain").write_bytes(gzip.decompress(Path("a.gz").read_bytes()))
    Path("plain.ini").write_text(Path("a.ini").read_text().replace("/a.gz", "/plain"))
    further = ["--ini", "a.ini", "--ini-out", "further.ini", "-o", "further.gz"]
    run("phrase-score", "a.gz", "--model", SECOND, *further)
    for ini in ("plain.ini", "further.ini"):
        assert "fichier" in decode(ini, "a.en").stdout
        assert OTHER_TEXT in decode(ini, "b.en", status=2).stderr


def test_tables_in_context_serve_only_their_marked_text():
    for name in "ab":
        score("--context", f"{name}.en", "--context-out", f"{name}.marked", name=name)
    tune("a.marked")
    assert_translated(decode("tuned.ini", "a.marked").stdout)
    for wrong in ("a.en", "b.en", "b.marked"):
        assert f"{wrong}:1: a.gz {OTHER_TEXT}" in decode("tuned.ini", wrong, status=2).stderr
        assert OTHER_TEXT in tune(wrong, status=2).stderr


@pytest.mark.parametrize("option", ["--filter", "--context"])
def test_a_tuned_ini_serves_the_next_text_only_with_the_same_models(option):
    score(option, "a.en", "--weight", 0.125)
    error = score(option, "b.en", model=SECOND, ini="a.ini", name="b", status=2).stderr
    assert "the weights of TM0 are for other models or other options" in error
    score(option, "b.en", ini="a.ini", name="b")
    assert "TM0= 0.2 0.125" in Path("b.ini").read_text()
    assert_translated(decode("b.ini", "b.en" if option == "--filter" else "b.en.marked").stdout)


@pytest.mark.parametrize("change", [["--normalize"], ["--filter", "b.en"]])
def test_a_tuned_ini_refuses_its_table_once_that_is_scored_otherwise(change):
    score()
    tune("a.en")
    expected = decode("tuned.ini", "a.en").stdout
    score(*change)
    assert "a.gz has changed since" in decode("tuned.ini", "a.en", status=2).stderr
    score()
    assert decode("tuned.ini", "a.en").stdout == expected


def test_a_stored_ini_with_both_records_is_read_by_us_and_by_moses():
    unpack("recorded-ini-1")
    assert translate("recorded.ini", "a.en").stdout.startswith("supprimer le choisi page\n")
    assert OTHER_TEXT in translate("recorded.ini", "b.en", status=2).stderr
    tokens = run("hybrid-mt", "tokenise", "--pipeline", "pipeline.json", "--source", "a.en").stdout

    def ask():
        return run_moses("moses", "-f", "recorded.ini", stdin=tokens)

    answer = moses_answer("recorded-ini", ask, given=[Path("recorded.ini"), Path("scored"), tokens])
    assert answer == run("hybrid-decoder", "-f", "recorded.ini", stdin=tokens).stdout


@pytest.mark.parametrize("comment", ["format 2: {}", "format 1: {", 'format 1: {"file": 3}'])
def test_a_record_that_cannot_be_read_is_refused(comment):
    Path("moses.ini").write_text(f"# phrase-scorer table, {comment}\n{INI}")
    assert "moses.ini:1: this comment is damaged" in decode("moses.ini", "a.en", status=2).stderr
