"""Real text through a translator: the inputs of `faults/text`, and others of their kinds."""

import re
from functools import cache
from pathlib import Path

import pytest

from phrase_scorer import InputError, Request, build_from_pairs, load, tokenise
from tests.support import ROOT

FAULTS = ROOT / "tests" / "faults"

ADJECTIVES = {"red": "rouge", "empty": "vide", "wide": "large", "dirty": "sale"}
NOUNS = {"door": "porte", "box": "boîte", "window": "fenêtre"}
LARGER = [
    *(
        (f"{verb} the {adjective} {noun}.", f"{verbe} la {nom} {adjectif}.")
        for verb, verbe in (("Open", "Ouvrez"), ("Close", "Fermez"))
        for adjective, adjectif in ADJECTIVES.items()
        for noun, nom in NOUNS.items()
    ),
    *(
        (f"The {noun} is {a}.", f"La {NOUNS[noun]} est {ADJECTIVES[a]}.")
        for noun in NOUNS
        for a in ADJECTIVES
    ),
    *(
        (f"The {noun} costs $1,200.75.", f"La {nom} coûte 1.200,75$.")
        for noun, nom in NOUNS.items()
    ),
    *((f"The {noun} and the box.", f"La {nom} et la boîte.") for noun, nom in NOUNS.items()),
    ("It costs 20%.", "Il coûte 20 %."),
    *((f"It is {number}.", f"Il est {number}.") for number in (1, 2, 3)),
    *((f"Open the {noun} 4", f"Ouvrez la {nom} 4") for noun, nom in NOUNS.items()),
    ("It is red.", "Il est rouge."),
    ("_Open the <b>door</b>.", "Ou_vrez la <b>porte</b>."),
    *[("one", "un"), ("other", "autre"), ("plural", "pluriel")] * 2,
]


@pytest.fixture(scope="session")
def system(tmp_path_factory):
    folder = tmp_path_factory.mktemp("real-text")
    (folder / "larger.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in LARGER), "utf-8")
    files = {
        "symbols": (FAULTS / "text" / "symbols.tsv", "fr"),
        "order": (FAULTS / "text" / "order.tsv", "ja"),
        "thai": (FAULTS / "text" / "thai.tsv", "th"),
        "larger": (folder / "larger.tsv", "fr"),
        "spelling": (FAULTS / "spelling" / "words.tsv", "sl"),
    }

    @cache
    def built(name):
        (file, language), units = files[name], "characters" if name == "spelling" else "words"
        options = {"source_lang": "en", "target_lang": language, "units": units, "threads": 1}
        return build_from_pairs(file, folder / name, raw=True, **options)

    return built


def translated(ini, text, **options):
    [result] = load(ini).translate_requests([Request(text, **options)])
    assert not result.error
    return result


def first_line(name):
    return (FAULTS / name).read_text("utf-8").splitlines()[0]


@pytest.mark.parametrize(
    "literal",
    [
        *("$door", "$(book)", ":box", "%<PRIuMAX>", "%L1", "%<door>s", "%{door}", "#{door}"),
        *("/usr/door/box.txt", r"C:\door\box", "door/box.txt", "--book", "-b", "snake_case"),
        *("open_door", "openDoor", "door()", "`the door`", "%DOOR", "$door$", "[X7X]", "<door>"),
        *("#door#", "*.box", ".door", "Q&A", "<code>the door</code>", "-5"),
        *("{door, number}", "{door:{box}}", "👩\u200d💻", "🇫🇷", "1\ufe0f\u20e3"),
    ],
)
def test_placeholders_code_paths_options_and_emoji_come_through_whole(system, literal):
    text = f"Open the door {literal}."
    assert translated(system("symbols"), text).text == f"Ouvrez la porte {literal}."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Open $door and $(book) and :box.", "Ouvrez $door and $(book) and :box."),
        ("Open the d_oor", "_Ouvrez la porte"),
        ("&Open", "&Ouvrez"),
        ("Open the ~box", "Ouvrez la ~boîte"),
        ("Open the R&D door", "Ouvrez la R&D porte"),
        ("OPEN THE DOOR", "OUVREZ LA PORTE"),
        ("OPEN THE WINDOW %s. Close the box.", "OUVREZ LA FENÊTRE %s. Fermez la boîte."),
        ("Open The Door", "Ouvrez la porte"),
        ("  Open the door. ", "  Ouvrez la porte. "),
        ("Open the door\tClose the box", "Ouvrez la porte\tFermez la boîte"),
        ("\nOpen the door.\r\n\nWash  the bag.\n", "\nOuvrez la porte.\r\n\nLavez  le sac.\n"),
        ("Open the door.  Take the book.", "Ouvrez la porte.  Prenez le livre."),
        ("Open the door<br>Take the book", "Ouvrez la porte<br>Prenez le livre"),
        *((text, text) for text in ("", " ", "***", "{count}", '"%s", ... 3.5', "🙂")),
    ],
)
def test_accelerators_capitals_and_white_space_are_given_back(system, text, expected):
    assert translated(system("symbols"), text).text == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Open the <b>red</b> door.", "Ouvrez la porte <b>rouge</b>."),
        (
            "Open <a href='x'>the red <i>box</i></a>.",
            "Ouvrez <a href='x'>la <i>boîte</i> rouge</a>.",
        ),
        ("Close the wide<img/> door.", "Fermez la porte large<img/>."),
        ("It is <b>red. Open</b> the door.", "Il est <b>rouge. Ouvrez</b> la porte."),
        (
            "{n, plural, one {Open the door} other {{g, select, other {Open the box #}}}}",
            "{n, plural, one {Ouvrez la porte} other {{g, select, other {Ouvrez la boîte #}}}}",
        ),
        ("It costs $5 and 10%.", "Il coûte $5 et 10 %."),
        ("It costs $25.", "Il coûte 25$."),
        ("It costs 1,250 and 3.5.", "Il coûte 1.250 et 3,5."),
        ("It is -1.5 and +20%.", "Il est -1,5 et +20 %."),
        ("It is -$25.", "Il est -25$."),
        ("Open the CO<sub>2</sub> door.", "Ouvrez la CO<sub>2</sub> porte."),
        ("Open the door<sup>4</sup>", "Ouvrez la porte<sup>4</sup>"),
        ("<li>The box is red</li><li>box</li>", "<li>La boîte est rouge</li><li>boîte</li>"),
        ("<a>It is red</a><a>The box</a>", "<a>Il est rouge</a><a>La boîte</a>"),
        ("<a>It is red</a><a>Red</a> door", "<a>Il est rouge</a> Porte <a>rouge</a>"),
        ("It is Python 3.11.", "Il est Python 3.11."),
    ],
)
def test_tags_follow_their_words_and_numbers_the_training_text(system, text, expected):
    assert translated(system("larger"), text).text == expected


def test_tags_around_any_words_change_none_of_the_translation(system):
    sentence = "Close the wide window and the red box ."
    translator, words = load(system("larger")), sentence.split()
    tagged = [
        " ".join([*words[:i], f"<b>{' '.join(words[i:j])}</b>", *words[j:]])
        for j in range(len(words) + 1)
        for i in range(j)
    ]
    plain, *others = translator.translate([sentence, *tagged])
    assert {re.sub(r"<b>(.+)</b>", r"\1", text) for text in others} == {plain}


def test_markup_is_unescaped_and_escaped_and_must_be_well_formed(system):
    text = "Open the <g1>red</g1> door &amp; the box<x2/> &lt;b&gt;"
    result = translated(system("larger"), text, format="markup")
    assert result.text == "Ouvrez la porte <g1>rouge</g1> &amp; la boîte<x2/> &lt;b&gt;"
    words = {text[slice(*a)]: result.text[slice(*b)] for a, b in result.word_spans}
    assert (words["red"], words["box"]) == ("rouge", "boîte")
    bad = ["<g1>a", "a</g1>", "<g1><g2>a</g1></g2>", "a < b", "<g>" * 200 + "</g>" * 200]
    results = load(system("larger")).translate_requests(Request(t, format="markup") for t in bad)
    assert all(isinstance(result.error, InputError) for result in results)


def test_training_text_loses_its_tags_and_accelerators(system):
    Path("source").write_text("_Open the <b>door</b>.\n")
    Path("target").write_text("Ou_vrez la <b>porte</b>.\n")
    tokenise(system("larger").with_name("text-pipeline.json"), "source", "out", target="target")
    assert Path("out").read_text() == "Ouvrez la porte .\n"


def test_arguments_keep_their_order_or_are_numbered(system):
    text = first_line("text/order.en")
    printed = translated(system("order"), text).text % (3, "A")
    assert "3個のファイル" in printed and "Aから" in printed
    numbered = translated(system("order"), text, numbered_arguments=True).text
    assert numbered == "%2$sから%1$d個のファイルを削除します。"


def test_a_script_without_case_gets_its_accelerator_in_brackets(system):
    assert translated(system("order"), "_Open the file.").text == "ファイルを開きます(_O)。"


def test_thai_sentences_keep_the_space_between_them(system):
    assert translated(system("thai"), first_line("text/thai.en")).text == "เปิดประตู ปิดหนังสือ"


def test_a_paragraph_has_one_list_whose_first_entry_is_its_translation(system):
    ini, text = system("larger"), "The box costs $12. OPEN THE RED DOOR 7."
    Path("source").write_text(f"{text}\n***\n")
    load(ini).translate_file("source", "list", nbest=3)
    rows = [line.split(" ||| ") for line in Path("list").read_text("utf-8").splitlines()]
    assert [row[0] for row in rows] == ["0", "0", "0", "1"]
    Path("best").write_text(f"{rows[0][1]}\n{rows[3][1]}\n", "utf-8")
    tokenise(ini.with_name("text-pipeline.json"), "source", "out", restore="best")
    [candidates] = load(ini).candidates([text], 3)
    assert Path("out").read_text("utf-8") == f"{candidates[0].text}\n***\n"
    alone = load(ini).candidates(["The box costs $12.", "OPEN THE RED DOOR 7."], 1)
    assert candidates[0].score == pytest.approx(alone[0][0].score + alone[1][0].score)
    assert [c.score for c in candidates] == pytest.approx([float(r[3]) for r in rows[:3]], 1e-4)


def test_a_remembered_sentence_gets_the_tags_of_the_request(system):
    translator = load(system("larger"))
    translator.learn("Open the red door.", "La porte rouge, ouvrez-la.")
    assert translator.translate(["It is red. Open the <b>red</b> door."]) == [
        "Il est rouge. La porte <b>rouge</b>, ouvrez-la."
    ]


def test_a_system_of_spellings_takes_running_text_word_by_word(system):
    translator, text = load(system("spelling")), first_line("spelling/running.txt")
    listed = dict(map(str.split, (FAULTS / "spelling/words.tsv").read_text("utf-8").splitlines()))
    assert translator.translate([text, "Nvti, LVTALO “\u017fvke”  12!"]) == [
        " ".join(map(listed.get, text.removesuffix(".").split())) + ".",
        "Nuti, LUTALO “suke”  12!",
    ]
