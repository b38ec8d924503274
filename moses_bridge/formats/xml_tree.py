"""XML as a tree that knows where each tag lies in the text, which lxml's does not."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

from moses_bridge.core.errors import InputError
from moses_bridge.formats.saved_text import SavedText

DECLARED_ENCODING = re.compile(rb"""\A<\?xml[^>]*encoding=["'](?!(?i:utf-16))([\w.-]+)""")
NO_ENTITIES = "Entities are never loaded. Write their text in their place."

_DEEPEST = 200
_START_TAG = re.compile(r"""<(?:[^>"']++|"[^"]*"|'[^']*')*>""")


@dataclass(slots=True, eq=False)
class XmlElement:
    """`start` and `stop` lie outside its tags, and `inner_start` and `inner_stop` inside."""

    tag: str
    attributes: dict[str, str]
    start: int
    inner_start: int
    inner_stop: int = 0
    stop: int = 0
    content: list["XmlElement | str"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.tag.rpartition(":")[2]

    def get(self, attribute: str, default: str = "") -> str:
        return self.attributes.get(attribute, default)

    def children(self, *names: str) -> Iterator["XmlElement"]:
        """Those with one of the names, or all."""
        for child in self.content:
            if isinstance(child, XmlElement) and (not names or child.name in names):
                yield child

    def child(self, name: str) -> "XmlElement | None":
        return next(self.children(name), None)

    def descendants(self) -> Iterator["XmlElement"]:
        for child in self.children():
            yield child
            yield from child.descendants()


def parse_xml(file: SavedText) -> XmlElement:
    """The root. A file that declares or uses an entity of its own is refused."""
    parser, data = expat.ParserCreate("utf-8"), file.text.encode(errors="replace")
    opened, bytes_read, characters_read = [XmlElement("", {}, 0, 0)], 0, 0

    def offset() -> int:
        nonlocal bytes_read, characters_read
        characters_read += len(data[bytes_read : parser.CurrentByteIndex].decode())
        bytes_read = parser.CurrentByteIndex
        return characters_read

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(opened) > _DEEPEST:
            cause = f"elements are nested over {_DEEPEST} deep"
            raise InputError(cause, file.path, parser.CurrentLineNumber)
        written = _START_TAG.match(file.text, offset())
        assert written
        element = XmlElement(tag, attributes, *written.span())
        opened[-1].content.append(element)
        opened.append(element)

    def end(tag: str) -> None:
        element = opened.pop()
        if file.text.startswith("/>", element.inner_start - 2):
            element.inner_stop = element.stop = element.inner_start
        else:
            element.inner_stop = offset()
            element.stop = file.text.index(">", element.inner_stop) + 1

    def refuse_entity(name: str, *details: object) -> None:
        cause = f"the file has the entity {name}"
        raise InputError(cause, file.path, parser.CurrentLineNumber, NO_ENTITIES)

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = lambda text: opened[-1].content.append(text)
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        cause = f"not well-formed XML ({expat.ErrorString(error.code)})"
        raise InputError(cause, file.path, error.lineno) from None
    return next(opened[0].children())
