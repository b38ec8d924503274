from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moses_bridge.core.errors import InputError
from moses_bridge.io.reading import DEFAULT_READING
from moses_bridge.text.glossary import Glossary, holds_terms
from moses_bridge.text.text_pipeline import SourceSentence, TextPipeline
from phrase_scorer import build_from_pairs, load
from tests.support import ROOT, run

FAULTS = ROOT / "tests" / "faults" / "glossary"
SENTENCE = ("a", "hot", "dog", "or", "a", "dog", "&apos;s", "café")
WANTED = [(1, 3, "hot-dog"), (5, 6, "chien , mâle"), (7, 8, "bistrot")]


def read(data, languages=(), columns=None):
    Path("terms").write_bytes(data if isinstance(data, bytes) else data.encode())
    return Glossary.read("terms", TextPipeline(), DEFAULT_READING, languages, columns)


def terms_in(glossary, words):
    return glossary.apply(" ".join(words), SourceSentence(words))[1]


def found(glossary, words=SENTENCE):
    return [(start, stop, " ".join(target)) for start, stop, target, _ in terms_in(glossary, words)]


@pytest.mark.parametrize(
    "data",
    [
        "dog\tchien , mâle\nhot dog\thot-dog\ncafé\tbistrot\n",
        "English\tFrench\r\ndog\tchien , mâle\r\n\t\r\nhot dog \t hot-dog\r\ncafé\tbistrot".encode(
            "utf-16"
        ),
        '\ufeffMy terms,,\n,,\nsource,target,note\ndog,"chien , mâle","two\nlines"\n'
        "hot dog,hot-dog,\ncafé,bistrot,x\n",
        "sep=;\nen;fr\ndog;chien , mâle\nhot dog;hot-dog\ncafe\u0301;bistrot\ndog;chien , mâle\n",
        "id;Target term;Source term\n1;chien , mâle;dog\n2;hot-dog;hot dog\n3;bistrot;café\n",
        'Term ID,Source language,Source term,Target term\n1,en,dog,"chien , mâle"\n'
        "2,en,hot dog,hot-dog\n3,en,café,bistrot\n",
        "Term\tFrench\ndog\tchien , mâle\nhot dog\thot-dog\ncafé\tbistrot\n",
        "Term ID|English|French\n".join(["sep=|\n", "1|dog|chien , mâle\n2|hot dog|hot-dog\n"])
        + "3|café|bistrot\n",
        'dog,"chien\t, mâle"\nhot dog,hot-dog\ncafé,bistrot\n',
        ";dog;chien , mâle\n;hot dog;hot-dog\n;café;bistrot\n",
    ],
)
def test_a_glossary_is_read_however_it_was_saved(data):
    assert found(read(data)) == WANTED


def test_headings_are_no_terms_but_a_term_may_look_like_one():
    words = ("source", "target")
    assert found(read("source\ttarget\ndog\tchien\n"), words) == []
    assert found(read("source\torigine\n"), words) == [(0, 1, "origine")]
    assert found(read("English\tanglais\n"), ("English",)) == [(0, 1, "anglais")]


def test_the_systems_languages_choose_among_the_columns():
    text = "French\tGerman\tEnglish\nchien\tHund\thot\N{NO-BREAK SPACE}dog\n"
    assert found(read(text, ["en-GB", "fr"])) == [(1, 3, "chien")]
    with pytest.raises(InputError, match="terms:1: the headings do not name one column each"):
        read(text)


def test_an_entitys_semicolon_divides_nothing():
    assert found(read("dog,d&apos; un\n"), ("dog",)) == [(0, 1, "d&apos; un")]


def test_further_columns_without_headings_must_be_named():
    text = "dog\tchien\tnoun\nbird\toiseau\tnoun\nfish\tpoisson\tnoun or verb\tsee also\n"
    with pytest.raises(InputError, match="which two of the 3 columns"):
        read(text)
    assert found(read(text, columns="1,2"), ("dog",)) == [(0, 1, "chien")]


def test_the_exact_case_wins_and_entities_match_their_characters():
    glossary = read("Bank\tBanque\nbank\trive\n's\tde|du\n")
    assert found(glossary, ("bank", "Bank", "BANK", "&apos;s")) == [
        (0, 1, "rive"),
        (1, 2, "Banque"),
        (3, 4, "de&#124;du"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "a\tb\nc\td\na\te\nc\tf\n",
            "terms:3: 2 conflicting.*'a' is 'b' on line 1 but 'e' on line 3; 'c'",
        ),
        ("a\tb\nc d\n", "terms:2: the row has no second column"),
        ("a b\nc d\n", "terms:1: the row has no second column"),
        ("a\tb\n\tc\n", "terms:2: the row has no term"),
        ('a\tb\n"c\td\ne\tf\n', "terms:2: the row cannot be divided"),
        ("source\ttarget\n", "holds no terms"),
        ("a;b\ncafé;x\n".encode("cp1252"), "terms:2: the row is not valid utf-8.*CSV UTF-8"),
        ("\n\n", "holds no terms"),
    ],
)
def test_a_fault_is_named(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_term_must_be_there_as_often_as_in_the_source():
    terms = terms_in(read("a\tx y\n"), ("a", "a"))
    assert holds_terms(("x", "y", "z", "x", "y"), terms)
    assert not holds_terms(("x", "y", "x", "z", "y"), terms)


@given(st.text('ab ,;\t"\n\r|', max_size=30), st.lists(st.sampled_from("ab"), max_size=6))
def test_any_text_gives_an_error_or_terms_that_lie_apart(text, words):
    try:
        terms = terms_in(read(text), tuple(words))
    except InputError:
        return
    places = [place for term in terms for place in range(term.start, term.stop)]
    assert places == sorted(set(places))
    assert all(term.target and "|" not in "".join(term.target) for term in terms)


def test_a_term_in_lower_case_also_matches_the_capital_of_a_sentence():
    words = ("Dog", "Dog", "DOG", ".", "&quot;", "Dog", "!", "İki")
    assert [start for start, *_ in found(read("dog\tx\niki\ty\n"), words)] == [0, 5, 7]


def test_a_first_row_that_may_be_a_title_is_pointed_out(caplog):
    assert found(read("Tools,\ndog\0,chien\n"), ("Tools", "dog")) == [
        (0, 1, "Tools"),
        (1, 2, "chien"),
    ]
    assert "terms:1: 'Tools' is taken as a term to leave" in caplog.text


def test_a_term_never_matches_part_of_a_token():
    assert found(read("hot\tx\ndog\ty\n"), ("hot\xa0dog",)) == []


@pytest.fixture(scope="module")
def ini(tmp_path_factory):
    folder = tmp_path_factory.mktemp("system")
    build_from_pairs(FAULTS / "symbols.tsv", folder, source_lang="en", target_lang="fr", raw=True)
    return folder / "moses.ini"


def test_capitals_match_only_themselves(ini):
    lines = (FAULTS / "cased.en").read_text().splitlines()
    translator = load(ini, glossary=FAULTS / "cased.tsv")
    assert translator.translate(lines) == load(ini).translate(lines)
    assert "informatique" in translator.translate(["Open IT."])[0]


@pytest.mark.parametrize(
    ("name", "line", "parts"),
    [
        ("term-case.tsv", "Acidity is important.", ["pH is"]),
        ("term-match.tsv", "We have 24/7 support.", ["have assistance permanente."]),
        ("term-match.tsv", "Where is ISO\xa09001:2015?", ["is norme qualité"]),
        ("crowdin2.csv", "Window", ["Fenêtre"]),
        ("deepl.csv", "Open the repository and the window.", ["dépôt", "fenêtre"]),
        ("id.csv", "Open 1 repository.", ["1 dépôt"]),
        ("dnt.csv", "GitHub opens the window.", ["GitHub", "fenêtre"]),
        ("omegat.txt", "Open the component string.", ["Baustein Text"]),
    ],
)
def test_terms_in_raw_text(ini, name, line, parts):
    [translation] = load(ini, glossary=FAULTS / name).translate([line])
    assert all(part in translation for part in parts), translation


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("wronglang.csv", "one column each for en and fr"),
        ("comma.csv", "comma.csv:2: the row has 3"),
    ],
)
def test_a_glossary_that_cannot_be_trusted_is_refused(ini, name, message):
    with pytest.raises(InputError, match=message):
        load(ini, glossary=FAULTS / name)


def test_capitals_are_those_of_the_users_text_and_a_kept_term_keeps_its_case(ini):
    Path("terms").write_text("k\tUn\tThe\nl\t\tdoor\n")
    arguments = "translate", "--model", ini, "--glossary", "terms", "--columns", "3,2"
    result = run("hybrid-mt", *arguments, stdin="The door\ndoor\nDoor\nOpen the box.\n")
    assert result.stdout.splitlines() == ["Un door", "door", "Door", "Ouvrez la boîte."]


def test_turkish_i_gets_its_own_capital():
    pipeline = TextPipeline.learn("raw", ("en", "tr"), [("Go now.", "Şimdi git.")])
    sentence, [term] = Glossary({"work": "iş"}, pipeline).apply("Work", pipeline.tokenised("Work"))
    assert pipeline.restore(term.target, sentence) == "İş"
