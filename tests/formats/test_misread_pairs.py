"""Files of pairs that a guess would misread: each gives the right pairs, or a refusal."""

import logging
from pathlib import Path

import pytest

from phrase_scorer import InputError
from tests.formats.test_pair_files import CAT, PAIRS, PLAIN, UNIT, pairs_of, po, read, tmx, tuv
from tests.pairs import sentences
from tests.support import ROOT, run

FAULTS = ROOT / "tests" / "faults" / "pairs"
OPEN, HELLO, BYE = ("Open the file", "Ouvrir le fichier"), ("Hello", "Bonjour"), ("Bye", "Salut")
FRENCH = [OPEN, ("The cat sleeps", "Le chat dort"), HELLO]
VIETNAMESE = [("Open the file", "Mo tep"), ("Hello", "Xin chao"), ("Bye", "Tam biet")]
POLISH = [("%d file", "%d plik"), ("%d files", "%d pliki"), ("%d files", "%d plików")]
WITH_CODES = [
    ("Delete {0} files from %s?", "Supprimer {0} fichiers de %s ?"),
    ("Press <b>Save</b> now", "Appuyez sur <b>Enregistrer</b>"),
    ("Name</td><td>Size", "L\u2019&prod;outil&nbsp;: e&shy;mail"),
]


@pytest.mark.parametrize(
    ("name", "target", "pairs", "dropped"),
    [
        ("text_fr.csv", "fr", FRENCH, ""),
        ("rev-head.csv", "fr", FRENCH, ""),
        ("viet3.csv", "vi", VIETNAMESE, ""),
        ("src-lang2.csv", "vi", VIETNAMESE, ""),
        ("paracrawl.tsv", "fr", [OPEN, HELLO, BYE], ""),
        (
            "comment.tsv",
            "fr",
            [OPEN, BYE, ("Cat", "Chat")],
            "1 with a tab too many (first on line 2)",
        ),
        ("weblate.csv", "fr", [OPEN, HELLO], "1 marked fuzzy (first on line 3)"),
        ("ph.tmx", "fr", WITH_CODES, ""),
        ("regions.tmx", "zh-Hant", [("Hello", "軟體")], "1 with an empty side (first on line 3)"),
        ("hans.tmx", "zh-CN", [("Hello", "软件")], ""),
        ("langname.po", "fr", [("Open", "Ouvrir")], ""),
        ("ctrl.tmx", "fr", [("Line two", "Ligne deux"), HELLO], ""),
        ("ctx.po", "fr", [("&Open _File", "&Ouvrir"), ("café", "le café")], ""),
        ("plurals.pl.po", "pl", [*POLISH, ("Open", "Otwórz"), ("Open", "Otwarty")], ""),
    ],
)
def test_the_right_pairs(name, target, pairs, dropped):
    result = read(FAULTS / name, languages=("en", target))
    assert ([pair[:2] for pair in result.pairs], result.reasons) == (pairs, dropped)


def test_an_empty_element_joins_no_words():
    assert pairs_of(FAULTS / "x-element.tmx")[-1][0] == "<g1>open the door</g1><x2/>take the book"


@pytest.mark.parametrize(
    ("name", "languages", "message"),
    [
        ("id-key2.tsv", ("en", "fr"), r"--columns.*\n  line 1: \[1\] 'menu.open'  \[2\] 'Open the"),
        ("regions.tmx", ("en", "zh"), "several varieties of zh: zh-CN, zh-TW"),
        ("regions.tmx", ("zh", "en"), "Give one as --source-lang"),
        ("srclang.po", ("de", "fr"), "language as en, not de"),
        ("srclang.po", ("fr", "de"), "language as en, not de"),
    ],
)
def test_a_refusal(name, languages, message):
    with pytest.raises(InputError, match=message):
        read(FAULTS / name, languages=languages)


@pytest.mark.parametrize(
    "text",
    [
        "My list, 2024\n\nen,fr\nHello,Bonjour\nen,fr\n",
        "Source text (fr),Target text (en)\nBonjour,Hello\n",
        "No,Anglais,Français (Canada)\n1,Hello,Bonjour\n",
        "source,target,target_lang\nHello,Bonjour,fr\nHello,Hallo,de\n",
        "target_lang,source_lang,target,source\nen,fr,Hello,Bonjour\nde,en,Hallo,Hello\n",
        "fra\teng\tBonjour\tHello\neng\tdeu\tHello\tHallo\n",
        "# exported by hand, in 2024\nHello\tBonjour\n",
    ],
)
def test_headings_and_columns_of_languages(text):
    assert pairs_of("a.csv", text) == [HELLO]


@pytest.mark.parametrize(
    "text", ["en,fr-CA,fr-FR\na,b,c\n", "en,fr,fr\na,b,c\n", "Bahasa,English\na,b\n"]
)
def test_headings_that_do_not_decide(text):
    with pytest.raises(InputError, match="do not name one column each"):
        read("a.csv", text)


@pytest.mark.parametrize("columns", ["b, A", "3,2", ("B", 2)])
def test_named_columns_are_taken_and_reported(columns, caplog):
    caplog.set_level(logging.INFO, "moses_bridge")
    heading = "" if columns == "3,2" else "Title\nkey\tA\tB\n"
    assert pairs_of("a.tsv", heading + "k\tBonjour\tHello\n", columns=columns) == [HELLO]
    assert "a.tsv: taking column 3" in caplog.text


@pytest.mark.parametrize("columns", ["1", "1,1", "0,1", "1,3", "en,de", ",2"])
def test_columns_that_are_not_there(columns):
    with pytest.raises(InputError, match="--columns"):
        read("a.tsv", "en\tfr\n" + PLAIN, columns=columns)


def test_the_commands_take_columns():
    Path("a.tsv").write_text("".join(f"key\t{fr}\t{en}\n" for en, fr in sentences()))
    options = "--train", "a.tsv", "--raw", "--source-lang", "en", "--target-lang", "fr", "-o", "out"
    taken = "taking column 3 as the source and column 2 as the target"
    assert taken in run("hybrid-mt", "build", *options, "--columns", "3,2").stderr
    for command in (["train", "--arch", "cho"], ["experiment"]):
        refusal = run("hybrid-mt", *command, *options[:-1], "new", "--columns", "3,4", status=2)
        assert "must name two of the 3 columns" in refusal.stderr
    refusal = run(
        "hybrid-mt",
        "build",
        *options[2:],
        "--train",
        FAULTS / "ph.tmx",
        "--columns",
        "1,2",
        status=2,
    )
    assert "--columns is for TSV and CSV" in refusal.stderr


def test_separators_inside_quotes_do_not_count():
    assert pairs_of("a.csv", '"a; b; c","d; e"\nf,"g; h"\n') == [("a; b; c", "d; e"), ("f", "g; h")]


def test_lines_may_end_in_cr_alone():
    assert pairs_of("a.tsv", PLAIN.replace("\n", "\r")) == PAIRS
    assert pairs_of("a.po", po(CAT).replace("\n", "\r")) == [("cat", "chat")]
    assert pairs_of("a.tsv", "a\rb\tc\nd\te\nf\tg\n")[0] == ("a b", "c")


@pytest.mark.parametrize("encoding", ["utf-16", "iso-8859-1", "utf-8"])
def test_a_memory_with_a_control_character_in_any_encoding(encoding):
    text = tmx(tuv("en", "hot\x1etea") + tuv("fr", "thé"))
    data = text.replace("?>", f' encoding="{encoding}"?>').encode(encoding)
    assert pairs_of("a.tmx", data) == [("hot tea", "thé")]


def test_a_memory_may_mix_regions_of_the_source_only():
    units = [
        tuv(f"en-{a}", "cat") + tuv(f"fr-{b}", "chat") for a, b in (("US", "FR"), ("GB", "CA"))
    ]
    assert len(pairs_of("a.tmx", tmx(UNIT, *(u.replace("CA", "FR") for u in units)))) == 3
    with pytest.raises(InputError, match="several varieties of fr: fr-CA, fr-FR"):
        read("a.tmx", tmx(*units))


def test_each_catalogue_that_is_left_out_is_named(caplog):
    caplog.set_level(logging.INFO, "moses_bridge")
    Path("po").mkdir()
    for name, language in (("fr", "fr"), ("de", "de"), ("app", ""), ("old.fr", "LANGUAGE")):
        Path(f"po/{name}.po").write_text(po(CAT, language))
    assert pairs_of("po") == [("cat", "chat")]
    assert [(record.levelname, record.message) for record in caplog.records] == [
        ("WARNING", "po/app.po: left out, as its header names no language."),
        ("INFO", "po/de.po: left out, as its language is de."),
        ("WARNING", "po/old.fr.po: left out, as its language is LANGUAGE."),
    ]
