"""Stand-ins for a system, and what independent parsers make of a document."""

import html
import random
import re
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import cmarkgfm
import html5lib

from moses_bridge.core.errors import InputError
from moses_bridge.formats.pairs.pair_files import PairFiles
from moses_bridge.io.reading import ReadOptions
from phrase_scorer.translators.documents import document_format, translate_document
from phrase_scorer.translators.requests import Translation

KEPT = re.compile(r"(</?g\d+>|<x\d+/>|\{\w*\}|&\w+;|%(?:\(\w+\))?\w+)")
SYNTAX = [
    *"*_`[]()<>&\"'#|\\!~-+=:\n",
    *("**", "1.", "<b>", "</p>", "<!--", "]]>", "&amp;", "[a](b)", "    ", "\n\n", "~~", "```"),
]


class Fake:
    """Translates by a function of the request's text, and refuses a text with `FAIL`."""

    kind = "raw"

    def __init__(self, function=str, languages=("en", "fr")):
        self.function, self.languages, self.requests = function, languages, []

    def translate_requests(self, requests):
        self.requests += requests
        return [self.translation(request) for request in requests]

    def translation(self, request):
        if "FAIL" in request.text:
            return Translation(error=InputError("it cannot be translated"))
        return Translation(self.function(request.text))


class Scrambler(Fake):
    """Reorders words and tags as freely as a translator may, and adds every kind of syntax."""

    def __init__(self, seed):
        super().__init__(languages=())
        self.random = random.Random(seed)

    def translation(self, request):
        if request.format == "text":
            return Translation(self.text(request.text))
        return Translation(self.content(ElementTree.fromstring(f"<a>{request.text}</a>")))

    def text(self, text):
        words = ["mot", *re.findall(r"\{x\d+\}|\w+", text or ""), *self.random.sample(SYNTAX, 2)]
        self.random.shuffle(words)
        return self.random.choice(["", " "]).join(words)

    def content(self, element):
        texts = [element.text, *(child.tail for child in element)]
        parts = [html.escape(self.text(text), quote=False) for text in texts]
        for child in element:
            pair = f"<{child.tag}>{self.content(child)}</{child.tag}>"
            parts.append(pair if child.tag.startswith("g") else f"<{child.tag}/>")
        self.random.shuffle(parts)
        return "".join(parts)


def capitals(text):
    return "".join(part if n % 2 else part.upper() for n, part in enumerate(KEPT.split(text)))


def translated(name, content, translator=None, **options):
    """The output for a file with this content, as text if that was text."""
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    translate_document(translator or Fake(capitals), name, "out", document_format(name), **options)
    output = Path("out").read_bytes()
    return output.decode() if isinstance(content, str) else output


def remembering(name, content, languages):
    """A translator that has only this file as its memory."""
    Path(name).write_text(content, encoding="utf-8")
    pairs = PairFiles.find([name], languages).read(languages, ReadOptions(), exact=True).pairs
    targets = {(pair.source, pair.context): pair.target for pair in pairs}
    translator = Fake(languages=languages)
    translator.translation = lambda request: Translation(targets[request.text, request.context])
    return translator


def html_structure(text):
    """By html5lib: each element with its ancestors, its attributes that are no text, its code."""
    texts = {"alt", "title", "placeholder", "label", "aria-label", "value", "content", "lang"}

    def walk(element, path):
        attributes = {(k, v) for k, v in element.items() if k.rpartition(":")[2] not in texts}
        is_code = element.tag in ("code", "pre", "script", "style") or callable(element.tag)
        path = (*path, (str(element.tag), *sorted(attributes)))
        yield path, " ".join(element.text.split()) if is_code and element.text else ""
        for child in element:
            yield from walk(child, path)

    return Counter(walk(html5lib.parse(text, namespaceHTMLElements=False), ()))


def markdown_structure(text):
    """By GitHub's own parser."""
    page = cmarkgfm.github_flavored_markdown_to_html(text, cmarkgfm.Options.CMARK_OPT_UNSAFE)
    return html_structure(re.sub("<(/?)s>", r"<\1del>", page))
