from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moses_bridge.core.errors import InputError
from moses_bridge.formats.glossary import Glossary, holds_terms
from moses_bridge.io.reading import DEFAULT_READING

SENTENCE = ("a", "hot", "dog", "or", "a", "dog", "&apos;s", "café")
WANTED = [(1, 3, "hot-dog"), (5, 6, "chien , mâle"), (7, 8, "bistrot")]


def read(data, languages=()):
    Path("terms").write_bytes(data if isinstance(data, bytes) else data.encode())
    return Glossary.read("terms", DEFAULT_READING, languages)


def found(glossary, words=SENTENCE):
    return [(start, stop, " ".join(target)) for start, stop, target, _ in glossary.terms_in(words)]


@pytest.mark.parametrize(
    "data",
    [
        "dog\tchien , mâle\nhot dog\thot-dog\ncafé\tbistrot\n",
        "English\tFrench\r\nDog\tchien , mâle\r\n\t\r\nhot dog \t hot-dog\r\nCAFÉ\tbistrot".encode(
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
    assert found(read("English\tanglais\n"), ("english",)) == [(0, 1, "anglais")]


def test_the_systems_languages_choose_among_the_columns():
    text = "French\tGerman\tEnglish\nchien\tHund\thot\N{NO-BREAK SPACE}dog\n"
    assert found(read(text, ["en-GB", "fr"])) == [(1, 3, "chien")]
    with pytest.raises(InputError, match="terms:1: the headings name several languages"):
        read(text)


def test_an_entitys_semicolon_divides_nothing():
    assert found(read("dog,d&apos; un\n"), ("dog",)) == [(0, 1, "d&apos; un")]


def test_further_columns_without_headings_bring_a_warning(caplog):
    assert found(read("dog\tchien\tnoun\n"), ("dog",)) == [(0, 1, "chien")]
    assert "terms:1: of the columns, 1 and 2 are taken" in caplog.text


def test_the_exact_case_wins_and_entities_match_their_characters():
    glossary = read("Bank\tBanque\nbank\trive\n's\tde|du\n")
    assert found(glossary, ("bank", "Bank", "BANK", "&apos;s")) == [
        (0, 1, "rive"),
        (1, 2, "Banque"),
        (2, 3, "Banque"),
        (3, 4, "de&#124;du"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "a\tb\nc\td\na\te\nc\tf\n",
            "terms:3: 2 conflicting.*'a' is 'b' on line 1 but 'e' on line 3; 'c'",
        ),
        ("a\tb\nc\t\n", "terms:2: the row has no translation"),
        ("a b\nc d\n", "terms:1: the row has no translation"),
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
    terms = read("a\tx y\n").terms_in(("a", "a"))
    assert holds_terms(("x", "y", "z", "x", "y"), terms)
    assert not holds_terms(("x", "y", "x", "z", "y"), terms)


@given(st.text('ab ,;\t"\n\r|', max_size=30), st.lists(st.sampled_from("ab"), max_size=6))
def test_any_text_gives_an_error_or_terms_that_lie_apart(text, words):
    try:
        terms = read(text).terms_in(tuple(words))
    except InputError:
        return
    places = [place for term in terms for place in range(term.start, term.stop)]
    assert places == sorted(set(places))
    assert all(term.target and "|" not in "".join(term.target) for term in terms)


def test_an_acronym_that_matches_in_lower_case_brings_one_warning(caplog):
    assert len(found(read("IT\tinformatique\n"), ("IT", "it", "it"))) == 3
    assert caplog.messages == ["The glossary's 'IT' also matches 'it'."]
