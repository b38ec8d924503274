"""HTML and Markdown. In the examples, «» mark what is text, and all else must stay."""

import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moses_bridge.core.errors import InputError
from phrase_scorer.translators.documents import translate_text
from tests.documents.translators import (
    Fake,
    Scrambler,
    capitals,
    html_structure,
    markdown_structure,
    translated,
)

HTML = """<!doctype html>
<HTML><head><title>«the title»</title><meta name=description content='«about it»'>
<meta name=viewport content="width=device-width"><style>p::after { content: "<b>text" }</style>
<script>if (a < b) say("<p>text")</script></head>
<body><!-- a comment -->
<P class = x>«one» <B>«bold» <i>«text»</i></B>&nbsp;&amp; <a href="a?b&c"
title="«a link»">«link»</a>
<br>«run» <code>git <b>add</b></code> «or» <span translate=no>Acme <i>Tool</i></span>.
<p translate="no" title="kept">kept <span translate="yes">«but this»</span><p>«next»
<ul><li class="notranslate">kept<li>«item» <img src=a.png alt="«a cat»"><li lang=ja>neko</ul>
<pre>kept
  too</pre><textarea placeholder="«type»">kept</textarea>
<input type=submit value="«send»"><input name=a value="kept"><option value=a>«choice»</option>
<div>{% if a > b %}«hello» {{ user.name }}{% endif %} <svg><text>kept</text></svg></div>
"""
MARKDOWN = """---
title: kept
---
«heading»
=======

## «second» ##

«some» *«light»*, __«heavy»__, ~~«gone»~~ «and» ``co`de`` «with a» [«link»](a_b.md '«its title»'),\\
«a» [«reference»][id], <http://a.b/c>, https://a.b/__c__.py «and» ![«a *cat*»](a.png). \x20
«next line» &copy; \\* <kbd>Ctrl</kbd> <b title="«tag»">«bold»</b>

[id]: http://a.b  "kept"

> 1. «quoted»
>
>    - [x] «done» {{ page.name }}
>
>          kept code

| «name» | «name» |
|:--|--:|
| `a\\|b` «cell» | «a» \\| «b» |

```python
kept = 1
```

<div translate="no">

kept *too*

</div>

<details>
  <summary>«more»</summary>
</details>

<!-- kept -->
"""
PAGES = {"a.html": (HTML, html_structure), "a.md": (MARKDOWN, markdown_structure)}


def marked(page, function=str):
    return re.sub("«(.*?)»", lambda text: function(text[1]), page)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("name", PAGES)
def test_the_text_and_nothing_else_is_translated(name, newline):
    page = PAGES[name][0].replace("\n", newline)
    assert translated(name, marked(page)) == marked(page, capitals)
    assert translated(name, marked(page), Fake()) == marked(page)


@pytest.mark.parametrize("name", PAGES)
@given(seed=st.integers())
def test_no_translation_changes_the_structure(name, seed):
    page, structure = PAGES[name]
    assert structure(translated(name, marked(page), Scrambler(seed))) == structure(marked(page))


@pytest.mark.parametrize("format", ["html", "markdown"])
@given(
    st.lists(
        st.sampled_from(
            [
                *"<>/=\"'&;![]()*_`|-#\\ \t\n\r\xa0",
                "a",
                "b c",
                "<a ",
                "</a>",
                "<!--",
                "<![",
                "<code>",
                "title=",
                "> ",
                "{{",
                "}}",
            ]
        ),
        max_size=30,
    )
)
def test_any_text_is_copied_exactly_or_refused(format, parts):
    text = "".join(parts)
    try:
        assert translate_text(Fake(), text, format) == (text, [])
    except InputError as error:
        assert "never closed" in error.cause
    else:
        output = translate_text(Fake(capitals), text, format)[0]
        assert Counter(re.findall("[abc]", text)) <= Counter(output.lower())


@pytest.mark.parametrize(
    ("format", "text", "segments"),
    [
        ("html", "<p>\n  Press <b>Save</b>\n &amp; go. </p>", ["Press <g1>Save</g1> &amp; go."]),
        ("html", "<a href=a><b>Q&amp;A</b></a> | <a href=b>Home</a>", ["Q&A", "Home"]),
        ("html", "<b>one<br>two</b> three", ["one", "two", "three"]),
        ("markdown", "> Set `a`\n> to **b**.", ["Set {x1} to <g2>b</g2>."]),
        ("markdown", "> [!NOTE]\n> See[^a].\n\n[^a]: A note.", ["See<x1/>.", "A note."]),
        ("markdown", "# Title {#id}\n\n[Go]({{ site.url }}/a)", ["Title", "Go"]),
    ],
)
def test_the_translator_is_shown_whole_sentences(format, text, segments):
    translate_text(translator := Fake(), text, format)
    assert [request.text for request in translator.requests] == segments


@pytest.mark.parametrize(
    ("format", "text", "translation", "expected"),
    [
        ("html", "<img alt=cat>", 'a "b"', '<img alt="a &quot;b&quot;">'),
        ("html", '<html lang="en-GB">a', "<b>", '<html lang="fr">&lt;b&gt;'),
        ("markdown", "a", "1. *b* <c>", r"1\. \*b\* \<c>"),
        ("markdown", "a **b** c", "x<g1>「y」</g1>z", "x<strong>「y」</strong>z"),
        ("markdown", "[a] b\n\n[a]: c", "Oh!<g1>x</g1>", "Oh\\![x][a]\n\n[a]: c"),
        ("markdown", "`a` or `b`", "{x2}{x1} ou", "`b` `a` ou"),
        ("markdown", "> - a\n>   b\\\n>   c", "x", "> - x\\\n>   x"),
    ],
)
def test_a_translation_never_becomes_markup(format, text, translation, expected):
    assert translate_text(Fake(lambda _: translation), text, format) == (expected, [])


def test_a_page_keeps_its_encoding():
    assert translated("a.html", "<html>a", Fake(lambda text: "é")) == "<html>&#233;"
    assert translated("a.html", "<p>a", Fake(lambda text: "é")) == "<p>é"
    page = "<meta charset=windows-1252><p>{}"
    output = translated("a.html", page.format("é").encode("cp1252"), Fake(lambda t: t + "ł"))
    assert output == page.format("é&#322;").encode("cp1252")


@pytest.mark.parametrize("name", PAGES)
def test_a_failed_segment_stays_and_is_named(name, caplog):
    assert translated(name, "<p>a</p>\n\n<p>b\nFAIL</p>") == "<p>A</p>\n\n<p>b\nFAIL</p>"
    assert f"{name}:3: left untranslated: it cannot be translated." in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('<p>a\n<a href="b>c</a>', "a.html:2: a tag, a quotation mark in it or a comment is never"),
        ("<p>a\n\n<!-- b", "a.html:3: .* never closed"),
        ('\n<html lang="de">a', "a.html:2: the source language is de"),
    ],
)
def test_a_bad_page_is_refused(content, message):
    with pytest.raises(InputError, match=message):
        translated("a.html", content)
