"""A loaded translator, against the outputs that the first release's stages wrote."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import phrase_scorer
from moses_bridge.formats.weights_file import read_weights, write_weights
from phrase_scorer import InputError, Weights, load
from tests.promises.support import FROZEN
from tests.shipping.support import lines_of, outputs, sources
from tests.support import executable, run

MODEL = FROZEN / "models-1" / "rnnsearch"


@pytest.mark.parametrize(
    "system", ["smt", "rescored-average", "rescored", "rnnsearch", "neural", "hybrid"]
)
def test_a_system_repeats_its_experiment_together_and_one_by_one(released, system):
    translator, text = load(released, system), sources(released)
    assert translator.translate(text) == outputs(released, system)
    assert [translator.translate([line])[0] for line in text] == outputs(released, system)


@pytest.mark.parametrize("found", [0, -1])
def test_the_translation_is_the_first_candidate_even_if_the_pool_has_no_weights(released, found):
    file = shutil.copytree(released, Path("out")) / "stages/tune.hybrid/weights"
    zeros = Weights({name: [0] * len(values) for name, values in read_weights(file).items()})
    write_weights(file, zeros.updated({"SmtFound0": [found]}))
    translator, text = load("out", "hybrid"), sources(released)[:3]
    assert translator.translate(text) == [own[0].text for own in translator.candidates(text)]


def test_the_default_is_the_best_on_dev(released):
    systems = json.loads((released / "results.json").read_text())["dev"]["systems"]
    scores = {name: own["bleu"]["score"] for name, own in systems.items() if "+" not in name}
    assert scores[load(released).system] == max(scores.values())


def test_candidates_have_the_features_and_the_order_of_rescore_nbest(released):
    line, weights = sources(released)[0], read_weights(released / "stages/tune.rescored/weights")
    staged = run(
        "rescore-nbest",
        released / "stages/score.smt.test-news/nbest.gz",
        "--source",
        released.parent / "news.en",
        "--weights",
        released / "stages/tune.rescored/weights",
    ).stdout_bytes
    rows = [
        row.split(" ||| ")
        for row in staged.decode(errors="replace").splitlines()
        if row[:2] == "0 "
    ]
    [found] = load(released, "rescored").candidates([line], size=3)
    assert [each.text for each in found] == [row[1].strip() for row in rows[:3]]
    assert [each.score for each in found] == pytest.approx(
        [float(row[3]) for row in rows[:3]], abs=0.01
    )
    assert found[0].features.keys() == weights.keys()


def test_four_threads_give_the_results_of_one(shipped, released):
    translator, batches = load(shipped), [[line] for line in sources(released)[:4]] * 2
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(translator.candidates, batches)) == list(
            map(translator.candidates, batches)
        )


def test_loading_and_translating_write_no_file_and_start_no_process(shipped):
    load(shipped).translate(["compile everything first"])
    events = [[]]

    def watch(event, arguments):
        writes = event == "open" and set(str(arguments[1])) & set("wax+")
        if events and (
            writes or event.startswith(("subprocess", "os.fork", "os.mkdir", "tempfile"))
        ):
            events[0].append((event, arguments))

    sys.addaudithook(watch)
    translation = load(shipped).translate(["open the file"])
    assert (events.pop(), len(translation)) == ([], 1)


def test_a_model_and_an_ini_load_as_their_commands_translate(sample):
    text = lines_of(sample / "dev.en")[:5]
    expected = run("hybrid-mt", "translate", "--model", MODEL, stdin="\n".join(text)).stdout
    assert load(MODEL).translate(text) == expected.splitlines()
    by_moses = [line.strip() for line in lines_of(sample / "dev.best")[:5]]
    assert load(sample / "moses.ini").translate(f"{line}\n" for line in text) == by_moses


@pytest.mark.parametrize("system", ["smt", "rescored", "hybrid"])
def test_every_candidate_holds_the_glossarys_terms(released, system):
    Path("terms.tsv").write_text("French\tEnglish\nTHE term\tthe\ninouï\tunheard of\n")
    translator = load(released, system, glossary="terms.tsv")
    for found in translator.candidates(["the file is unheard of the", "the unheard of the"], 50):
        assert all(c.text.count("THE term") == 2 and "inouï" in c.text for c in found)
        assert found[0].score > -90
    assert translator.translate(["a file"]) == load(released, system).translate(["a file"])


def test_a_network_refuses_a_glossary(released):
    Path("terms.tsv").write_text("a\tb\n")
    for model in ([MODEL], [released, "--system", "neural"]):
        refusal = run(
            "hybrid-mt", "translate", "--model", *model, "--glossary", "terms.tsv", status=2
        )
        assert "cannot promise" in refusal.stderr


def test_what_cannot_be_loaded_is_named(released, shipped):
    for path, system, message in [
        (released, "best", "Choose from smt, "),
        (released, "smt+rnn", "export --system smt.rnn"),
        (shipped, "smt", "Choose from hybrid"),
        (released.parent, None, "no translator.json"),
        ("absent", None, "absent: cannot be read"),
    ]:
        with pytest.raises(InputError, match=message):
            load(path, system)


def test_bad_sentences_are_named(shipped):
    translator = load(shipped)
    assert translator.translate(["", " "]) == ["", ""]
    assert translator.translate([]) == []
    for bad, message in [
        ("a ||| b", "divides fields"),
        ("a " * 1001, "limit"),
    ]:
        with pytest.raises(InputError, match=f"the sentences:2: .*{message}"):
            translator.translate(["fine", bad])
    with pytest.raises(TypeError, match="a list"):
        translator.translate("one string")


@pytest.mark.parametrize("is_bare", [False, True])
def test_the_command_answers_each_line_before_the_next_arrives(shipped, is_bare):
    model = MODEL if is_bare else shipped
    command, translator = [executable("hybrid-mt"), "translate", "--model", model], load(model)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--quiet"], **pipes) as process:
        for line in ("a", "", "open the file"):
            print(line, file=process.stdin, flush=True)
            assert process.stdout.readline() == f"{translator.translate([line])[0]}\n"
    assert process.returncode == 0


def test_the_command_writes_a_list_that_is_read_back(released):
    Path("text").write_text("open the file\n\nthe page\n")
    assert phrase_scorer.translate(released, "text", "list", system="rescored", nbest=2) == 3
    assert [line.split()[0] for line in lines_of("list")] == ["0", "0", "1", "2", "2"]
    best = run("rescore-nbest", "list", "--source", "text", "--best", "-").stdout.splitlines()
    assert best == load(released, "rescored").translate(lines_of("text"))


def test_the_command_replaces_no_file_of_the_system(shipped):
    for name in ("translator.json", "moses.ini", "lm.arpa.gz", "model.rnnsearch/model.json"):
        result = run("hybrid-mt", "translate", "--model", shipped, "-o", shipped / name, status=2)
        assert "also an input" in result.stderr
    with pytest.raises(InputError, match="also an input"):
        load(shipped).translate_file(shipped / "README.txt", shipped / "moses.ini")


def test_the_texts_encoding_and_limit_are_not_the_systems(released, shipped):
    text = sources(released)[:3]
    Path("text").write_text("".join(f"{line}\n" for line in text), "utf-16-le")
    phrase_scorer.translate(shipped, "text", "out", encoding="utf-16-le")
    assert lines_of("out") == outputs(released, "hybrid")[:3]
    expected = load(shipped).translate(["file"])
    assert load(shipped, max_words=1, encoding="latin-1").translate(["file"]) == expected


def test_a_text_that_the_table_and_the_glossary_do_not_know_brings_warnings(shipped):
    Path("terms").write_text("fichier\tfile\n")
    arguments = "translate", "--model", shipped, "--glossary", "terms"
    messages = run("hybrid-mt", *arguments, stdin="Öffne Die Datei Jetzt Bitte\n").stderr
    assert "100% of the input's words are not in the phrase table" in messages
    assert "terms: none of the terms is in the text" in messages


def test_an_ini_for_marked_text_is_refused():
    with pytest.raises(InputError, match="only the text that was marked"):
        load(FROZEN / "context-1.ini")
