import pytest
from sacremoses import MosesTokenizer

from moses_bridge.io.reading import DEFAULT_READING
from moses_bridge.text.text_pipeline import TextPipeline
from phrase_scorer.pretrained.naming import PretrainedName
from phrase_scorer.pretrained.natural_text import NaturalText, TokenStyle, detokenised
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
    text = french.text(words, ()).lower().replace("\u2019", "'")
    assert text.startswith("l'ami de marie-anne dit ")


def test_a_name_keeps_its_capital_in_truecased_text():
    french = NaturalText("fr", TokenStyle.learn([("à", "Paris")]))
    firsts = [french.words(text, ())[0] for text in ("Paris dort", "Rome dort", "SNCF dort")]
    assert firsts == ["Paris", "rome", "SNCF"]


@pytest.mark.parametrize(
    ("line", "shown", "answer", "expected"),
    [
        (
            "Send 21 to %(name)s.",
            "Send 21 to 22.",
            "À 22 les 21, non 23.",
            "À %(name)s les 21, non 23.",
        ),
        ("On the 21st, 5.", "On the 21st, 22.", "Le 21, 22.", "Le 21, 5."),
        ("See {a}{b}{c}.", "See 212223.", "Voir 212223.", "Voir {a}{b}{c}."),
    ],
)
def test_masks_pass_through_a_model_as_numbers(line, shown, answer, expected):
    pipeline = TextPipeline.learn("raw", ("en", "fr"), sentences())
    english, french = map(NaturalText, ("en", "fr"), pipeline.schemes)
    sentence = pipeline.sentence(line, DEFAULT_READING, "text", 1)
    assert english.text(sentence.words, sentence.words) == shown
    assert pipeline.restore(french.words(answer, sentence.words), sentence) == expected


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("fr", "Il coûte 5 € par jour, n'est-ce pas ? Aujourd'hui (jusqu'à midi) : « oui »."),
        ("it", "Un'ora, e dell'acqua."),
        ("en", "He said \"it's $5, isn't it?\" to the well-known dog [sic]; 10% left..."),
        ("es", "¿Qué? ¡Sí!"),
    ],
)
def test_moses_tokens_become_the_text_and_the_text_stays(language, text):
    assert detokenised(tuple(text.split()), language) == text
    tokens = MosesTokenizer(language).tokenize(text, aggressive_dash_splits=True)
    assert detokenised(tuple(tokens), language) == text


@pytest.mark.parametrize("text", ["hf:a/b", "hf:a/b@refs/pr/4", "hf:a/b@v1,en,pt-BR"])
def test_a_name_is_read_and_written_alike(text):
    assert PretrainedName.parse(text).name == "a/b"
    assert str(PretrainedName.parse(text)) == text
