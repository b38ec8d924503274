"""The threads that translate, and the limits on what they are given."""

import math
from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

from anyio import CapacityLimiter, to_thread
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from phrase_scorer.server.calls import Call

MOST_TEXTS, MOST_CHARACTERS, MOST_WAITING = 1000, 200_000, 256
MOST_LISTED_CHARACTERS = 10_000_000  # all the alternatives of a request are in memory at once
_SHORT_CHARACTERS = 5000

Lane = Literal["short texts", "long texts", "files"]
Result = TypeVar("Result")


def lane_for(texts: Sequence[str], alternatives: int = 0) -> Lane:
    """Refuses texts that are past the limits."""
    if len(texts) > MOST_TEXTS:
        cause = f"the request has {len(texts):,} texts, and the limit is {MOST_TEXTS:,}"
        raise HTTPException(413, cause)
    characters = sum(map(len, texts))
    if characters > MOST_CHARACTERS:
        cause = f"the request has {characters:,} characters, and the limit is {MOST_CHARACTERS:,}"
        raise HTTPException(413, cause)
    if characters * alternatives > MOST_LISTED_CHARACTERS:
        most = MOST_LISTED_CHARACTERS // characters
        cause = f"a request of {characters:,} characters may ask for {most:,} alternatives at most"
        raise HTTPException(413, cause)
    work = characters * (1 + alternatives // 10)
    return "short texts" if work <= _SHORT_CHARACTERS else "long texts"


class WorkQueue:
    """Each lane has threads of its own, so that a sentence never waits behind a book."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._lanes: dict[Lane, CapacityLimiter] = {}
        self._unlimited = CapacityLimiter(math.inf)

    async def run(self, call: Call, lane: Lane, work: Callable[[], Result]) -> Result:
        """Work whose client has left by its turn is not begun."""
        turns = self._lanes.setdefault(lane, CapacityLimiter(self._threads))
        if turns.statistics().tasks_waiting >= MOST_WAITING:
            cause = f"the server is busy: {MOST_WAITING} requests for {lane} are waiting"
            raise HTTPException(429, cause, {"Retry-After": "10"})
        async with turns:
            if await call.request.is_disconnected():
                raise ClientDisconnect
            return await to_thread.run_sync(work, limiter=self._unlimited)
