"""The page at `/`, and the two calls that only it makes."""

from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from typing import Any

from msgspec import Struct
from starlette.responses import Response
from starlette.routing import Route

from moses_bridge.core.arguments import check_choice
from moses_bridge.core.words import unescape
from moses_bridge.formats.languages import parse_language
from phrase_scorer.server.calls import Call, Router
from phrase_scorer.server.libretranslate import described
from phrase_scorer.server.served_pairs import (
    Code,
    ServedPair,
    ServedPairs,
    distinct_texts,
    translate_one,
)
from phrase_scorer.server.typed_text import moved_ranges
from phrase_scorer.server.uploads import KEPT_MINUTES
from phrase_scorer.server.work_queue import WorkQueue, lane_for
from phrase_scorer.translators.requests import Request

_FILES = {
    "/": ("index.html", "text/html"),
    "/page/page.css": ("page.css", "text/css"),
    "/page/page.js": ("page.js", "text/javascript"),
    "/page/icon.svg": ("icon.svg", "image/svg+xml"),
}
_CANDIDATES = 5
_RIGHT_TO_LEFT = ("Adlm", "Arab", "Hebr", "Nkoo", "Syrc", "Thaa")


class _PageCall(Struct):
    q: str
    source: Code
    target: Code
    tokenise: bool = False
    part: str | None = None


@dataclass(frozen=True)
class PageApi:
    pairs: ServedPairs
    queue: WorkQueue
    router: Router

    def routes(self) -> list[Route]:
        return [
            *(self.router.get(path, self.page_file) for path in _FILES),
            self.router.get("/page/pairs", self.page_pairs),
            self.router.post("/page/translate", self.page_translate),
        ]

    async def page_file(self, call: Call) -> Response:
        name, media_type = _FILES[call.request.scope["path"]]
        return Response((files(__package__) / "static" / name).read_bytes(), media_type=media_type)

    async def page_pairs(self, call: Call) -> object:
        pairs = [
            {
                "source": _language(pair.source),
                "target": _language(pair.target),
                "system": pair.translator.system,
                "parts": list(pair.parts),
                "takesTokens": pair.translator.kind == "tokens",
                "canTokenise": bool(pair.typed),
            }
            for pair in self.pairs.all
        ]
        return {"pairs": pairs, "keptMinutes": KEPT_MINUTES}

    async def page_translate(self, call: Call) -> object:
        asked = call.parse(_PageCall)
        pair = self.pairs.find(asked.source, asked.target)
        if asked.part:
            check_choice("part", asked.part, pair.parts)
        return await self.queue.run(call, lane_for([asked.q]), partial(_translate, pair, asked))


def _language(code: str) -> dict[str, str]:
    """A browser would take Hebrew that begins with `PDF` for left-to-right text."""
    is_right_to_left = parse_language(code).likely_script in _RIGHT_TO_LEFT
    return described(code) | {"dir": "rtl" if is_right_to_left else "auto"}


def _translate(pair: ServedPair, asked: _PageCall) -> dict[str, Any]:
    """A span is the start and the stop of its source, and those of its target."""
    typed = pair.typed if asked.tokenise else None
    read = typed[0].tokenised(asked.q) if typed else asked.q
    if asked.part:
        result = translate_one(pair.parts[asked.part], Request(read))
    else:
        request = Request(read, alternatives=_CANDIDATES, explain=True)
        result = translate_one(pair.translator, request)
    texts, spans = distinct_texts(result), result.word_spans or result.spans
    sources, targets = [span.source for span in spans], [span.target for span in spans]
    if typed:
        texts = list(dict.fromkeys(map(typed[1].detokenised, texts)))
        sources = moved_ranges(sources, read, asked.q)
        targets = moved_ranges(targets, result.text, texts[0])
    unknown = map(unescape, result.unknown_words)
    return {
        "read": read,
        "candidates": texts,
        "spans": [[*source, *target] for source, target in zip(sources, targets, strict=True)],
        "proposedBy": result.proposed_by,
        "unknownWords": [word for word in unknown if any(map(str.isalpha, word))],
        "explanation": unescape(result.explanation),
        "warnings": result.warnings,
    }
