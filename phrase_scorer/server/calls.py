"""From an HTTP request to a checked call, and from any failure to a reply that names its cause."""

import asyncio
import logging
import secrets
import traceback
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlsplit

import msgspec
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from moses_bridge.core.errors import InputError

log = logging.getLogger("uvicorn.error")  # the package's own loggers are silent while it serves

MOST_BODY_BYTES, MOST_FILE_BYTES = 2 * 2**20, 20 * 2**20
MOST_UPLOADED_BYTES = 250 * 2**20  # of all the uploads under way
_MOST_FIELDS = 100
_PATIENCE_SECONDS = 30  # for the next piece of a body
_DRAINING_SECONDS = 2
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

Shape = TypeVar("Shape")


class Upload(msgspec.Struct):
    name: str
    content: bytes


@dataclass(frozen=True)
class Call:
    """A request that has been read. `parameters` joins its query string and its JSON or form."""

    request: Request
    body: bytes
    parameters: dict[str, Any]

    def parse(self, shape: type[Shape]) -> Shape:
        return convert(self.parameters, shape)


Handler = Callable[[Call], Awaitable[object]]
"""Returns a `Response`, or what to send as JSON."""


def convert(parameters: object, shape: type[Shape]) -> Shape:
    try:
        return msgspec.convert(parameters, shape, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"bad parameters: {error}".replace("`$.", "`")) from None


def is_loopback(host: str) -> bool:
    """Of names only `localhost` counts, since anybody can point another name at this machine."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Router:
    """Makes the routes. None can be used by the pages of other sites."""

    key: str | None
    _uploaded: dict[Request, int] = field(default_factory=dict, init=False)

    def get(self, path: str, handler: Handler) -> Route:
        """For what neither translates nor learns, and so needs no key."""
        return self._route(path, handler, "GET")

    def post(self, path: str, handler: Handler, media_type: str | None = None) -> Route:
        """`media_type` is that of the body, whatever the client says."""
        return self._route(path, handler, "POST", media_type)

    def _route(
        self, path: str, handler: Handler, method: str, fixed_type: str | None = None
    ) -> Route:
        async def endpoint(request: Request) -> Response:
            chunks, media_type = request.stream(), fixed_type or _media_type(request)
            try:
                self._check_site(request)
                body = await self._read_body(request, chunks, media_type == "multipart/form-data")
                call = Call(request, body, await _parameters(request, body, media_type))
                if method == "POST":
                    self._check_key(call.parameters.get("api_key"))
                result = await handler(call)
                response = result if isinstance(result, Response) else JSONResponse(result)
            except Exception as error:
                response = error_response(request, error)
            finally:
                self._uploaded.pop(request, None)
            await _drain(chunks)
            response.headers.update(_HEADERS)
            return response

        return Route(path, endpoint, methods=[method], name=handler.__name__)

    async def _read_body(
        self, request: Request, chunks: AsyncIterator[bytes], is_upload: bool
    ) -> bytes:
        limit, body = MOST_FILE_BYTES if is_upload else MOST_BODY_BYTES, bytearray()
        while (chunk := await _next_chunk(chunks)) is not None:
            body += chunk
            if len(body) > limit:
                raise HTTPException(413, f"the request is larger than {limit >> 20} MiB")
            if is_upload:
                self._uploaded[request] = len(body)
                if sum(self._uploaded.values()) > MOST_UPLOADED_BYTES:
                    cause = f"the server is busy with {MOST_UPLOADED_BYTES >> 20} MiB of uploads"
                    raise HTTPException(429, cause, {"Retry-After": "60"})
        return bytes(body)

    def _check_site(self, request: Request) -> None:
        host = request.headers.get("host", "localhost").lower()
        if not self.key and not is_loopback(_host_name(host)):
            cause = "without a key, this server answers only to localhost and loopback addresses"
            raise HTTPException(403, cause)
        if site := request.headers.get("sec-fetch-site"):
            is_foreign = site not in ("same-origin", "none")
        else:  # an older browser, a page without HTTPS, or no browser at all
            origin = request.headers.get("origin")
            is_foreign = origin is not None and origin.lower().partition("://")[2] != host
        if is_foreign and request.method == "POST":
            raise HTTPException(403, "the pages of other sites may not use this server")

    def _check_key(self, given: object) -> None:
        if self.key and not secrets.compare_digest(str(given or "").encode(), self.key.encode()):
            raise HTTPException(403, "the key is wrong" if given else "this server needs api_key")


def error_response(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, InputError):
        return JSONResponse({"error": str(error).encode(errors="replace").decode()}, 400)
    if isinstance(error, ClientDisconnect):
        return Response(status_code=400)
    # An exception's message may quote a user's text, so only its kind and its place are logged.
    cause = (isinstance(error, OSError) and error.strerror) or type(error).__name__
    log.error(f"A request failed: {cause}\n{''.join(traceback.format_tb(error.__traceback__))}")
    return JSONResponse({"error": f"the server failed: {cause}"}, 500)


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


async def _next_chunk(chunks: AsyncIterator[bytes]) -> bytes | None:
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            return await anext(chunks, None)
    except TimeoutError:
        raise HTTPException(408, "the rest of the request did not arrive") from None


async def _drain(chunks: AsyncIterator[bytes]) -> None:
    """Most clients read no refusal before they have sent everything."""
    with suppress(TimeoutError, ClientDisconnect):
        async with asyncio.timeout(_DRAINING_SECONDS):
            async for _ in chunks:
                pass


async def _parameters(request: Request, body: bytes, media_type: str) -> dict[str, Any]:
    try:
        parameters: dict[str, Any] = _form(request.scope["query_string"])
        if body and media_type == "application/json":
            parameters |= msgspec.json.decode(body, type=dict[str, Any])
        elif body and media_type == "multipart/form-data":
            parameters |= await _multipart_form(request, body)
        elif media_type == "application/x-www-form-urlencoded":
            parameters |= _form(body)
    except UnicodeError:
        raise InputError("the request is not in UTF-8") from None
    except (ValueError, msgspec.DecodeError, MultiPartException, RecursionError) as error:
        raise InputError(f"the request cannot be read: {error}") from None
    return parameters


def _form(encoded: bytes) -> dict[str, str]:
    """Starlette's parser would take what `curl -d` sends for Latin-1, and hide bad bytes."""
    return dict(parse_qsl(encoded.decode(), True, errors="strict", max_num_fields=_MOST_FIELDS))


async def _multipart_form(request: Request, body: bytes) -> dict[str, str | Upload]:
    async def chunks() -> AsyncGenerator[bytes, None]:
        yield body

    parser = MultiPartParser(request.headers, chunks(), max_files=1, max_fields=_MOST_FIELDS)
    form = await parser.parse()
    try:
        return {
            name: Upload(part.filename or "", await part.read())
            if isinstance(part, UploadFile)
            else part
            for name, part in form.items()
        }
    finally:
        await form.close()
