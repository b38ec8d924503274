"""Loading the translators, and running them on Starlette and Uvicorn until a signal comes."""

import logging
import os
import signal
import socket
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException

from moses_bridge.core.errors import InputError
from moses_bridge.io.reading import ReadOptions, read_lines
from moses_bridge.sharding.placement import Resources
from phrase_scorer.server.calls import MOST_BODY_BYTES, Router, error_response, is_loopback
from phrase_scorer.server.libretranslate import LibreTranslateApi
from phrase_scorer.server.moses_rpc import MosesApi
from phrase_scorer.server.page import PageApi
from phrase_scorer.server.private_log import private_log
from phrase_scorer.server.served_pairs import ServedPair, ServedPairs
from phrase_scorer.server.uploads import Downloads, delete_abandoned_uploads
from phrase_scorer.server.work_queue import WorkQueue
from phrase_scorer.shipping.loading import is_experiment, load
from phrase_scorer.translators.requests import Request

log = logging.getLogger(__name__)

KEY_VARIABLE = "HYBRID_MT_KEY"


class _InterruptibleServer(uvicorn.Server):
    """A thread cannot be stopped, so a second Ctrl-C must end the process to end a long file."""

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if self.should_exit and sig == signal.SIGINT:
            delete_abandoned_uploads()
            os._exit(1)
        super().handle_exit(sig, frame)


def serve(
    models: Sequence[str],
    *,
    host: str,
    port: int,
    key_file: str | None,
    threads: int | None,
    **loading: Any,
) -> None:
    key = _read_key(key_file)
    if not (key or is_loopback(host)):
        cure = f"Put one in a file and give --key-file, or set {KEY_VARIABLE}."
        raise InputError(f"other machines can reach {host}, so it needs a key", cure=cure)
    delete_abandoned_uploads()
    with listening_socket(host, port) as listener:
        pairs = load_pairs(models, **loading)
        server = web_server(pairs, key, Resources(threads, loading["device"]).batch_threads)
        address = f"[{host}]" if ":" in host else host
        url = f"http://{address}:{listener.getsockname()[1]}"
        # Uvicorn finishes the requests under way, and then raises its signal again.
        with suppress(KeyboardInterrupt), private_log():
            print(f"Serving {', '.join(map(str, pairs.all))} at {url}", flush=True)
            server.run([listener])


def listening_socket(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = f"cannot listen on port {port} of {host}: {str(error.strerror).partition(' (')[0]}"
        raise InputError(cause, cure="Choose another --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # or a reply waits 40 ms
    return listener


def web_server(pairs: ServedPairs, key: str | None, threads: int) -> uvicorn.Server:
    router, queue = Router(key), WorkQueue(threads)
    routes = [
        *LibreTranslateApi(pairs, queue, Downloads(), router).routes(),
        *MosesApi(pairs, queue, router).routes(),
        *PageApi(pairs, queue, router).routes(),
    ]
    config = uvicorn.Config(
        Starlette(routes=routes, exception_handlers={HTTPException: error_response}),
        http="h11",
        ws="none",
        lifespan="off",
        h11_max_incomplete_event_size=MOST_BODY_BYTES,  # some clients put the text in the address
        access_log=False,
        log_config=None,
        log_level="error",
    )
    return _InterruptibleServer(config)


def load_pairs(
    models: Sequence[str],
    *,
    glossary: Sequence[str] = (),
    memory: Sequence[str] = (),
    corrections: Sequence[str] = (),
    **loading: Any,
) -> ServedPairs:
    """Each model has its own file of each kind, but a single model may have several memories."""
    glossaries = _one_for_each(models, glossary, "--glossary")
    memories = [memory] if len(models) == 1 else _one_for_each(models, memory, "--memory")
    correction_files = _one_for_each(models, corrections, "--corrections")
    if len({Path(file).resolve() for file in corrections}) < len(corrections):
        raise InputError("each translator needs a file of corrections of its own")
    pairs: dict[str, ServedPair] = {}
    for number, model in enumerate(models):
        pair = _load_pair(
            model,
            glossary=glossaries[number],
            memory=memories[number],
            corrections=correction_files[number],
            **loading,
        )
        if pairs.setdefault(str(pair), pair) is not pair:
            cure = "Start a second server for it."
            raise InputError(f"another translator already serves {pair}", model, cure=cure)
    return ServedPairs(list(pairs.values()), bool(corrections))


def _one_for_each(models: Sequence[str], files: Sequence[str], option: str) -> Sequence[str | None]:
    if files and len(files) != len(models):
        raise InputError(f"give {option} once for each translator, in their order, or not at all")
    return files or [None] * len(models)


def _load_pair(model: str, system: str | None = None, **loading: Any) -> ServedPair:
    if not system and is_experiment(Path(model)):
        system = "hybrid"  # as `translate` chooses
    log.info(f"Loading {model}.")
    translator = load(model, system, **loading)
    languages = translator.languages or (loading.get("source_lang"), loading.get("target_lang"))
    if not all(languages):
        cure = "Give --source-lang and --target-lang."
        raise InputError("this system does not state its languages", model, cure=cure)
    if translator.kind == "tokens":
        log.info(f"{model} takes tokenised text, so clients must send it like its training text.")
    pair = ServedPair(translator, list(map(str, languages)))
    # A first call loads compiled code, which no client should have to wait for.
    translator.translate_requests(
        [Request(pair.typed[0].tokenised("a b") if pair.typed else "a b")]
    )
    return pair


def _read_key(file: str | None) -> str | None:
    if not file:
        return os.environ.get(KEY_VARIABLE, "").strip() or None
    lines = [line.strip() for _, line in read_lines(file, ReadOptions().strict()) if line.strip()]
    if len(lines) != 1:
        raise InputError("a key file must hold one line, the key", file)
    return lines[0]
