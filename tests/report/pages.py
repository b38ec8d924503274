"""Reading a report as a browser would."""

import base64
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.text, self.tags, self.figures = "", [], []
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "img":
            data = dict(attributes)["src"].removeprefix("data:image/svg+xml;base64,")
            self.figures.append(ElementTree.fromstring(base64.b64decode(data, validate=True)))

    def handle_data(self, data):
        self.text += data

    @property
    def figure_texts(self):
        return [node.text for svg in self.figures for node in svg.iterfind(".//{*}text")]

    def check_is_inert(self):
        for tag, attributes in self.tags:
            assert tag not in ("script", "link", "iframe", "object")
            assert attributes.get("href", "#").startswith("#")
            assert not any(name.startswith("on") for name in attributes)
        assert not any(svg.findall(".//{*}script") for svg in self.figures)
