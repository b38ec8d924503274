"""Tiny systems whose right translations are known, and servers for them on loopback."""

import http.client
import json
import subprocess
import threading
import time
from contextlib import contextmanager
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from urllib3 import encode_multipart_formdata

from phrase_scorer import build_system
from phrase_scorer.server.web_server import listening_socket, web_server
from tests.support import executable

WORDS = {
    "en": [("open", "close", "save"), ("red", "green"), ("file", "folder", "window")],
    "de": [("öffne", "schließe", "sichere"), ("rote", "grüne"), ("datei", "mappe", "luke")],
    "he": [("פתח", "סגור", "שמור"), ("אדום", "ירוק"), ("קובץ", "תיקייה", "חלון")],
}


def build_word_for_word(folder, source, target):
    """A system for raw text. Into Hebrew, the colour goes after the noun."""
    folder.mkdir()
    for language in (source, target):
        order = (0, 2, 1) if language == "he" else (0, 1, 2)
        lines = [" ".join(words[at] for at in order) for words in product(*WORDS[language])]
        lines += chain(*WORDS[language])
        (folder / language).write_text("".join(f"{line}\n" for line in lines))
    options = {"source_lang": source, "target_lang": target}
    return str(build_system(folder / source, folder / target, folder / "out", raw=True, **options))


class Reply(NamedTuple):
    status: int
    body: bytes
    headers: http.client.HTTPMessage

    @property
    def json(self):
        return json.loads(self.body)


class Client(NamedTuple):
    url: str

    def send(self, path, body=None, **headers):
        """A GET, or with a body a POST. `_` in a header's name is `-`."""
        connection = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=60)
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        try:
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            return Reply(response.status, response.read(), response.headers)
        finally:
            connection.close()

    def post(self, path, headers=None, **parameters):
        body = json.dumps({"source": "en", "target": "de"} | parameters)
        return self.send(path, body, content_type="application/json", **headers or {})

    def upload(self, name, content, **parameters):
        fields = {"file": (name, content), "source": "en", "target": "de"} | parameters
        body, content_type = encode_multipart_formdata(fields)
        return self.send("/translate_file", body, content_type=content_type)

    def download(self, reply):
        assert reply.json["translatedFileUrl"].startswith(self.url)
        return self.send(reply.json["translatedFileUrl"].removeprefix(self.url))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


@contextmanager
def serving(pairs, key=None, port=0):
    """A server in a thread of this process."""
    server = web_server(pairs, key, threads=1)
    with listening_socket("127.0.0.1", port) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        client = Client(f"http://127.0.0.1:{listener.getsockname()[1]}")
        thread.start()
        try:
            yield client
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def serving_command(*arguments):
    """The command in a process of its own, whose messages go to `log`."""
    command = [executable("hybrid-mt"), "serve", *arguments, "--port=0", "--threads=1", "--quiet"]
    with (
        Path("log").open("w") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        try:
            line = process.stdout.readline()
            assert line, Path("log").read_text()
            yield process, Client(line.split()[-1])
        finally:
            process.kill()
