"""XLIFF is filled in place, and read as pairs."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from moses_bridge.core.errors import InputError
from tests.documents.translators import Fake, Scrambler, remembering, translated
from tests.formats.test_pair_files import read

REVIEW = 'state="needs-review-translation"'
CODES = (
    'Press <g id="1">Save <bpt id="2">&lt;b></bpt>now<ept id="2">&lt;/b></ept></g> &amp; see '
    '<ph id="3">%s</ph>,<bx id="4"/>a<bx id="5"/>b<ex id="4"/>c<ex id="5"/> '
    '<mrk mtype="protected">Acme</mrk> {x3}'
)


def version_1(units, languages='source-language="en-US" target-language="fr"'):
    return (
        "<?xml version='1.0'?>\n<!-- é -->\n"
        '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2" xmlns:sdl="sdl">\n'
        f'<file original="a" {languages}><body>\n{units}\n</body></file></xliff>'
    )


def version_2(units, languages='srcLang="en" trgLang="fr"'):
    return f'<xliff version="2.0" {languages}><file id="f">{units}</file></xliff>'


def unit(source, rest="", attributes='id="1"'):
    return f"<trans-unit {attributes}><source>{source}</source>{rest}</trans-unit>"


def marks(*texts):
    return " ".join(f'<mrk mtype="seg" mid="{n}">{text}</mrk>' for n, text in enumerate(texts))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", f"<target {REVIEW}>A &amp; B</target>"),
        ("<target a='>' />", f"<target a='>' {REVIEW}>A &amp; B</target>"),
        ("<target state='new'>a &amp; b</target>", f"<target {REVIEW}>A &amp; B</target>"),
        ("<target state='new'>other</target>", None),
        ("<target>a &amp; b</target>", None),
        ("<target state='final'/>", None),
    ],
)
def test_a_target_is_filled_only_if_it_is_no_translation(before, after):
    content, expected = (
        version_1(unit("a &amp; b", target)) for target in (before, after or before)
    )
    assert translated("a.xlf", content) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "iso-8859-1"])
def test_the_encoding_the_line_ends_and_the_indentation_stay(encoding):
    def saved(target):
        text = version_1(f"<trans-unit id='é'>\n\t<source>a\nb</source>{target}\n</trans-unit>")
        text = text.replace("?>", f" encoding='{encoding.removesuffix('-sig')}'?>")
        return text.replace("\n", "\r\n").encode(encoding, "xmlcharrefreplace")

    output = translated("a.xlf", saved(""), Fake(lambda text: text + "œ"))
    assert output == saved(f"\n\t<target {REVIEW}>a\nbœ</target>")


def test_segments_are_filled_one_by_one():
    def content(target, status):
        statuses = f'<sdl:seg-defs><sdl:seg id="1"{status}/><sdl:seg id="2" locked="true"/>'
        rest = f"<seg-source>{marks('a', 'b', 'c')}</seg-source>{target}{statuses}</sdl:seg-defs>"
        return version_1(unit("a b c", rest))

    for old, first in ((f"<target>{marks('un', '', '')}</target>", "un"), ("", "A")):
        new = f"<target {REVIEW}>{marks(first, 'B', '')}</target>"
        assert translated("a.sdlxliff", content(old, "")) == content(
            new, ' conf="Draft" origin="mt"'
        )


def test_version_2_gets_a_state_and_a_target_language():
    units = (
        '<group translate="no"><unit id="a"><segment><source>no</source></segment></unit>'
        '<unit id="b" translate="yes"><segment{}><source>a <pc id="1">b</pc> '
        '<mrk id="2" translate="no">c</mrk></source>{}</segment></unit></group>'
    )
    target = '<target>A <pc id="1">B</pc> <mrk id="2" translate="no">c</mrk></target>'
    filled = units.format(' state="translated" subState="mt:needs-review"', target)
    assert translated("a.xlf", version_2(units.format("", ""), 'srcLang="en"')) == version_2(filled)


@given(st.integers())
def test_any_translation_keeps_the_codes(seed):
    root = etree.fromstring(translated("a.xlf", version_1(unit(CODES)), Scrambler(seed)))
    source, target = root.find(".//{*}source"), root.find(".//{*}target")

    def codes(side):
        return [
            etree.tostring(code, with_tail=False) for code in side.iter("{*}ph", "{*}bpt", "{*}mrk")
        ]

    def halves(side):
        return [(code.tag, code.get("id")) for code in side.iter("{*}bx", "{*}ex")]

    assert sorted(e.tag for e in source.iterdescendants()) == sorted(
        e.tag for e in target.iterdescendants()
    )
    assert (sorted(codes(source)), halves(source)) == (sorted(codes(target)), halves(target))


def test_a_memory_gives_back_tags_line_breaks_and_contexts():
    sources = 'a <g id="7">b</g> &lt; <x id="8"/>\n c', "Open", "Open"
    targets = '<x id="8"/> &gt;\n <g id="7">y</g> x', "Ouvrir", "Ouvert"

    def content(target):
        pairs = enumerate(zip(sources, targets, strict=True))
        return version_1("".join(unit(s, target.format(t), f'id="{n}"') for n, (s, t) in pairs))

    memory = remembering("memory.xlf", content("<target>{}</target>"), ("en", "fr"))
    assert translated("a.xlf", content(""), memory) == content(f"<target {REVIEW}>{{}}</target>")


def test_only_finished_targets_are_pairs():
    units = [
        unit(
            'a &amp; <g id="x">b</g>\n<ph id="y"/>', '<target><ph id="y"/> <g id="x">c</g></target>'
        ),
        unit("d e", f"<seg-source>{marks('d', 'e')}</seg-source><target>{marks('f', '')}</target>"),
        unit("g", f"<target {REVIEW}>h</target><alt-trans><target>i</target></alt-trans>"),
        unit("j", '<target>k <x id="1"/></target>'),
    ]
    pairs = read("a.xlf", version_1("".join(units)))
    assert [pair[:2] for pair in pairs.pairs] == [
        ("a & <g1>b</g1> {x2}", "{x2} <g1>c</g1>"),
        ("d", "f"),
    ]
    assert pairs.dropped.total() == 3
    assert read("a.xlf", None, ("fr", "en")).pairs[1][:2] == ("f", "d")
    with pytest.raises(InputError, match="the target language is fr"):
        read("a.xlf", None, ("en", "de"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (version_1(unit("a <g>b")), r"a.xlf:5: not well-formed XML \(mismatched tag\)"),
        (version_1(unit("a"), 'source-language="de"'), "a.xlf:4: the source language is de"),
        (version_2("<unit><segment><source>a</source></segment></unit>", 'trgLang="pl"'), "is pl"),
        ('<!DOCTYPE a [\n<!ENTITY e SYSTEM "own.txt">]><xliff>&e;</xliff>', "a.xlf:2: .* entity e"),
        ('<!DOCTYPE a SYSTEM "own.txt"><xliff>&e;</xliff>', "a.xlf:1: .* entity e"),
        ("<tmx/>", "not XLIFF: it begins with <tmx>"),
        ("<g>" * 300, "nested over 200 deep"),
    ],
)
def test_a_bad_file_gets_its_line_and_no_output(content, message):
    Path("own.txt").write_text('<!ENTITY e "hidden">')
    with pytest.raises(InputError, match=message):
        translated("a.xlf", content)
    assert not Path("out").exists()


@pytest.mark.parametrize("translation", ["<g1>a", "</g1>a<g1>", "<g1>a</g1><g1>b</g1>", "a\x07"])
def test_a_translation_that_would_break_the_file_is_left_out(translation, caplog):
    content = version_1(unit('a <g id="1">b</g>'))
    assert translated("a.xlf", content, Fake(lambda text: translation)) == content
    assert "a.xlf:5: left untranslated" in caplog.text
