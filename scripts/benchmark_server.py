"""Measure `hybrid-mt serve` on a translator and a text: its overhead, its load, and a batch."""

import http.client
import json
import random
import statistics
import subprocess
import time
import xmlrpc.client
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

import click
import psutil
from corpora import FILE
from processes import installed

from phrase_scorer import load

JSON, FORM = "application/json", "application/x-www-form-urlencoded"
LANGUAGES = ["--source-lang=en", "--target-lang=fr"]  # for a system that states none
BATCH = 20  # as Weblate sends


class Call(NamedTuple):
    """`is_right` judges the status and the body of the reply."""

    kind: str
    path: str
    content_type: str
    body: bytes
    is_right: Callable[[int, bytes], bool]


class Server:
    def __init__(self, process: psutil.Process, address: str, translations: dict[str, str]) -> None:
        self.process, self.address, self.translations = process, address, translations
        with self.connection() as connection:
            connection.request("GET", "/languages")
            first = json.load(connection.getresponse())[0]
        self.languages = {"source": first["code"], "target": first["targets"][0]}

    def connection(self) -> closing[http.client.HTTPConnection]:
        return closing(http.client.HTTPConnection(self.address, timeout=600))

    def cpu_seconds(self) -> float:
        return sum(self.process.cpu_times()[:2])

    def translation(self, kind: str, lines: list[str]) -> Call:
        """A call whose reply must be the command's translation."""
        expected = [self.translations[line] for line in lines]
        if kind == "XML-RPC":
            body = xmlrpc.client.dumps(({"text": lines[0], "align": True},), "translate").encode()
            return Call(kind, "/RPC2", "text/xml", body, _gives(_rpc_text, expected[0]))
        asked: dict[str, Any] = self.languages | {"q": lines if kind == "array" else lines[0]}
        asked |= {"alternatives": {"alternatives": 3}, "auto": {"source": "auto"}}.get(kind, {})
        is_right = _gives(_json_text, expected if kind == "array" else expected[0])
        if kind == "form":
            return Call(kind, "/translate", FORM, urlencode(asked).encode(), is_right)
        return Call(kind, "/translate", JSON, json.dumps(asked).encode(), is_right)

    def bad_calls(self) -> list[Call]:
        def asking(**parameters: Any) -> bytes:
            return json.dumps(self.languages | parameters).encode()

        calls = [
            ("/translate", JSON, asking(), "`q`"),
            ("/translate", JSON, asking(q=["a", 7]), "`q[1]`"),
            ("/translate", JSON, asking(q="a", target="tlh"), "not served"),
            ("/translate", JSON, asking(q="a", alternatives=-1), "`alternatives`"),
            ("/translate", JSON, asking(q=["a"] * 1001), "1,001 texts"),
            ("/translate", JSON, asking(q="a " * 1001), "1,001 words"),
            ("/translate", JSON, asking(q="a" * 2**21), "larger than"),
            ("/translate", JSON, b'{"q": "a', "truncated"),
            ("/translate", FORM, b"q=caf%E9", "UTF-8"),
            ("/suggest", JSON, asking(q="a", s="b"), "--corrections"),
            ("/RPC2", "text/xml", b"<methodCall>", "XML-RPC"),
        ]
        return [Call("bad", *call, _refuses(cause)) for *call, cause in calls]


def _json_text(body: bytes) -> object:
    return json.loads(body)["translatedText"]


def _rpc_text(body: bytes) -> object:
    return xmlrpc.client.loads(body)[0][0]["text"]


def _gives(read: Callable[[bytes], object], expected: object) -> Callable[[int, bytes], bool]:
    return lambda status, body: status == 200 and read(body) == expected


def _refuses(cause: str) -> Callable[[int, bytes], bool]:
    return lambda status, body: 400 <= status < 500 and cause in json.loads(body)["error"]


def send(connection: http.client.HTTPConnection, call: Call) -> tuple[float, bool]:
    """The seconds until the reply, and whether it is right."""
    started = time.perf_counter()
    connection.request("POST", call.path, call.body, {"Content-Type": call.content_type})
    response = connection.getresponse()
    body = response.read()
    return time.perf_counter() - started, call.is_right(response.status, body)


@contextmanager
def serving(model: Path, lines: list[str], options: list[str]) -> Iterator[Server]:
    command = installed("hybrid-mt")
    text = "".join(f"{line}\n" for line in lines)
    translate = [command, "translate", f"--model={model}", *options]
    output = subprocess.check_output(translate, input=text, encoding="utf-8")
    translations = dict(zip(lines, output.split("\n")[:-1], strict=True))
    serve = [command, "serve", model, "--port=0", *LANGUAGES, *options]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().strip().rpartition("//")[2]
            yield Server(psutil.Process(process.pid), address, translations)
        finally:
            process.terminate()


def milliseconds(seconds: list[float]) -> str:
    median, slow = statistics.median(seconds), statistics.quantiles(seconds, n=20)[-1]
    return f"median {1000 * median:.1f} ms, 95th percentile {1000 * slow:.1f} ms"


def measure_overhead(server: Server, model: Path, system: str | None) -> None:
    """Each sentence goes to the server and to a translator in this process, by turns."""
    translator, overheads, latencies, right = load(model, system), [], [], 0
    translator.translate(list(server.translations)[:1])
    cpu = -server.cpu_seconds()
    with server.connection() as connection:
        for line in server.translations:
            started, own_cpu = time.perf_counter(), time.process_time()
            translator.translate([line])
            alone, cpu = time.perf_counter() - started, cpu - (time.process_time() - own_cpu)
            seconds, is_right = send(connection, server.translation("JSON", [line]))
            latencies.append(seconds)
            overheads.append(seconds - alone)
            right += is_right
    print(f"{right} of {len(latencies)} translations equal the command's")
    print(f"one client: {milliseconds(latencies)}\nof which overhead: {milliseconds(overheads)}")
    cpu += server.cpu_seconds()
    print(f"in the server's CPU time: {1000 * cpu / len(latencies):.1f} ms on average")


def measure_batches(server: Server) -> None:
    lines = list(server.translations)
    with server.connection() as connection:
        for start in range(0, min(len(lines), 5 * BATCH), BATCH):
            cpu, batch = server.cpu_seconds(), lines[start : start + BATCH]
            seconds, is_right = send(connection, server.translation("array", batch))
            cpu, verdict = server.cpu_seconds() - cpu, "equal" if is_right else "NOT equal"
            print(f"{len(batch)} sentences: {seconds:.2f} s, {cpu:.2f} CPU s, {verdict}")


def measure_load(server: Server, requests: int, clients: int) -> None:
    """Every tenth request is bad. Each client sends its next as soon as it has a reply."""
    chance, lines, bad = random.Random(1), list(server.translations), server.bad_calls()
    kinds = {"JSON": 8, "form": 4, "XML-RPC": 4, "array": 2, "alternatives": 1, "auto": 1}
    calls = [
        server.translation(kind, chance.choices(lines, k=5)) if number % 10 else chance.choice(bad)
        for number, kind in enumerate(chance.choices(list(kinds), list(kinds.values()), k=requests))
    ]
    numbers, results, memory = iter(range(requests)), {}, []

    def client(_: int) -> None:
        with server.connection() as connection:
            for number in numbers:
                results[number] = send(connection, calls[number])
                if (number + 1) % (requests // 10) == 0:
                    memory.append(server.process.memory_info().rss >> 20)

    started, cpu = time.perf_counter(), server.cpu_seconds()
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(client, range(clients)))
    wall, cpu = time.perf_counter() - started, server.cpu_seconds() - cpu
    print(f"{requests:,} requests from {clients} clients: {dict(Counter(c.kind for c in calls))}")
    print(f"wrong replies: {dict(Counter(calls[n].kind for n in results if not results[n][1]))}")
    print(f"{requests / wall:.0f} a second; {requests / cpu:.0f} a CPU second of the server")
    print(f"good requests: {milliseconds([results[n][0] for n in results if n % 10])}")
    print(f"MiB after each tenth: {memory}")


@click.command(help=__doc__)
@click.argument("model", type=click.Path(exists=True, path_type=Path))
@click.argument("text", type=FILE)
@click.option("--measure", type=click.Choice(["overhead", "batch", "load"]), multiple=True)
@click.option("--system", metavar="NAME", help="Which system of an experiment.")
@click.option("--sentences", default=200, help="How many lines of the text to use.")
@click.option("--requests", default=10_000)
@click.option("--clients", default=16)
@click.option("--threads", default=1, help="The server's.")
def main(
    model: Path,
    text: Path,
    measure: tuple[str, ...],
    system: str | None,
    sentences: int,
    requests: int,
    clients: int,
    threads: int,
) -> None:
    lines = text.read_text(encoding="utf-8").split("\n")[:-1][:sentences]
    options = [f"--threads={threads}", *([f"--system={system}"] if system else [])]
    with serving(model, lines, options) as server:
        if not measure or "overhead" in measure:
            measure_overhead(server, model, system)
        if not measure or "batch" in measure:
            measure_batches(server)
        if not measure or "load" in measure:
            measure_load(server, requests, clients)


if __name__ == "__main__":
    main()
