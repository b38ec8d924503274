"""Catalogues are filled in place, and gettext's own compiler is the judge."""

import gettext
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moses_bridge.core.errors import InputError
from moses_bridge.io.reading import ReadOptions
from phrase_scorer.translators.documents import source_texts
from tests.documents.translators import Fake, capitals, remembering, translated

needs_gettext = pytest.mark.skipif(not shutil.which("msgfmt"), reason="gettext is not installed")

POLISH = "nplurals=3; plural=n==1 ? 0 : n%10>=2 && n%10<=4 && (n%100<12 || n%100>14) ? 1 : 2;"
FILES = '#, c-format\nmsgid "One file"\nmsgid_plural "%d files"\nmsgstr[0] ""\nmsgstr[1] ""\n'
TEMPLATE = r"""# SOME DESCRIPTIVE TITLE.
#, fuzzy
msgid ""
msgstr ""
"Project-Id-Version: PACKAGE VERSION\n"
"Language: \n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

"""
ENTRIES = r'''#  A   comment
#: a.c:1 b.c:2
#| msgid "Opn"
msgctxt "menu"
msgid ""
"Open \"it\""
"\n"
msgstr ""

#,c-format
msgid "Save %s"
msgstr ""
""
#, fuzzy
msgid "Guess"
msgstr   "De" "vin"

#, fuzzy
msgid "Empty"
msgstr ""

msgid "translator-credits"
msgstr ""

#, fuzzy
#~ msgid "Old"
#~ msgstr ""
msgid "Last"
msgstr ""'''.replace('"De" "vin"', '"De"\n"vin"')
FILLED = r'''#  A   comment
#: a.c:1 b.c:2
#, fuzzy
#| msgid "Opn"
msgctxt "menu"
msgid ""
"Open \"it\""
"\n"
msgstr "OPEN \"IT\"\n"

#, fuzzy,c-format
msgid "Save %s"
msgstr "SAVE %s"
#, fuzzy
msgid "Guess"
msgstr   "De"
"vin"

#, fuzzy
msgid "Empty"
msgstr "EMPTY"

msgid "translator-credits"
msgstr ""

#, fuzzy
#~ msgid "Old"
#~ msgstr ""
#, fuzzy
msgid "Last"
msgstr "LAST"'''


def header(language="fr", charset="UTF-8", rule="nplurals=2; plural=n > 1;"):
    fields = f"Language: {language}", f"Content-Type: text/plain; charset={charset}"
    lines = "".join(f'"{field}\\n"\n' for field in (*fields, f"Plural-Forms: {rule}"))
    return f'msgid ""\nmsgstr ""\n{lines}\n'


def compiled(path="out"):
    subprocess.run(["msgfmt", "-c", "--use-fuzzy", "-o", "out.mo", path], check=True)
    with Path("out.mo").open("rb") as file:
        return gettext.GNUTranslations(file)


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_only_empty_messages_and_their_flags_change(mark, newline):
    def saved(entries):
        return mark + (header() + entries).replace("\n", newline)

    assert translated("a.po", saved(ENTRIES)) == saved(FILLED)
    assert translated("a.po", saved(FILLED)) == saved(FILLED)


@needs_gettext
@pytest.mark.parametrize("head", [TEMPLATE, "", header("en", rule="nplurals=2; plural=n != 1;")])
@pytest.mark.parametrize(
    ("language", "forms"),
    [
        ("de", ["ONE FILE é", "%d FILES é", "%d FILES é"]),
        ("pl", ["ONE FILE é", "%d FILES é", "%d FILES é"]),
        ("ja", ["%d FILES é"] * 3),
        ("ru", ["%d FILES é"] * 3),  # the form for 1 also counts 21
    ],
)
def test_a_template_gets_its_header_and_every_plural_form(head, language, forms):
    translated("a.pot", head + FILES, Fake(lambda text: capitals(text) + " é", ("en", language)))
    catalogue = compiled()
    assert (catalogue.info()["language"], catalogue.charset()) == (language, "UTF-8")
    assert [catalogue.ngettext("One file", "", n) for n in (1, 5, 21)] == forms
    assert len({catalogue.plural(n) for n in range(30)}) == {"de": 2, "ja": 1}.get(language, 3)


def test_a_finished_plural_form_stays():
    entry = 'msgid "a cat"\nmsgid_plural "cats"\nmsgstr[0] ""\n"kot"\nmsgstr[1] ""\n'
    output = translated("a.po", header("pl", rule=POLISH) + entry, Fake(capitals, ()))
    assert output.endswith('msgstr[0] ""\n"kot"\nmsgstr[1] "CATS"\nmsgstr[2] "CATS"\n')


@needs_gettext
@pytest.mark.parametrize(("word", "charset"), [("thé", "ISO-8859-1"), ("cœur", "UTF-8")])
def test_the_charset_stays_if_it_can(word, charset):
    content = header(charset="ISO-8859-1") + 'msgid "a"\nmsgstr "à"\n\nmsgid "b"\nmsgstr ""\n'
    translated("a.po", content.encode("latin-1"), Fake(lambda text: word))
    catalogue = compiled()
    assert (catalogue.charset(), *map(catalogue.gettext, "ab")) == (charset, "à", word)


@needs_gettext
@given(
    st.text(st.characters(codec="utf-8", min_codepoint=5) | st.sampled_from('"\\\n '), max_size=200)
)
def test_any_translation_is_compiled_as_it_is(text):
    translated("a.po", header() + 'msgid "a"\nmsgstr ""\n', Fake(lambda _: f"<{text}>"))
    assert compiled().gettext("a") == f"<{text}>"


@pytest.mark.parametrize(
    ("flag", "message", "translation"),
    [
        ("c-format", "%s has %d", "%d chez %s"),
        ("c-format", "half", "50 % de"),
        ("python-format", "%s has %d", "%2$d chez %1$s"),
        ("python-format", "%(a)s", "%(b)s"),
        ("python-brace-format", "{a}", "{a} }"),
        ("no-wrap", "a\\n", "a"),
        ("no-wrap", "a", " "),
        ("no-wrap", "FAIL", ""),
    ],
)
def test_a_segment_that_would_break_stays_and_is_named(flag, message, translation, caplog):
    content = header() + f'#, {flag}\nmsgid "{message}"\nmsgstr ""\n'
    assert translated("a.po", content, Fake(lambda text: translation)) == content
    assert "a.po:8: left untranslated: " in caplog.text


def test_a_date_that_is_flagged_as_a_format_may_change():
    content = header() + '#, python-format\nmsgid "%b %d, %Y"\nmsgstr ""\n'
    assert translated("a.po", content, Fake(lambda text: "%d.%m.%Y")).endswith('"%d.%m.%Y"\n')


def test_arguments_are_numbered_only_where_the_program_can_read_that():
    entries = (f'#, {flag}-format\nmsgid "{flag}"\nmsgstr ""\n' for flag in ("c", "python", "no-c"))
    translated("a.po", header() + "".join(entries), translator := Fake())
    assert [request.numbered_arguments for request in translator.requests] == [True, False, False]


def test_a_memory_gives_back_each_context_and_plural_form():
    entries = (
        'msgctxt "verb"\nmsgid "Open"\nmsgstr "{}"\n\n#, fuzzy\n'
        'msgctxt "state"\nmsgid "Open"\nmsgstr "{}"\n\n#, fuzzy\n'
        'msgid " a\u2028b\\tc"\nmsgstr "{}"\n\n#, fuzzy\n'
        'msgid "file"\nmsgid_plural "files"\nmsgstr[0] "{}"\nmsgstr[1] "{}"\nmsgstr[2] "{}"\n'
    )
    content = header("pl", rule=POLISH) + "#, fuzzy\n" + entries
    full = content.format("Otwórz", "Otwarte", " x\\ty\u2028", "plik", "pliki", "plików")
    memory = remembering("memory.po", full.replace("#, fuzzy\n", ""), ("en", "pl"))
    assert translated("a.po", content.format(*[""] * 6), memory) == full


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (header("de") + FILES, "a.po:1: the target language is de, but the system translates en"),
        (header() + 'msgid "a\nmsgstr ""\n', "a.po:7: not a line of a PO file"),
        (header() + 'msgid "a\\"\nmsgstr ""\n', "a.po:7: not a line of a PO file"),
        (header() + 'msgid "a"\n', "a.po:7: the entry has no msgstr"),
        (header() + 'msgid "a"\nmsgstr[0] ""\n', "a.po:7: msgid_plural and msgstr"),
        (header().encode() + b'msgid "th\xe9"\nmsgstr ""\n', "a.po:7: .* not UTF-8"),
        ("", "a.po:1: the file is empty"),
    ],
)
def test_a_bad_catalogue_gets_its_line_and_no_output(content, message):
    with pytest.raises(InputError, match=message):
        translated("a.po", content)
    assert not Path("out").exists()


def test_plural_forms_are_not_guessed():
    with pytest.raises(InputError, match="the rule of its language is not known"):
        translated("a.pot", TEMPLATE + FILES, Fake(languages=()))


@given(st.lists(st.tuples(st.integers(0, 45), st.integers(0, 45)), min_size=1, max_size=3))
def test_a_damaged_catalogue_is_refused_or_keeps_its_messages(moves):
    lines = (header() + FILES + ENTRIES).split("\n")
    for old, new in moves:
        lines.insert(new, lines.pop(old % len(lines)))
    with suppress(InputError):
        Path("out.po").write_text(translated("a.po", "\n".join(lines)))
        assert source_texts("out.po", ReadOptions()) == source_texts("a.po", ReadOptions())
