import pytest

from moses_bridge.io.reading import DEFAULT_READING
from moses_bridge.text.text_pipeline import TextPipeline
from phrase_scorer.pretrained.naming import PretrainedName
from phrase_scorer.pretrained.natural_text import NaturalText, TokenStyle
from tests.pairs import sentences


@pytest.mark.parametrize(
    ("seen", "expected"),
    [
        ("l&apos; eau &quot; a &quot;", "l&apos; ami de marie-anne dit &quot; oui &quot; ."),
        ('l \' eau " a "', 'l \' ami de marie-anne dit " oui " .'),
        ("l\u2019 eau « a » x @-@ y", "l\u2019 ami de marie @-@ anne dit « oui » ."),
        ("l' eau de Paris « a »", "l' ami de Marie-Anne dit « oui » ."),
        ("L' eau de Paris « a »", "L' ami de Marie-Anne dit « oui » ."),
    ],
)
def test_a_translation_is_written_as_the_systems_text_is(seen, expected):
    french = NaturalText("fr", TokenStyle.learn([tuple(seen.split())]))
    words = french.words("L'ami de Marie-Anne dit « oui ».", ())
    assert " ".join(words) == expected
    assert french.text(words).lower().startswith("l'ami de marie-anne dit ")


def test_a_name_keeps_its_capital_in_truecased_text():
    french = NaturalText("fr", TokenStyle.learn([("à", "Paris")]))
    firsts = [french.words(text, ())[0] for text in ("Paris dort", "Rome dort", "SNCF dort")]
    assert firsts == ["Paris", "rome", "SNCF"]


def test_masks_pass_through_a_model_as_numbers():
    pipeline = TextPipeline.learn("raw", ("en", "fr"), sentences())
    english, french = map(NaturalText, ("en", "fr"), pipeline.schemes)
    sentence = pipeline.sentence("Send 21 files to %(name)s.", DEFAULT_READING, "text", 1)
    assert english.text(sentence.words) == "Send 21 files to 22."
    words = french.words("Envoyez à 22 les 21 fichiers, non 23.", sentence.words)
    assert pipeline.restore(words, sentence) == "Envoyez à %(name)s les 21 fichiers, non 23."


@pytest.mark.parametrize("text", ["hf:a/b", "hf:a/b@refs/pr/4", "hf:a/b@v1,en,pt-BR"])
def test_a_name_is_read_and_written_alike(text):
    assert PretrainedName.parse(text).name == "a/b"
    assert str(PretrainedName.parse(text)) == text
