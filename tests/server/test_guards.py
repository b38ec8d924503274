"""What a server refuses, and what it keeps safe."""

import json
import signal
import socket
import tempfile
import threading
import xmlrpc.client
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import chdir
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

import phrase_scorer
from phrase_scorer.server import calls, uploads, work_queue
from tests.server.support import serving, serving_command, wait_until
from tests.support import SAMPLE, run

JSON, FORM = "application/json", "application/x-www-form-urlencoded"
POSTS = ["/translate", "/detect", "/suggest", "/translate_file", "/page/translate", "/RPC2"]


@pytest.mark.parametrize(
    ("parameters", "status", "cause"),
    [
        ({}, 400, "missing required field `q`"),
        ({"q": ["open", 1]}, 400, "`q[1]`"),
        ({"q": ["open", "a " * 1001], "target": "fr"}, 400, "q[1]: "),
        ({"q": "a", "format": "pdf"}, 400, "'pdf'"),
        ({"q": "a", "alternatives": 101}, 400, "<= 100"),
        ({"q": "a", "source": "de", "target": "en"}, 400, "de to en is not served"),
        ({"q": "<p>a</p>", "format": "html", "target": "fr"}, 400, "takes tokenised text"),
        ({"q": ["a"] * 1001}, 413, "1,001 texts"),
        ({"q": "a" * 200_001}, 413, "200,001 characters"),
        ({"q": "a" * 200_000, "alternatives": 51}, 413, "50 alternatives at most"),
        ({"q": "a", "source": "auto", "target": "auto"}, 400, "fits several translators"),
        ({"q": "a" * 2**22}, 413, "larger than 2 MiB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_parameters(server, parameters, status, cause):
    reply = server.post("/translate", **parameters)
    assert reply.status == status and cause in reply.json["error"]


@pytest.mark.parametrize(
    ("path", "body", "content_type", "cause"),
    [
        ("/translate", b'{"q": ', JSON, "truncated"),
        ("/translate", b"[]", JSON, "Expected `object`"),
        ("/translate", b'{"q": "\\ud800 lone"}', JSON, "cannot be read"),
        ("/translate", b'{"q":' + b"[" * 100_000, JSON, "recursion"),
        ("/translate", b"q=caf%E9", FORM, "not in UTF-8"),
        ("/translate_file", b"x", "multipart/form-data", "boundary"),
        ("/translate_file", b"file=a.txt&source=en&target=de", FORM, "`file`"),
        ("/RPC2", b"<methodCall>", "text/xml", "no XML-RPC call"),
        ("/RPC2", '<!DOCTYPE a [<!ENTITY a "a">]><a/>'.encode("utf-16"), "text/xml", "DOCTYPE"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unreadable_bodies(server, path, body, content_type, cause):
    reply = server.send(path, body, content_type=content_type)
    assert reply.status == 400 and cause in reply.json["error"]


@given(
    st.sampled_from(["/translate", "/detect", "/page/translate"]),
    st.text(max_size=20) | st.text("<>/&;b[]|%{}' \n", max_size=20),
    st.sampled_from(["en", "auto"]) | st.text(max_size=5),
    st.sampled_from(["de", "fr"]),
    st.sampled_from(["text", "html"]),
)
def test_no_text_makes_the_server_fail(server, path, text, source, target, format):
    reply = server.post(path, q=text, source=source, target=target, format=format, tokenise=True)
    assert reply.status == 200 or (reply.status == 400 and reply.json["error"])


@pytest.mark.parametrize("path", POSTS)
@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://other.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"sec-fetch-site": "same-site"},
        {"host": "rebound.example", "origin": "http://rebound.example"},
        {"host": "localhost.example", "sec-fetch-site": "same-origin"},
    ],
)
def test_other_sites_are_refused(server, path, headers):
    reply = server.post(path, headers, q="open", s="auf")
    assert reply.status == 403 and "corrections" not in reply.json["error"]


def test_a_large_request_of_another_site_is_refused_unread(server):
    reply = server.post("/translate", {"origin": "https://other.example"}, q="a" * 2**22)
    assert reply.status == 403


def test_a_key_guards_all_that_translates_or_learns(pairs):
    with serving(pairs, key="sésame") as server:
        for path in POSTS:
            assert server.post(path, q="open").json == {"error": "this server needs api_key"}
            assert server.post(path, q="open", api_key="sesame").status == 403
        assert (
            server.post("/translate", {"host": "mt.example"}, q="a", api_key="sésame").status == 200
        )
        assert server.download(server.upload("a.txt", b"open", api_key="sésame")).status == 200
        moses = xmlrpc.client.ServerProxy(
            f"{server.url}/RPC2?target=de&source=en&api_key=s%C3%A9same"
        )
        assert moses.translate({"text": "open"}) == {"text": "öffne"}
        assert server.send("/frontend/settings").json["keyRequired"]
        assert server.send("/languages").status == server.send("/health").status == 200


def test_a_full_lane_refuses_at_once_and_delays_no_other(server, pairs, monkeypatch):
    translator, release = pairs.find("en", "he").translator, threading.Event()
    monkeypatch.setattr(
        translator, "translate_file", lambda _, out, **__: release.wait() and out.touch()
    )
    monkeypatch.setattr(work_queue, "MOST_WAITING", 2)
    with ThreadPoolExecutor(4) as pool:
        uploads = [pool.submit(server.upload, "a.txt", b"open", target="he") for _ in range(4)]
        try:
            assert "busy" in next(as_completed(uploads)).result().json["error"]
            assert server.post("/translate", q="open").status == 200
        finally:
            release.set()
    assert sorted(upload.result().status for upload in uploads) == [200, 200, 200, 429]


@pytest.mark.parametrize("limit", ["uploads", "translations"])
def test_waiting_files_cannot_fill_the_memory(pairs, monkeypatch, limit):
    begun, release = threading.Event(), threading.Event()

    def translate_file(source, output, threads):
        begun.set()
        release.wait()
        output.write_bytes(source.read_bytes())

    monkeypatch.setattr(pairs.find("en", "de").translator, "translate_file", translate_file)
    if limit == "uploads":
        monkeypatch.setattr(calls, "MOST_UPLOADED_BYTES", 25_000)
    else:
        monkeypatch.setattr(uploads, "MOST_KEPT_BYTES", 5000)
        monkeypatch.setattr(work_queue, "MOST_WAITING", 3)
    with serving(pairs) as server, ThreadPoolExecutor(5) as pool:
        sent = [pool.submit(server.upload, "a.txt", b"open\n" * 2000)]
        try:
            assert begun.wait(60)
            sent += [pool.submit(server.upload, "a.txt", b"open\n" * 2000) for _ in range(4)]
            assert "busy" in next(as_completed(sent, 60)).result().json["error"]
            assert server.post("/translate", q="open", source="he").status == 200
        finally:
            release.set()
        statuses = [upload.result().status for upload in sent]
        assert set(statuses) == {200, 429}
        if limit == "uploads":
            assert server.upload("a.txt", b"open\n" * 4000).status == 200
        else:
            assert statuses.count(429) >= 3


def begin_request(server, body):
    """Send the head of a request, and wait until the server wants its body."""
    address = urlsplit(server.url)
    connection = socket.create_connection((address.hostname, address.port), timeout=60)
    head = f"POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Type: {JSON}\r\n"
    connection.sendall(
        f"{head}Expect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n".encode()
    )
    assert b"100 Continue" in connection.recv(1000)
    return connection


def test_a_stalled_request_is_given_up(server, monkeypatch):
    monkeypatch.setattr(calls, "_PATIENCE_SECONDS", 0.05)
    with begin_request(server, b"{}") as connection:
        assert connection.recv(1000).startswith(b"HTTP/1.1 408")


def test_a_failure_is_logged_without_its_message(server, pairs, monkeypatch):
    def fail(requests):
        raise KeyError(requests[0].text)

    messages = []
    monkeypatch.setattr(calls.log, "error", messages.append)
    monkeypatch.setattr(pairs.find("en", "de").translator, "translate_requests", fail)
    assert server.post("/translate", q="confidential").status == 500
    assert "KeyError" in messages[0] and "confidential" not in messages[0]


def test_sigterm_finishes_a_request_and_nothing_was_logged(inis):
    def is_listening():
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", urlsplit(server.url).port))

    body = json.dumps({"q": "open red file", "source": "en", "target": "de"}).encode()
    with serving_command(inis["en-de"]) as (process, server):
        assert server.url.startswith("http://127.0.0.1:")
        assert server.send("/translate?q=confidential&source=en&target=de", b"").status == 200
        warnings = server.upload("a.txt", b"confidential plans\n" * 150).json["warnings"]
        assert "confidential" in "".join(warnings)
        with begin_request(server, body) as connection:
            process.send_signal(signal.SIGTERM)
            wait_until(lambda: not is_listening())
            connection.sendall(body)
            assert "öffne rote datei" in connection.makefile(encoding="utf-8").read()
        assert process.wait() == 0
        assert process.stdout.read() == Path("log").read_text() == ""


def test_a_correction_survives_kill_9_and_an_upload_does_not(inis, monkeypatch, tmp_path):
    (folder := tmp_path / "uploads").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    Path("key").write_text("\ufeffsesame\r\n")
    with serving_command(inis["en-de"], "--corrections=c.tsv", "--key-file=key") as (
        process,
        server,
    ):
        assert server.post("/suggest", q="save", s="rette").status == 403
        assert server.post("/suggest", q="save", s="speichere", api_key="sesame").status == 200
        with ThreadPoolExecutor() as pool:
            pool.submit(server.upload, "a.txt", b"open red file\n" * 500_000, api_key="sesame")
            wait_until(lambda: list(folder.glob("*/source.txt")))
            uploads.delete_abandoned_uploads()
            process.kill()
    assert any(folder.iterdir())
    uploads.delete_abandoned_uploads()
    assert not any(folder.iterdir())
    assert phrase_scorer.load(inis["en-de"], corrections="c.tsv").translate(["save"]) == [
        "speichere"
    ]


def test_a_server_that_cannot_start_says_why(inis, server, monkeypatch):
    def refusal(*arguments):
        return run("hybrid-mt", "serve", "--port=0", *arguments, status=2).stderr

    ini, other = inis["en-de"], inis["en-he"]
    monkeypatch.setenv("HYBRID_MT_KEY", " ")
    Path("empty").write_text("\n")
    assert "needs a key" in refusal("unread", "--host=0.0.0.0")
    assert "one line" in refusal(ini, "--key-file=empty")
    assert "already serves en to de" in refusal(ini, ini)
    assert "once for each" in refusal(ini, other, "--corrections=c.tsv")
    assert "of its own" in refusal(ini, other, "--corrections=c.tsv", "--corrections=./c.tsv")
    assert "another --port" in refusal(ini, f"--port={urlsplit(server.url).port}")
    with chdir(SAMPLE):
        assert "--source-lang" in refusal("moses.ini")
