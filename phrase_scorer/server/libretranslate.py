"""LibreTranslate's HTTP API."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal
from urllib.parse import quote

from msgspec import Meta, Struct
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.routing import Route

from moses_bridge.core.errors import InputError
from moses_bridge.formats.languages import parse_language
from phrase_scorer.server.calls import Call, Router, Upload
from phrase_scorer.server.served_pairs import (
    AUTO,
    Code,
    ServedPair,
    ServedPairs,
    checked,
    choose,
    detect,
    distinct_texts,
)
from phrase_scorer.server.uploads import SUFFIXES, Downloads, TranslatedFile, translate_upload
from phrase_scorer.server.work_queue import MOST_CHARACTERS, WorkQueue, lane_for
from phrase_scorer.translators.documents import translate_text
from phrase_scorer.translators.requests import Request

MOST_ALTERNATIVES = 100


class _DetectCall(Struct):
    q: str


class _TranslateCall(Struct):
    q: str | list[str]
    source: Code
    target: Code
    format: Literal["text", "html", ""] | None = None
    alternatives: Annotated[int, Meta(ge=0, le=MOST_ALTERNATIVES)] | None = None


class _SuggestCall(Struct):
    q: str
    s: str
    source: Code
    target: Code
    tokenise: bool = False  # our own, for the page


class _FileCall(Struct):
    file: Upload
    source: Code
    target: Code


# Weblate accepts a server only if it answers this, whatever its languages.
_WEBLATE_TRIAL = _TranslateCall(["test"], "en", "de")


@dataclass(frozen=True)
class LibreTranslateApi:
    pairs: ServedPairs
    queue: WorkQueue
    downloads: Downloads
    router: Router

    def routes(self) -> list[Route]:
        return [
            self.router.get("/health", self.health),
            self.router.get("/languages", self.languages),
            self.router.get("/frontend/settings", self.settings),
            self.router.get("/download_file/{token}/{name}", self.download_file),
            self.router.post("/translate", self.translate),
            self.router.post("/detect", self.detect),
            self.router.post("/suggest", self.suggest),
            self.router.post("/translate_file", self.translate_file),
        ]

    async def health(self, call: Call) -> object:
        return {"status": "ok"}

    async def languages(self, call: Call) -> object:
        """Weblate needs a language that is only a target to be listed too."""
        pairs = self.pairs.all
        codes = dict.fromkeys(code for pair in pairs for code in (pair.source, pair.target))
        return [
            described(code) | {"targets": [pair.target for pair in pairs if pair.source == code]}
            for code in codes
        ]

    async def settings(self, call: Call) -> object:
        first, has_key = self.pairs.all[0], bool(self.router.key)
        return {
            "charLimit": MOST_CHARACTERS,
            "frontendTimeout": 500,
            "apiKeys": has_key,
            "keyRequired": has_key,
            "suggestions": self.pairs.take_corrections,
            "filesTranslation": True,
            "supportedFilesFormat": SUFFIXES,
            "language": {"source": described(first.source), "target": described(first.target)},
        }

    async def translate(self, call: Call) -> object:
        asked = call.parse(_TranslateCall)
        if asked == _WEBLATE_TRIAL and not self.pairs.matching("en", "de"):
            return {"translatedText": [""], "warning": "en to de is not served"}
        pairs = self.pairs.candidates(asked.source, asked.target)
        texts = [asked.q] if isinstance(asked.q, str) else asked.q
        lane = lane_for(texts, asked.alternatives or 0)
        reply = await self.queue.run(call, lane, partial(_translate, texts, pairs, asked))
        if isinstance(asked.q, str):
            return {field: values[0] for field, values in reply.items()}
        return reply

    async def detect(self, call: Call) -> object:
        text = call.parse(_DetectCall).q
        guesses = await self.queue.run(
            call, lane_for([text]), partial(detect, text, self.pairs.all)
        )
        return [guess._asdict() for guess in guesses]

    async def suggest(self, call: Call) -> object:
        asked = call.parse(_SuggestCall)
        if not self.pairs.take_corrections:
            raise HTTPException(403, self.pairs.NO_CORRECTIONS)
        pair = self.pairs.find(asked.source, asked.target)

        def learn() -> None:
            source, target = asked.q, asked.s
            if asked.tokenise and pair.typed:
                source, target = pair.typed[0].tokenised(source), pair.typed[1].tokenised(target)
            pair.translator.learn(source, target)

        await self.queue.run(call, lane_for([asked.q, asked.s]), learn)
        return {"success": True}

    async def translate_file(self, call: Call) -> object:
        asked = call.parse(_FileCall)
        pairs = self.pairs.candidates(asked.source, asked.target)
        self.downloads.check_room()

        def work() -> TranslatedFile:
            self.downloads.check_room()  # the files before it may have taken the room
            return translate_upload(asked.file, pairs)

        name, content, warnings = await self.queue.run(call, "files", work)
        token = self.downloads.keep(content)
        url = call.request.url_for("download_file", token=token, name=quote(name))
        return {"translatedFileUrl": str(url), "warnings": warnings}

    async def download_file(self, call: Call) -> Response:
        """Clients fetch it without their key. It is no page, so a browser runs nothing in it."""
        content = self.downloads.find(call.request.path_params["token"])
        headers = {"Content-Disposition": "attachment"}
        return Response(content, headers=headers, media_type="application/octet-stream")


def described(code: str) -> dict[str, Any]:
    name = parse_language(code).english_name
    return {"code": code, "name": f"{name} ({code})" if name and "-" in code else name or code}


def _translate(
    texts: Sequence[str], pairs: Sequence[ServedPair], asked: _TranslateCall
) -> dict[str, list[Any]]:
    """Each field of the reply, with a value for each text."""
    reply: dict[str, list[Any]] = {}
    chosen = [pairs[0]] * len(texts)
    if asked.source == AUTO:
        choices = [choose(_without_markup(text, asked), pairs) for text in texts]
        reply["detectedLanguage"] = [guess._asdict() for _, guess in choices]
        chosen = [pair for pair, _ in choices]
    batches: defaultdict[ServedPair, dict[str, str]] = defaultdict(dict)
    places = ["q"] if isinstance(asked.q, str) else [f"q[{n}]" for n in range(len(texts))]
    for pair, place, text in zip(chosen, places, texts, strict=True):
        batches[pair][place] = text
    ranked: dict[str, list[str]] = {}
    for pair, batch in batches.items():
        if asked.format == "html":
            ranked |= {place: [_html(pair, text, place)] for place, text in batch.items()}
        else:
            ranked |= _plain(pair, batch, asked.alternatives or 0)
    reply["translatedText"] = [ranked[place][0] for place in places]
    if asked.alternatives:
        reply["alternatives"] = [ranked[place][1 : 1 + asked.alternatives] for place in places]
    return reply


def _without_markup(text: str, asked: _TranslateCall) -> str:
    """Tags would pass for English."""
    return re.sub(r"<[^<>]*>", " ", text) if asked.format == "html" else text


def _plain(pair: ServedPair, batch: dict[str, str], alternatives: int) -> dict[str, list[str]]:
    """The distinct translations of each text, best first."""
    size = alternatives + 1 if alternatives else 0
    requests = [Request(text, alternatives=size) for text in batch.values()]
    results = map(checked, pair.translator.translate_requests(requests), batch)
    return dict(zip(batch, map(distinct_texts, results), strict=True))


def _html(pair: ServedPair, text: str, place: str) -> str:
    try:
        translated, errors = translate_text(pair.translator, text, "html")
        if errors:
            raise errors[0]
        return translated
    except InputError as error:
        raise InputError(error.cause, place, error.line, error.cure) from None
