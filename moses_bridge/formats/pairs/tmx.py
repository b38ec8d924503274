"""Translation memories in TMX, versions 1.1 to 1.4."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from lxml import etree

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.formats.languages import closest_labels, labels_of_one_variety
from moses_bridge.formats.pairs.pair_list import PairList, sortable_date
from moses_bridge.formats.xml_tree import DECLARED_ENCODING, NO_ENTITIES
from moses_bridge.io.reading import ReadOptions, decode, naming_broken_archives, open_binary

_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
# XML forbids control characters, but the tools copy them from documents.
_CONTROL = re.compile(r"[\0-\x08\v\f\x0e-\x1f]|&#(?:x0*1?[\da-f]|0*(?:[12]?\d|3[01]));", re.I)
_CODES = ("bpt", "ept", "it", "ph", "ut", "x", "bx", "ex")  # these hold the document's own codes
_TAG_OR_PLACEHOLDER = re.compile(r"(</?[A-Za-z][^<>]*>|\$?\{\w+\}|%[\w$().]*\w|&#?\w+;)+")


def read_tmx(path: StrPath, languages: Sequence[str], into: PairList, options: ReadOptions) -> None:
    seen = Counter[str]()
    units = []
    for unit in _units(path, options):
        variants = {
            variant.get(_LANGUAGE) or variant.get("lang") or "": variant
            for variant in reversed(unit.findall("{*}tuv"))
        }
        seen.update(reversed(variants.keys()))
        languages = languages or _own_languages(unit, list(reversed(variants)), path)
        labels = [closest_labels(code, variants, languages) for code in languages]
        sides = [{label: _segment(variants[label], path) for label in side} for side in labels]
        elements = unit, *(variants[label] for label in labels[1])
        dates = (e.get("changedate") or e.get("creationdate", "") for e in elements)
        units.append((unit.sourceline, sides, max(map(sortable_date, dates))))
    if not seen:
        raise InputError("the translation memory has no translation units", path)
    accepted = [labels_of_one_variety(side, seen, languages, path) for side in (0, 1)]
    for code, matching in zip(languages, accepted, strict=True):
        if not matching:
            listed = ", ".join(label or "unnamed" for label, _ in seen.most_common(30))
            cause = f"no unit is in the language {code!r}; the file has {listed}"
            raise InputError(cause, path, cure="Check --source-lang and --target-lang.")
    for line, sides, date in units:
        source, target = (
            next((texts[label] for label in matching if label in texts), "")
            for texts, matching in zip(sides, accepted, strict=True)
        )
        into.add(source, target, str(path), line, date=date)


def _own_languages(unit: Any, labels: list[str], path: StrPath) -> list[str]:
    """For a system that knows none: the two of the first unit, the stated source first."""
    if len(labels) != 2:
        raise InputError("this memory needs a system that knows its two languages", path)
    header = unit.getroottree().find("{*}header")
    source = unit.get("srclang") or ("" if header is None else header.get("srclang", ""))
    return sorted(labels, key=lambda label: label.lower() != source.lower())


def _units(path: StrPath, options: ReadOptions) -> Iterator[Any]:
    events = _events(path, options)
    try:
        _check_root(next(events)[1], path)
        for event, element in events:
            if event == "end" and _name(element) == "tu":
                yield element
                element.clear()
                while element.getprevious() is not None:
                    del element.getparent()[0]
    except etree.XMLSyntaxError as error:
        cause = f"not well-formed XML ({error.msg})"
        raise InputError(cause, path, error.lineno or 1, "Export it again.") from None


def _events(path: StrPath, options: ReadOptions) -> Iterator[tuple[str, Any]]:
    parser = etree.XMLPullParser(
        ("start", "end"), encoding="utf-8", resolve_entities=False, load_dtd=False, no_network=True
    )
    with naming_broken_archives(path), open_binary(path) as stream:
        if declared := DECLARED_ENCODING.match(stream.read(200)):
            options = replace(options, encoding=declared[1].decode())
    for text in _whole_tags(path, options.encoding):
        parser.feed(_CONTROL.sub(" ", text).encode(errors="surrogateescape"))
        yield from parser.read_events()
    parser.close()


def _whole_tags(path: StrPath, encoding: str) -> Iterator[str]:
    """The text in pieces that cut no character reference."""
    rest = ""
    with naming_broken_archives(path):
        for arrived in decode(path, encoding):
            text, end, tail = arrived.rpartition(">")
            if end:
                yield rest + text + end
            rest = tail if end else rest + tail
    yield rest


def _check_root(root: Any, path: StrPath) -> None:
    if _name(root) != "tmx":
        raise InputError(f"not TMX: it begins with <{_name(root)}>", path, root.sourceline)
    declarations = root.getroottree().docinfo.internalDTD
    if declarations is not None and (entities := declarations.entities()):
        raise InputError(f"the file declares the entity {entities[0].name}", path, 1, NO_ENTITIES)


def _segment(variant: Any, path: StrPath) -> str:
    if (entity := next(variant.iter(etree.Entity), None)) is not None:
        cause = f"the text holds the entity {entity.text}"
        raise InputError(cause, path, variant.sourceline, NO_ENTITIES)
    return "".join(map(_text, variant.findall("{*}seg")))


def _text(element: Any) -> str:
    parts = [element.text or ""]
    for child in element:
        if _name(child) in _CODES:
            parts.append(_code(child))
        elif _name(child) == "g":
            parts += f"<g{_number(child)}>", _text(child), f"</g{_number(child)}>"
        elif _name(child):
            parts.append(_text(child))
        parts.append(child.tail or "")
    return "".join(parts)


def _code(element: Any) -> str:
    """The document's own tag or placeholder. Any other code, as of RTF, becomes a tag."""
    native = "".join(element.itertext()).strip()
    if _TAG_OR_PLACEHOLDER.fullmatch(native):
        return native
    if _name(element) in ("bpt", "bx") or element.get("pos") == "begin":
        return f"<g{_number(element)}>"
    if _name(element) in ("ept", "ex") or element.get("pos") == "end":
        return f"</g{_number(element)}>"
    return f"<x{_number(element)}/>"


def _number(element: Any) -> str:
    return re.sub(r"\W", "", element.get("i") or element.get("x") or element.get("id") or "")


def _name(element: Any) -> str:
    """The tag without its namespace; empty for a comment."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""
