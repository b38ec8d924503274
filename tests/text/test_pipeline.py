"""The user's text on its way to tokens and back: characters, literals, typography, splitting."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moses_bridge.core.words import canonical, escape, split_words
from moses_bridge.formats.pairs.pair_list import PairList
from moses_bridge.io.reading import ReadOptions
from moses_bridge.text.parallel_corpus import TextOptions, clean
from moses_bridge.text.placeholders import MASKS, Placeholders, with_masks_of
from moses_bridge.text.splitting import overlap, split_off
from moses_bridge.text.text_kind import length_of
from moses_bridge.text.text_pipeline import TextPipeline
from phrase_scorer import InputError, tokenise
from tests.pairs import sentences
from tests.promises.support import FROZEN

CHARACTERS = TextPipeline.learn("characters", (), ())
PROSE = TextPipeline.learn("raw", ("en", "fr"), sentences())


def sentence(pipeline, line):
    return pipeline.sentence(line, ReadOptions(), "text", 1)


@settings(max_examples=300)
@given(st.text(st.characters()) | st.text("aU+0F|_ \t\r\n␣&;<[e\u0301\u212b\udce9\xa0\u200d"))
def test_the_character_pipeline_returns_any_text_unchanged(text):
    """Also after the tokens have been through a file, and through a network's vocabulary."""
    found = sentence(CHARACTERS, text)
    Path("tokens").write_text(" ".join(found.words), "utf-8")
    words = tuple(escape(canonical(word)) for word in Path("tokens").read_text("utf-8").split())
    assert words == found.words
    assert CHARACTERS.restore(words, found) == text


def test_a_letter_keeps_its_marks_and_words_have_ends():
    words = sentence(CHARACTERS, "कि q\u0301|_").words
    assert words == ("␣", "कि", "␣", "q\u0301", "&#124;", "_", "␣")


LITERALS = [
    *("%(name)s", "%s", "%1$.2f", "%2", "{0}", "{}", "{user.name!r:>8}", "{{ a }}", "${HOME}"),
    *(
        "1000",
        "10:30",
        "2024-01-31",
        "10\u202f000",
        "192.168.0.1",
        "②",
        '<a href="x">',
        "&nbsp;",
    ),
    *("https://example.com/a_b?c=1&d=%20#e", "www.example.org", "a.b+c@example.com", "example.net"),
]


@pytest.mark.parametrize("literal", LITERALS)
def test_a_literal_is_one_token_and_comes_back_unchanged(literal):
    found = sentence(PROSE, f"Anna sees {literal}?")
    assert found.words == ("Anna", "sees", "①", "?")
    assert PROSE.restore(("Anna", "voit", "①", "?"), found) == f"Anna voit {literal}\u202f?"


@pytest.mark.parametrize("line", ["the 3rd MP3 of v1.2.3", "an and/or, a < b > c {not one}"])
def test_words_are_not_taken_for_literals(line):
    assert Placeholders.of(line).masked(line) == line


def test_training_masks_only_what_both_sides_have():
    pair = PROSE.training_pair(("Anna sees 3 of %(a)s's %(b)s", "Anna voit trois %(b)s de %(a)s"))
    assert [[w for w in side if w in "3①②"] for side in pair] == [["3", "①", "②"], ["②", "①"]]


TOKENS = st.lists(st.sampled_from("ab①②③"), max_size=8).map(tuple)


@given(TOKENS, TOKENS)
def test_any_translation_gets_exactly_the_masks_of_its_source(source, translation):
    mended = with_masks_of(source, translation)
    assert sorted(w for w in mended if w in MASKS) == sorted(w for w in source if w in MASKS)
    assert [w for w in mended if w not in MASKS] == [w for w in translation if w not in MASKS]
    assert with_masks_of(source, mended) == mended


@given(
    st.lists(st.sampled_from([*LITERALS, "Anna", "猫", ", ", " ", " ", "-"]), max_size=6).map(
        "".join
    )
)
def test_copying_the_tokens_gives_the_line(line):
    copying = TextPipeline(PROSE.schemes[0], PROSE.schemes[0])
    found = sentence(copying, line)
    assert split_words(copying.restore(found.words, found)) == split_words(line)


@pytest.mark.parametrize("line", ['L\'homme voit "la fin" ?', "L\u2019homme voit „la fin“\xa0?"])
def test_typography_becomes_that_of_the_training_text(line):
    words = PROSE.reference(line)
    assert " ".join(words) == "l&apos; homme voit “ la fin ” ?"
    assert PROSE.target.text(words) == "L\u2019homme voit «\xa0la fin\xa0»\u202f?"


def test_a_script_without_spaces_is_cut_into_characters():
    pipeline = TextPipeline.learn("raw", ("en", "zh"), [("I have 3 cats.", "我有3只猫。")])
    assert pipeline.reference("我有12只猫。") == ("我", "有", "①", "只", "猫", "。")
    found = sentence(pipeline, "I have 7 cats.")
    assert pipeline.restore(("我", "有", "①", "只", "猫", "。"), found) == "我有7只猫。"


def test_a_stored_pipeline_tokenises_and_restores_as_it_did():
    stored = FROZEN / "text-pipeline-1.json"
    Path("source").write_text('The man sees 1,5 of "{0}"?\n\n')
    Path("translated").write_text("l&apos; homme voit “ ② ” de ① ?\n\n")
    assert tokenise(stored, "source", "out") == 2
    assert Path("out").read_text() == "the man sees ① of “ ② ” ?\n\n"
    tokenise(stored, "source", "out", restore="translated")
    assert Path("out").read_text() == "L\u2019homme voit «\xa0{0}\xa0» de 1,5\u202f?\n\n"
    Path("later").write_text(stored.read_text().replace('"format": 1', '"format": 3'))
    with pytest.raises(InputError, match="Upgrade"):
        tokenise("later", "source")


def test_a_stored_pipeline_keeps_what_it_learned_of_numbers_and_capitals():
    Path("source").write_text("THE NATO MAN SEES $1,250.50.\n")
    Path("translated").write_text("l&apos; homme voit ① .\n")
    tokenise(FROZEN / "text-pipeline-2.json", "source", "out")
    assert Path("out").read_text() == "the NATO man sees ① .\n"
    tokenise(FROZEN / "text-pipeline-2.json", "source", "out", restore="translated")
    assert Path("out").read_text() == "L\u2019HOMME VOIT 1.250,50$.\n"


def test_an_old_experiment_gets_the_tokens_that_it_stored_and_a_translator_better_ones():
    old, new = (TextPipeline.read(FROZEN / "text-pipeline-1.json", was) for was in (True, False))
    line = "The <b>man</b> sees $cat"
    assert " ".join(old.tokenised(line).words) == "the ① ￭ man ￭ ② sees $ ￭ cat"
    assert " ".join(new.tokenised(line).words) == "the man sees ①"


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("Il dort. Elle mange.", [("He sleeps.", "Il dort."), ("She eats.", "Elle mange.")]),
        ("Il dort et elle mange.", None),
        ("Oui. Il dort, et elle mange dans la cuisine.", None),
    ],
)
def test_a_training_pair_is_split_only_where_its_sentences_match(target, expected):
    pair = "He sleeps. She eats.", target
    split = TextOptions(kind="raw", languages=("en", "fr")).in_sentences(listed([pair]))
    assert [sentences[:2] for sentences in split.pairs] == (expected or [pair])


def listed(pairs):
    found = PairList("pairs")
    for line, pair in enumerate(pairs, 1):
        found.add(*pair, "pairs", line)
    return found


def test_cleaning_says_how_many_pairs_went_and_why(caplog):
    long, chinese = "word " * 81, ("I have a very nice cat at home now, you see.", "我有一只猫")
    clean(pairs := listed([("a", ""), (long, long), ("a", "b " * 10), chinese, ("", "b")]), "raw")
    assert [pair[:2] for pair in pairs.pairs] == [chinese]
    assert caplog.messages == [
        "pairs: dropped 4 of 5 pairs: 2 with an empty side (first on line 1), 1 of over 80 words "
        "(first on line 2), 1 with one side over 9 times the other (first on line 3)."
    ]


def test_a_split_is_seeded_spread_and_shares_no_source():
    given_pairs = [(f"Line {n}.", f"ligne {n}") for n in range(300)]
    given_pairs += [(f"line  {n} .", f"autre {n}") for n in range(300)]
    dev, test = split_off(train := listed(given_pairs), 2, 1, None)
    numbers = [[each.pair.line - 1 for each in own] for own in (dev, test)]
    assert [[n // 10 for n in own] for own in numbers] == [list(range(30))] * 2
    assert [each.further_references for each in test] == [[f"autre {n}"] for n in numbers[1]]
    kept = {(pair.line - 1) % 300 for pair in train.pairs}
    assert sorted([*kept, *numbers[0], *numbers[1]]) == list(range(300))
    assert split_off(listed(given_pairs), 2, 1, None) == [dev, test]
    assert split_off(listed(given_pairs), 2, 2, None) != [dev, test]
    with pytest.raises(
        InputError, match="99 distinct source texts are too few to split: it takes 100"
    ):
        split_off(listed(given_pairs[:99] * 2), 2, 1, None)


def test_case_tells_spellings_apart_and_thai_letters_are_no_words():
    assert [overlap(["kAla"], ["kala"], kind) for kind in ("characters", "raw")] == [0, 1]
    assert length_of("ฉันชอบกินข้าว" * 10, "raw") == 50
