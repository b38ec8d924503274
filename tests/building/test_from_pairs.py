"""Building, tuning, training and translating with the user's own kind of text."""

from functools import partial
from pathlib import Path

import pytest

import phrase_scorer
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.io.reading import read_lines
from tests.building.builds import read_arpa
from tests.moses import moses_answer, run_moses
from tests.pairs import WRITERS, sentences, spellings, write_tsv
from tests.support import run
from tests.tables.support import contents
from tests.training.commands import small

RAW = ["--raw", "--source-lang", "en", "--target-lang", "fr"]


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    folder = tmp_path_factory.mktemp("raw")
    write_tsv(folder / "pairs.tsv", sentences())
    run("hybrid-mt", "build", "--train", folder / "pairs.tsv", *RAW, "-o", folder)
    return folder


@pytest.mark.parametrize("form", ["csv", "tmx", "po"])
def test_every_format_gives_the_same_system(system, form):
    WRITERS[form](f"pairs.{form}", sentences())
    run("hybrid-mt", "build", "--train", f"pairs.{form}", *RAW, "-o", "out")
    for name in ("phrase-table.gz", "reordering-table.gz", "lm.arpa.gz", "text-pipeline.json"):
        assert contents(Path("out", name)) == contents(system / name)


def test_tuning_exporting_and_glossaries_take_raw_text(system):
    for name, lines in zip(("dev.en", "dev.fr"), zip(*sentences()[:20], strict=True), strict=True):
        Path(name).write_text("\n".join(lines))
    tuned = phrase_scorer.tune_system(
        system / "moses.ini", "dev.en", "dev.fr", output="tuned.ini", rounds=1, metric="accuracy"
    )
    assert tuned.after == 100
    phrase_scorer.export("tuned.ini", "shipped")
    typed = ['The man likes "the end"?', "Anna finds %(count)d books.", "A dog sees Windows 11."]
    Path("terms").write_text("Windows 11\tl'OS onze\n")
    assert phrase_scorer.load("shipped", glossary="terms").translate(typed) == [
        "L\u2019homme aime «\xa0la fin\xa0»\u202f?",
        "Anna trouve %(count)d livres.",
        "Un chien voit l\u2019OS onze.",
    ]


def test_a_raw_model_joins_the_system_of_the_same_pairs(system):
    options = [*small("cho", 4), "--train", system / "pairs.tsv", *RAW, "--set", "updates=2"]
    run("hybrid-mt", "train", *options, "--dev", system / "pairs.tsv", "-o", "model")
    [translation] = phrase_scorer.load("model").translate(["Anna sees {0} at 10:30."])
    assert translation.count("{0}") == translation.count("10:30") == 1
    Path("dev.en").write_text("Anna sees 12 books.\nThe cat likes the man?\n")
    Path("dev.fr").write_text("Anna voit 12 livres.\nLe chat aime l'homme ?\n")
    dev = {"dev_source": "dev.en", "dev_target": "dev.fr"}
    phrase_scorer.export(system / "moses.ini", "out", model="model", system="rescored", **dev)
    assert "BLEU 100.00" in Path("out/README.txt").read_text()


def test_a_system_of_characters_is_monotone_and_moses_agrees():
    write_tsv("pairs.tsv", spellings(200))
    Path("words").write_text("koš\t12\nnaš\t3\n")
    options = ["--units", "characters", "--extra-text", "words", "--order", 6]
    run("hybrid-mt", "build", "--train", "pairs.tsv", *options, "-o", "out")
    kinds = [feature.kind for feature in MosesIni.read("out/moses.ini").features]
    assert kinds[3:] == ["PhraseDictionaryMemory", "KENLM", "KENLM"]
    assert max(map(len, read_arpa("out/lm1.arpa.gz"))) == 6
    old, new = ["kosh|e\u0301oh", "_nash ü"], ["koš|e\u0301o", "_naš ü"]
    assert phrase_scorer.load("out/moses.ini").translate(old) == new
    Path("old").write_text("\n".join(old))
    phrase_scorer.tokenise("out/text-pipeline.json", "old", "tokens")
    tokens = Path("tokens").read_text()
    ask = partial(run_moses, "moses", "-f", "out/moses.ini", stdin=tokens)
    Path("translated").write_text(
        moses_answer("characters", ask, given=[Path("out/moses.ini"), tokens])
    )
    phrase_scorer.tokenise("out/text-pipeline.json", "old", "new", restore="translated")
    assert Path("new").read_text().splitlines() == new


def test_a_language_model_alone(system):
    Path("text").write_text("Anna voit 12 livres.\n\nLe chat aime l'homme ?\n")
    run("hybrid-mt", "lm", "text", "--pipeline", system / "text-pipeline.json", "-o", "words.arpa")
    assert all((word,) in read_arpa("words.arpa") for word in ("①", "le", "l&apos;", "?"))
    run("hybrid-mt", "lm", "text", "--units", "characters", "-o", "letters.arpa.gz")
    assert "\\10-grams:" in (line for _, line in read_lines("letters.arpa.gz"))
    scorer = phrase_scorer.LanguageModelScorer("letters.arpa.gz", "LM0")
    seen, unseen = scorer.score([((), tuple("␣Anna␣voit")), ((), tuple("␣annA␣tiov"))])
    assert seen > unseen


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "give either --train, or --source and --target"),
        (["--train", "pairs.tsv", "--source", "a"], "give either --train"),
        (["--train", "pairs.tsv", "--raw"], "give both --source-lang and --target-lang"),
        (["--train", "pairs.tsv", "--alignment", "a"], "--alignment belongs to a tokenised"),
        (["--train", "pairs.tsv", "--order", 21], "--order must be from 2 to 20"),
    ],
)
def test_options_that_do_not_go_together(options, message):
    write_tsv("pairs.tsv", [("a", "b")])
    assert message in run("hybrid-mt", "build", *options, "-o", "out", status=2).stderr
