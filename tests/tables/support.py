import math
from pathlib import Path

from moses_bridge.io.reading import open_binary

TINY = {"embedding": 8, "hidden": 16, "maxout": 8}
TINY_FLAGS = [f"--set={name}={value}" for name, value in TINY.items()]
LINES = [
    "a café ||| un café ||| 0.5 0.25 ||| 0-0 1-1 ||| 2 2 1 ||| |||",
    "the man ||| l&apos; homme ||| 0.5 1e-05 ||| 0-0 1-1 ||| 2 2 1 ||| |||",
    "the ||| le ||| 0.125 0.5 ||| 0-0 ||| 8 2 1 ||| |||",
    "the ||| l&apos; ||| 1 0.5 ||| 0-0 ||| 1 2 1 ||| |||",
    "the summer ||| l&apos; été ||| 1 1 ||| 0-0 1-1 ||| 1 1 1 ||| |||",
]
TABLE = "".join(f"{line}\n" for line in LINES).encode()


def write(name, data=TABLE):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
    return name


def contents(path):
    with open_binary(path) as stream:
        return stream.read()


def take_columns(path, count=1):
    """The last `count` scores of each line as logs, and the file's bytes without them."""
    logs, rest = [], []
    for line in contents(path).split(b"\n")[:-1]:
        fields = line.split(b"|||")
        scores = fields[2].rstrip()
        old, *new = scores.rsplit(b" ", count)
        fields[2] = old + fields[2][len(scores) :]
        logs += [math.log(float(score)) for score in new]
        rest.append(b"|||".join(fields) + b"\n")
    return logs, b"".join(rest)
