"""mosesserver's XML-RPC, as in `moses/server/` of Moses's source."""

import re
import xmlrpc.client
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from msgspec import Meta, Struct, field
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.routing import Route

from moses_bridge.core.errors import InputError
from moses_bridge.core.words import split_words
from moses_bridge.formats.alignment import Link, parse_links
from phrase_scorer.server.calls import Call, Router, convert
from phrase_scorer.server.served_pairs import AUTO, Code, ServedPair, ServedPairs, translate_one
from phrase_scorer.server.work_queue import WorkQueue, lane_for
from phrase_scorer.translators.requests import Candidate, Request, Span, Translation

MOST_NBEST = 10_000
_BAD_CALL, _NO_SUCH_METHOD = -503, -506  # the fault codes of xmlrpc-c, which Moses uses
_METHODS = ["system.listMethods", "translate", "updater"]
_UNSUPPORTED = ("sg", "topt", "lambda", "weights", "context-weights")
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class _Address(Struct):
    source: Code | None = None
    target: Code | None = None


class _MosesTranslateCall(Struct):
    text: str
    nbest: Annotated[int, Meta(ge=0, le=MOST_NBEST)] = 0
    align: bool = False
    word_align: bool = field(name="word-align", default=False)
    score_breakdown: bool = field(name="add-score-breakdown", default=False)


class _UpdaterCall(Struct):
    source: str
    target: str
    alignment: str = ""


@dataclass(frozen=True)
class MosesApi:
    pairs: ServedPairs
    queue: WorkQueue
    router: Router

    def routes(self) -> list[Route]:
        return [self.router.post("/RPC2", self.rpc, "text/xml")]

    async def rpc(self, call: Call) -> Response:
        """A call that cannot be answered gets a fault, which XML-RPC sends with the status 200."""
        method, arguments = _method_call(call.body)
        try:
            reply: Any = (await self._answer(call, method, arguments),)
        except InputError as error:
            reply = xmlrpc.client.Fault(_BAD_CALL, str(error))
        except HTTPException as error:
            reply = xmlrpc.client.Fault(error.status_code, error.detail)
        except xmlrpc.client.Fault as fault:
            reply = fault
        # A client could not read a control character, and would take a bare CR for a line feed.
        xml = _NOT_IN_XML.sub("\ufffd", xmlrpc.client.dumps(reply, methodresponse=True))
        return Response(xml.replace("\r", "&#13;"), media_type="text/xml")

    async def _answer(self, call: Call, method: str, arguments: tuple[Any, ...]) -> object:
        if method not in _METHODS:
            raise xmlrpc.client.Fault(_NO_SUCH_METHOD, f"the methods are {', '.join(_METHODS)}")
        if method == "system.listMethods":
            return _METHODS
        pair, struct = self._pair(call.parse(_Address)), _struct(arguments)
        if method == "translate":
            asked = convert(struct, _MosesTranslateCall)
            lane = lane_for([asked.text], asked.nbest)
            return await self.queue.run(call, lane, partial(_translate, pair, asked))
        if not self.pairs.take_corrections:
            raise InputError(self.pairs.NO_CORRECTIONS)
        update = convert(struct, _UpdaterCall)
        lane = lane_for([update.source, update.target])
        await self.queue.run(call, lane, partial(_update, pair, update))
        return "Phrase table updated"

    def _pair(self, address: _Address) -> ServedPair:
        if not (address.source or address.target):
            return self.pairs.all[0]
        return self.pairs.find(address.source or AUTO, address.target or AUTO)


def _method_call(body: bytes) -> tuple[str, tuple[Any, ...]]:
    if b"<!DOCTYPE" in body.replace(b"\0", b""):  # its entities could fill the memory
        raise InputError("an XML-RPC call may not have a DOCTYPE")
    try:
        arguments, method = xmlrpc.client.loads(body, use_builtin_types=True)
    except Exception as error:  # bad values raise whatever their conversion does
        raise InputError(f"the request is no XML-RPC call: {error}") from None
    return method or "", arguments


def _struct(arguments: tuple[Any, ...]) -> dict[str, Any]:
    if len(arguments) != 1 or not isinstance(struct := arguments[0], dict):
        raise InputError("this method takes one struct")
    for name in _UNSUPPORTED:
        if struct.get(name, "false") not in (False, "false", "0", ""):
            raise InputError(f"{name} is not supported")
    try:  # Perl's XMLRPC::Lite sends text beyond ASCII as bytes
        return {name: v.decode() if isinstance(v, bytes) else v for name, v in struct.items()}
    except UnicodeError:
        raise InputError("the text is not in UTF-8") from None


def _update(pair: ServedPair, update: _UpdaterCall) -> None:
    words = split_words(update.source), split_words(update.target)
    links = parse_links(update.alignment, words, "alignment", 1)
    pair.translator.learn(update.source, update.target, alignment=links)


def _translate(pair: ServedPair, asked: _MosesTranslateCall) -> dict[str, Any]:
    text = asked.text.strip("\r\n")
    result = translate_one(pair.translator, Request(text, alternatives=asked.nbest))
    reply: dict[str, Any] = {"text": result.text}
    if asked.align or asked.word_align:
        phrases, links = _alignments(text, result)
    if asked.align:
        reply["align"] = [
            {"src-start": start, "src-end": stop - 1, "tgt-start": first, "tgt-end": end - 1}
            for (start, stop), (first, end) in phrases
        ]
    if asked.word_align:
        reply["word-align"] = [{"source-word": i, "target-word": j} for i, j in links]
    if asked.nbest:
        reply["nbest"] = [_entry(other, asked.score_breakdown) for other in result.alternatives]
    return reply


def _entry(candidate: Candidate, score_breakdown: bool) -> dict[str, Any]:
    entry = {"hyp": candidate.text, "totalScore": float(candidate.score)}
    if score_breakdown:
        features = {name: list(map(float, values)) for name, values in candidate.features.items()}
        labelled = (f"{name}= {' '.join(f'{v:g}' for v in features[name])}" for name in features)
        entry["fvals"] = " ".join(labelled)
        entry["scores"] = {name: [values, {}] for name, values in features.items()}
    return entry


def _alignments(text: str, result: Translation) -> tuple[list[Span], list[Link]]:
    """Phrases and word links, which count words as spaces divide `text` and its translation."""
    words = split_words(text), split_words(result.text)
    if words == (result.source_tokens, result.target_tokens):
        phrases, links = list(result.phrases), result.alignment
    else:
        phrases = _in_words(result.spans, text, result.text)
        linked = _in_words(result.word_spans, text, result.text)
        links = sorted({(i, j) for s, t in linked for i in range(*s) for j in range(*t)})
    if not phrases and all(words):  # a network or the memory translated the sentence as a whole
        phrases = [Span((0, len(words[0])), (0, len(words[1])))]
    return phrases, links


def _in_words(spans: list[Span], source: str, target: str) -> list[Span]:
    sources = _word_ranges(source, [span.source for span in spans])
    targets = _word_ranges(target, [span.target for span in spans])
    return list(dict.fromkeys(map(Span, sources, targets)))


def _word_ranges(text: str, ranges: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The words that each range of characters touches."""
    words = list(re.finditer(r"[^ \t\r\n]+", text))
    starts, stops = [word.start() for word in words], [word.end() for word in words]
    return [(bisect_right(stops, start), bisect_left(starts, stop)) for start, stop in ranges]
