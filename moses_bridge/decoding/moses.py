"""The real Moses binary as a `Decoder`."""

import shutil
import signal
import subprocess
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

from moses_bridge.core.children import child_process
from moses_bridge.core.errors import InputError, RunError, StrPath
from moses_bridge.core.features import Weights
from moses_bridge.core.words import Words
from moses_bridge.formats.ini.ini_paths import with_working_folder
from moses_bridge.formats.ini.ini_weights import with_list_weights
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.nbest.nbest_groups import read_groups
from moses_bridge.formats.nbest.nbest_lines import Hypothesis
from moses_bridge.io.reading import DEFAULT_READING, ReadOptions
from moses_bridge.io.writing import write_lines

_QUOTED_LINES = 8


def find_moses(program: StrPath) -> str:
    """The executable that a path, or a name on PATH, stands for."""
    path = shutil.which(program)
    if path is None:
        cure = "Give the decoder itself, usually mosesdecoder/bin/moses."
        raise InputError("this is not an executable file", program, cure=cure)
    return str(Path(path).absolute())


class MosesDecoder:
    """Runs `program` once for each call of `decode`, with `flags` on its command line."""

    def __init__(
        self,
        program: StrPath,
        ini: MosesIni,
        flags: Sequence[str] = (),
        threads: int = 1,
        options: ReadOptions = DEFAULT_READING,
    ) -> None:
        self._program = find_moses(program)
        self._ini = with_working_folder(ini)
        has_threads = any(flag.lstrip("-") in ("threads", "th") for flag in flags)
        self._flags = [*flags, *([] if has_threads else ["-threads", str(threads)])]
        self._options = ReadOptions(options.output_encoding, 4 * options.max_words, warn=False)

    def decode(
        self, sentences: Sequence[Words], weights: Weights, size: int
    ) -> Iterator[list[Hypothesis]]:
        with tempfile.TemporaryDirectory() as name:
            ini, source, nbest, messages = (
                str(Path(name, file)) for file in ("moses.ini", "source", "nbest", "messages")
            )
            with_list_weights(self._ini, weights, Path(name, "sparse")).write(ini)
            write_lines(source, map(" ".join, sentences), self._options.encoding)
            files = ["-f", ini, "-input-file", source, "-n-best-list", nbest, str(size), "distinct"]
            self._run([self._program, *files, *self._flags], messages)
            try:
                yield from read_groups(nbest, source, len(sentences), self._options)
            except InputError as error:
                raise self._failure(f"wrote no usable list ({error.cause})", messages) from None

    def _run(self, command: Sequence[str], messages: str) -> None:
        with (
            Path(messages).open("wb") as errors,
            child_process(
                command, cwd=self._ini.folder, stdout=subprocess.DEVNULL, stderr=errors
            ) as process,
        ):
            status = process.wait()
        if status < 0:
            raise self._failure(f"was stopped ({signal.strsignal(-status)})", messages)
        if status:
            raise self._failure(f"failed with status {status}", messages)

    def _failure(self, what: str, messages: str) -> RunError:
        with Path(messages).open(encoding="utf-8", errors="replace") as lines:
            last = deque((line.rstrip()[:500] for line in lines if line.strip()), _QUOTED_LINES)
        quoted = "".join(f"\n  {line}" for line in last)
        return RunError(f"{self._program} {what}." + (f" It said:{quoted}" if last else ""))
