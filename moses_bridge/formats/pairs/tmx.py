"""Translation memories in TMX, versions 1.1 to 1.4."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from lxml import etree

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.formats.languages import best_match
from moses_bridge.formats.pairs.pair_list import PairList
from moses_bridge.io.reading import naming_broken_archives, open_binary

_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_AROUND_TEXT, _ALONE = ("bpt", "ept", "it"), ("ph", "ut")  # these hold the document's own codes
_GAP = "\0"  # no XML can hold it
_GAP_IN_A_WORD = re.compile(rf"(?<=[\w.,:;!?]){_GAP}+(?=\w)")
_GAP_BETWEEN_SPACES = re.compile(rf" (?:{_GAP}+ )+")
_NO_ENTITIES = "Entities are never loaded. Write their text in their place."


def read_tmx(path: StrPath, languages: Sequence[str], into: PairList) -> None:
    seen = Counter[str]()
    for unit in _units(path):
        variants = unit.findall("{*}tuv")
        labels = [each.get(_LANGUAGE) or each.get("lang") or "" for each in variants]
        seen.update(labels)
        places = (best_match(code, labels, languages) for code in languages)
        source, target = ("" if at is None else _segment(variants[at], path) for at in places)
        into.add(source, target, str(path), unit.sourceline)
    if not seen:
        raise InputError("the translation memory has no translation units", path)
    for code in languages:
        if best_match(code, list(seen), languages) is None:
            found = ", ".join(label or "unnamed" for label, _ in seen.most_common(30))
            cause = f"no unit is in the language {code!r}; the file has {found}"
            raise InputError(cause, path, cure="Check --source-lang and --target-lang.")


def _units(path: StrPath) -> Iterator[Any]:
    with naming_broken_archives(path), open_binary(path) as stream:
        events = etree.iterparse(
            stream, ("start", "end"), resolve_entities=False, load_dtd=False, no_network=True
        )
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


def _check_root(root: Any, path: StrPath) -> None:
    if _name(root) != "tmx":
        raise InputError(f"not TMX: it begins with <{_name(root)}>", path, root.sourceline)
    declarations = root.getroottree().docinfo.internalDTD
    if declarations is not None and (entities := declarations.entities()):
        raise InputError(f"the file declares the entity {entities[0].name}", path, 1, _NO_ENTITIES)


def _segment(variant: Any, path: StrPath) -> str:
    """The text without inline codes. One that stands alone, as a line break does, divides words."""
    text = "".join(part for each in variant.findall("{*}seg") for part in _parts(each, path))
    return _GAP_BETWEEN_SPACES.sub(" ", _GAP_IN_A_WORD.sub(" ", text)).replace(_GAP, "")


def _parts(element: Any, path: StrPath) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        if child.tag is etree.Entity:
            cause = f"the text holds the entity {child.text}"
            raise InputError(cause, path, element.sourceline, _NO_ENTITIES)
        if _name(child) in _ALONE:
            yield _GAP
        elif _name(child) not in ("", *_AROUND_TEXT):
            yield from _parts(child, path)
        yield child.tail or ""


def _name(element: Any) -> str:
    """The tag without its namespace; empty for a comment."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""
