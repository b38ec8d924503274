"""Whatever a system makes of a string, its arguments and tags survive."""

import re
import shutil
import string
import subprocess
from pathlib import Path
from random import Random

import polib
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from moses_bridge.core.features import FeatureLayout
from moses_bridge.formats.nbest.nbest_lines import Hypothesis
from moses_bridge.io.reading import ReadOptions
from moses_bridge.text.text_pipeline import TextPipeline
from phrase_scorer import Request
from phrase_scorer.translators.candidate_source import CandidateSource, NbestList, Proposal
from phrase_scorer.translators.components import ComponentLoader
from phrase_scorer.translators.system_spec import SystemSpec
from phrase_scorer.translators.translator import Translator
from tests.pairs import sentences

PIPELINE = TextPipeline.learn("raw", ("en", "fr"), sentences())
JUNK = [*"%{}sd1$#_~()￭￭￭␣⇣①②③.猫", "&lt;", "&gt;", "&amp;", "&apos;", "chat", "%s", "{0}"]


class Vandal(CandidateSource, ComponentLoader):
    """Drops, repeats and shuffles tokens, adds others, and links them at random or not at all."""

    def __init__(self, seed):
        ComponentLoader.__init__(self)
        self._random = Random(seed)

    def pipeline(self, spec):
        return PIPELINE

    def source(self, spec, inputs=()):
        return self

    def candidates(self, sentences, size, seed):
        return [self._list(sentence.words) for sentence in sentences]

    def _list(self, source):
        draw = self._random
        words = tuple(draw.choices([*source * 5, *JUNK], k=draw.randrange(len(source) + 6)))
        count = draw.randrange(len(words) + 1)
        links = [(draw.randrange(len(source)), draw.randrange(len(words))) for _ in range(count)]
        proposals = {words: [Proposal("chance", 1, lambda: links)]}
        return NbestList([Hypothesis(0, words, FeatureLayout(), (), 0.0)], None, proposals)


class Parrot(Vandal):
    """Gives the same tokens for every sentence."""

    def __init__(self, tokens):
        super().__init__(0)
        self._words = tuple(tokens.split())

    def _list(self, source):
        return NbestList([Hypothesis(0, self._words, FeatureLayout(), (), 0.0)])


def vandalised(text, seed, **options):
    return translated(text, Vandal(seed), **options)


def translated(text, system, **options):
    translator = Translator(SystemSpec(system="any", beams=[[Path()]]), system, ReadOptions())
    [result] = translator.translate_requests([Request(text, **options)])
    assert not result.error
    assert all(a[1] <= len(text) and b[1] <= len(result.text) for a, b in result.spans)
    return result.text


WORDS = ["the cat", "Dog", " ", " ", " ", ". ", ", ", "\n", "'", "12 ", "猫", "A"]
SEEDS = st.integers(0, 1000)


def texts(*pieces):
    return st.lists(st.sampled_from([*WORDS, *pieces]), max_size=12).map("".join)


@settings(max_examples=150)
@given(texts("%s", "%d", "%5.2f", "%%", "%*d", '<a href="%s">cat</a>').map("%s {}".format), SEEDS)
def test_printf_gets_the_same_arguments_in_the_same_order(text, seed):
    def directives(text):
        return [d for d in re.findall(r"%[\d.*]*.?", text) if d != "%%"]

    assert directives(vandalised(text, seed)) == directives(text)


@settings(max_examples=150)
@given(texts("{}", "{!r}", "{name}", "{a.b:>{width}}", "{{", "}}"), SEEDS)
def test_a_brace_format_has_the_same_fields(text, seed):
    def fields(text):
        found = [
            tuple(field) for _, *field in string.Formatter().parse(text) if field[0] is not None
        ]
        return sorted(found, key=lambda field: field[0])

    assert fields(vandalised(text, seed)) == fields(text)


LITERALS = [
    *(
        "$door",
        "${box}",
        "$(book)",
        "%{n}",
        "#{m}",
        "%<k>s",
        "%L1",
        "%NAME",
        "#type#",
        "{{ user }}",
    ),
    *("/usr/box.txt", "--book", "snake_case", "*.odt", "`ls -l`", "<kbd>Page Up</kbd>", "🙂"),
    *("https://example.org/a?b=c", "me@example.org", "<name>", "&nbsp;", "<-", "!="),
]


@settings(max_examples=150)
@given(texts(*(f" {literal} " for literal in LITERALS)), SEEDS)
def test_each_kind_of_placeholder_comes_whole_and_as_often(text, seed):
    translation = vandalised(text, seed)
    assert list(map(translation.count, LITERALS)) == list(map(text.count, LITERALS))


MESSAGES = st.recursive(
    texts(" {name} ").map(lambda text: text.replace("'", "")),
    lambda inner: st.tuples(inner, inner, inner).map(
        lambda parts: "{}{{n, plural, one {{{} #}} other {{{} #}}}}".format(*parts)
    ),
    max_leaves=6,
)


@settings(max_examples=100)
@given(MESSAGES.filter(lambda text: "plural" in text), SEEDS)
def test_an_icu_message_keeps_its_syntax(text, seed):
    syntax = re.compile(r"\{name\}|\{n, plural, one \{|\} other \{|'?[{}]")
    translation = vandalised(text, seed)
    assert syntax.findall(translation) == syntax.findall(text)
    assert translation.count("#") == text.count("#")


@settings(max_examples=100)
@given(st.sampled_from("_~&"), texts(), SEEDS)
def test_a_label_keeps_one_accelerator(marker, text, seed):
    translation = vandalised(f"{marker}Dog {text}", seed).replace(2 * marker, "")
    assert len(re.findall(rf"{marker}[^\W_]", translation)) == 1


@pytest.mark.parametrize(
    ("text", "tokens", "expected"),
    [
        ("the cat", "” ￭ , le chat", "le chat"),
        ("the cat", "le ( chat ￭ &#93; dort", "le chat dort"),
        ("the cat", "“ le chat ”", "«\xa0le chat\xa0»"),
        ("(a) the cat", "a ￭ ) le chat", "a) le chat"),
        (", the cat", ", le chat", ", le chat"),
        ("« _Back", ":", "« _Back"),
        ("_Sleep", "le ch ￭ ~ ￭ at _ ￭ dort", "_le chat dort"),
    ],
)
def test_a_translation_gains_no_loose_marks_and_keeps_a_word(text, tokens, expected):
    assert translated(text, Parrot(tokens)).lower() == expected.lower()


def test_an_argument_that_is_moved_back_takes_its_code_along():
    translation = translated("copy `cat %s` to <code>%d</code>", Parrot("vers ② copier ①"))
    assert translation.lower() == "copier `cat %s` vers <code>%d</code>"


def test_no_apostrophe_hides_the_end_of_a_branch():
    translation = translated("{n, select, other {cat}}", Parrot("chat ￭ ! ￭ &apos;"))
    assert translation.endswith("!\u2019}}")


def test_a_sentence_may_have_more_placeholders_than_there_are_masks():
    names = [f"%(n{number})s" for number in range(70)]
    assert sorted(re.findall(r"%\S*?s|%", vandalised(" cat ".join(names), 1))) == sorted(names)


FORMATS = {
    "c-format": ["%s", "%d", "%lu", "%.*f", "%%", "%<PRIu64>", "%m", "%'d", "%-5s"],
    "javascript-format": ["%s", "%d", "%%", "%j"],
    "python-format": ["%(a)s", "%(b)d", "%(c d).2f", "%%"],
    "python-brace-format": ["{a}", "{0}", "{b:>3}", "{{", "}}"],
    "qt-format": ["%1 ", "%2 ", "%L3 "],
}


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="GNU gettext is not installed")
def test_msgfmt_accepts_whatever_the_system_says():
    draw, catalogue = Random(1), polib.POFile()
    catalogue.metadata = {"Content-Type": "text/plain; charset=UTF-8"}
    for number in range(400):
        flag = draw.choice(list(FORMATS))
        pieces = [FORMATS[flag][0], *draw.choices([*WORDS, *FORMATS[flag]], k=draw.randrange(12))]
        text = "".join(draw.sample(pieces, len(pieces)))
        may_number = flag in ("c-format", "javascript-format")
        translation = vandalised(text, number, numbered_arguments=may_number)
        catalogue.append(
            polib.POEntry(msgctxt=str(number), msgid=text, msgstr=translation, flags=[flag])
        )
    catalogue.save("all.po")
    checked = subprocess.run(["msgfmt", "--check-format", "all.po"], capture_output=True, text=True)
    assert (checked.returncode, checked.stderr) == (0, "")
    assert sum(entry.msgid != entry.msgstr for entry in catalogue) > 200


FRAGMENTS = st.recursive(
    texts("<x/>", "<br/>", "&amp;", "&lt;b&gt;", "%s", "{x1}", "&amp;Open", "&#127;"),
    lambda inner: st.lists(
        inner | inner.map("<g>{}</g>".format) | inner.map("<p>{}</p>".format), max_size=4
    ).map("".join),
    max_leaves=6,
)


@settings(max_examples=150)
@given(FRAGMENTS, SEEDS)
def test_tags_in_text_come_whole_and_nested_as_before(fragment, seed):
    def skeleton(text):
        root = etree.fromstring("<all>{}</all>".format("".join(re.findall(r"<[^>]*>", text))))
        return sorted([e.tag, *(above.tag for above in e.iterancestors())] for e in root.iter())

    if "<" in fragment:
        assert skeleton(vandalised(fragment, seed)) == skeleton(fragment)


@settings(max_examples=150)
@given(FRAGMENTS, SEEDS)
def test_markup_stays_well_formed_and_each_tag_keeps_its_parent(fragment, seed):
    def parents(fragment):
        root = etree.fromstring(f"<all>{fragment}</all>")
        return sorted((e.get("n"), e.getparent().get("n", "")) for e in root.iterdescendants())

    fragment = re.sub(r"<\w+", lambda tag: f'{tag[0]} n="{tag.start()}"', fragment)
    translation = vandalised(fragment, seed, format="markup")
    assert parents(translation) == parents(fragment)
    assert translation.count("{x1}") == fragment.count("{x1}")
