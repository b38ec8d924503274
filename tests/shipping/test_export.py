import json
import re
import shutil
from contextlib import chdir
from pathlib import Path

import pytest
import sacrebleu

from moses_bridge.io import indexing
from moses_bridge.io.work_folder import visible_files
from phrase_scorer import InputError, export, load
from tests.decoding.small_system import INI, copy_system
from tests.moses import moses_answer, run_moses
from tests.promises.support import FROZEN, unpack
from tests.shipping.support import lines_of, outputs, sources
from tests.support import run

MODELS = FROZEN / "models-1"


def names_in(folder):
    return sorted(file.name for file in Path(folder).glob("[!.]*"))


def test_a_moved_export_repeats_the_experiment_and_names_nothing_outside(released, shipped):
    Path("phrase-table.gz").write_text("a namesake in the working directory")
    assert load(shipped).translate(sources(released)) == outputs(released, "hybrid")
    texts = [
        (shipped / name).read_text() for name in ("moses.ini", "translator.json", "README.txt")
    ]
    assert str(released.parent) not in "".join(texts)
    assert not list(shipped.rglob("checkpoint*"))
    test = json.loads((released / "results.json").read_text())["tests"]["news"]
    assert f"7 sentences, BLEU {test['systems']['hybrid']['bleu']['score']:.2f}" in texts[2]
    assert "Training text: 120 pairs" in texts[2]


def test_moses_runs_the_phrase_based_part_as_the_experiment_did(released, shipped):
    text = "".join(f"{line}\n" for line in sources(released)[:6])
    shown = [shipped / name for name in ("moses.ini", "phrase-table.gz", "lm.arpa.gz")]
    answer = moses_answer(
        "export",
        lambda: run_moses("moses", "-f", "moses.ini", stdin=text, cwd=shipped),
        given=[*shown, text],
    )
    assert [line.strip() for line in answer.splitlines()] == outputs(released, "smt")[:6]


@pytest.mark.parametrize("system", ["smt+rnn", "smt+rnn+cslm+unk"])
def test_a_system_with_a_column_gets_its_whole_table_scored(released, system):
    moved = shutil.copytree(released, "my experiment")  # which an ini could not name
    translator = load(export(moved, "out", system=system))
    assert translator.translate(sources(released)) == outputs(released, system)


def test_an_export_holds_only_what_its_system_needs_even_over_an_earlier_one(released):
    export(released, "out", system="hybrid")
    Path("out/notes").write_text("mine")
    export(released, "out", system="neural", overwrite=True)
    assert names_in("out") == ["README.txt", "model.rnnsearch", "notes", "translator.json"]
    assert load("out").translate(sources(released)) == outputs(released, "neural")


def test_every_damaged_or_missing_file_is_named(shipped):
    shutil.copytree(shipped, "out")
    files = [file for file in visible_files(Path("out")) if file.name != "README.txt"]
    for file in files:
        whole = file.read_bytes()
        for damaged in (whole[: len(whole) // 2], bytes([whole[0] ^ 1]) + whole[1:], None):
            file.unlink() if damaged is None else file.write_bytes(damaged)
            with pytest.raises(InputError, match=re.escape(file.name)):
                load("out")
        file.write_bytes(whole)
    assert len(files) > 10


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 3', '"format": 4', "a later release"),
        ('"depth": 8', '"depth": 1000000000', "<= 100000"),
        ('"ini": "moses.ini"', '"ini": "../moses.ini"', "not among the files"),
        ('"moses": null', '"moses": "moses.ini"', "cannot name a program"),
    ],
)
def test_a_changed_manifest_is_refused(shipped, old, new, message):
    shutil.copytree(shipped, "out")
    Path("out/translator.json").write_text(
        (shipped / "translator.json").read_text().replace(old, new)
    )
    with pytest.raises(InputError, match=f"translator.json: .*{message}"):
        load("out")


def test_nothing_of_the_users_is_replaced(released, shipped):
    Path("mine").mkdir()
    Path("mine/moses.ini").write_text("mine")
    Path("other").mkdir()
    Path("other/translator.json").write_text('{"my": "settings"}')
    for source, output, message in [
        (released, "other", "translator.json: this file was changed, or there is no record"),
        (released, "mine", "not an export"),
        (released, released, "lies inside"),
        (shipped, "other", "an export already"),
        (shipped / "moses.ini", shipped, "lies inside"),
    ]:
        assert message in run("hybrid-mt", "export", source, "-o", output, status=2).stderr
    assert Path("mine/moses.ini").read_text() == "mine"

    export(released, "out", system="neural")
    Path("out/moses.ini").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        export(released, "out", system="smt")
    assert (Path("out/moses.ini").read_text(), load("out").system) == ("mine", "neural")


def test_indexes_are_replaced_with_their_export(monkeypatch):
    monkeypatch.setattr(indexing, "_WORTH_AN_INDEX", 1)
    copy_system()
    Path("moses.ini").write_text(INI.replace("KENLM", "SRILM"))
    export("moses.ini", "out")
    assert "lm.arpa.order2.decoder-index" in names_in(export("moses.ini", "out"))
    assert not list(export(MODELS / "rnnsearch", "out", overwrite=True).glob("*index"))


def test_a_model_cannot_take_the_name_of_a_feature(sample):
    dev = {"dev_source": sample / "dev.en", "dev_target": sample / "dev.fr"}
    with pytest.raises(InputError, match="already has a feature named LM0"):
        export(sample / "moses.ini", "out", model=f"LM0={MODELS / 'rnnsearch'}", **dev)


@pytest.mark.parametrize("system", ["rescored", "hybrid"])
def test_a_users_system_and_model_are_tuned_on_dev(sample, system):
    shutil.copytree(sample, "own")
    Path("own/moses.ini").write_text((sample / "moses.ini").read_text().replace("arpa.gz", "arpa"))
    for language in ("en", "fr"):
        Path(language).write_text("\n".join(lines_of(sample / f"dev.{language}")[:12]) + "\n")
    options = ["--model", MODELS / "rnnsearch", "--dev-source", "en", "--dev-target", "fr"]
    options += ["--system", system, "--decoder-flags", "-search-algorithm 1 -cbp 50"]
    messages = run("hybrid-mt", "export", "own/moses.ini", *options, "-o", "out").stderr
    shutil.rmtree("own")
    translations = load("out").translate(lines_of("en"))
    score = sacrebleu.corpus_bleu(translations, [lines_of("fr")], tokenize="none").score
    assert f"12 sentences, BLEU {score:.2f}" in Path("out/README.txt").read_text()
    assert score > float(re.search(r"smt ([0-9.]+)", messages)[1])
    assert "[cube-pruning-pop-limit]\n50\n" in Path("out/moses.ini").read_text()


def test_a_system_that_needs_moses_is_refused_by_name(sample):
    with chdir(shutil.copytree(sample, "own")):
        Path("moses.ini").write_text(
            Path("moses.ini")
            .read_text()
            .replace("PhraseDictionaryMemory", "PhraseDictionaryCompact")
        )
    assert (
        "PhraseDictionaryCompact"
        in run("hybrid-mt", "export", "own/moses.ini", "-o", "out", status=2).stderr
    )
    assert not Path("out").exists()


def test_an_export_of_the_first_format_translates_as_it_did():
    unpack("export-1")
    assert load("shipped").translate(lines_of("news.en")) == lines_of("hybrid.news.txt")
