"""Word alignment: a model in each direction, joined by grow-diag-final-and (Koehn et al. 2003)."""

import logging
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from moses_bridge.building import sampler
from moses_bridge.core.children import child_process
from moses_bridge.core.errors import InputError, RunError
from moses_bridge.core.ragged import Ragged, stretches
from moses_bridge.formats.alignment import Link, encode_links
from moses_bridge.io.progress import progress

log = logging.getLogger(__name__)

LONGEST_SENTENCE = 1000
"""Thot passes over sentences of more than 1,024 words without a message."""

_MOST_WORDS = 8_000_000  # of both sides, in one part; each direction then takes about 0.7 GiB
_MOST_CHAINS, _SAMPLED_WORDS = 3, 3_000_000
_DIRECTIONS = (("source", "target"), ("target", "source"))


def has_aligner() -> bool:
    return find_spec("thot") is not None


def require_aligner() -> None:
    if not has_aligner():
        cause = "the word aligner, sil-thot, is not installed: it has no build for some platforms"
        cure = "Give --alignment, a file of 0-0 1-2 links from fast_align, eflomal or GIZA++."
        raise InputError(cause, cure=cure)


def align(
    source: Ragged, target: Ragged, *, seed: int, threads: int, scratch: Path, chains: int = 0
) -> Ragged:
    """The links of each pair. They depend on the text and the seed, but not on `threads`.

    Thot's memory grows with the text, so a large one is aligned in equal parts, each on its own.
    The links are those on which `chains` samplers agree best. By default a small text, on which
    a single one is least sure, gets up to three.
    """
    log.info(f"Aligning the words of {len(source):,} sentence pairs.")
    words = source.starts + target.starts
    chains = chains or int(np.clip(_SAMPLED_WORDS // words[-1], 1, _MOST_CHAINS))
    size = math.ceil(words[-1] / math.ceil(words[-1] / _MOST_WORDS))
    parts = ((source.part(*rows), target.part(*rows)) for rows in stretches(words, size))
    return reduce(Ragged.joined, (_align(*part, seed, chains, threads, scratch) for part in parts))


def _align(
    source: Ragged, target: Ragged, seed: int, chains: int, threads: int, scratch: Path
) -> Ragged:
    with tempfile.TemporaryDirectory(dir=scratch) as name:
        folder = Path(name)
        sampler.save_side(folder, "source", source)
        sampler.save_side(folder, "target", target)
        if threads > 1:
            with (
                _sampling(folder, *_DIRECTIONS[0], seed, chains) as forward,
                _sampling(folder, *_DIRECTIONS[1], seed, chains),
            ):
                _show_progress(forward, "Aligning")
        else:
            for given, explained in _DIRECTIONS:
                with _sampling(folder, given, explained, seed, chains) as process:
                    _show_progress(process, f"Aligning {explained} words")
        of_target = Ragged(sampler.load_partners(folder, "target"), target.lengths)
        of_source = Ragged(sampler.load_partners(folder, "source"), source.lengths)
    return encode_links(map(symmetrise, of_target, of_source))


def symmetrise(of_target: Sequence[int], of_source: Sequence[int]) -> list[Link]:
    """Apply grow-diag-final-and. The inputs give each word's aligned position from 1, or 0."""
    from thot.common import WordAlignmentMatrix

    forward = WordAlignmentMatrix(len(of_source), len(of_target))
    forward.put_list(list(of_target))
    backward = WordAlignmentMatrix(len(of_target), len(of_source))
    backward.put_list(list(of_source))
    backward.transpose()
    forward.grow_diag_final_and(backward)
    sources, targets = forward.to_numpy().nonzero()
    return list(zip(sources.tolist(), targets.tolist(), strict=True))


@contextmanager
def _sampling(
    folder: Path, given: str, explained: str, seed: int, chains: int
) -> Iterator["subprocess.Popen[bytes]"]:
    """Align one direction in a subprocess. On exit, wait for it, or kill it after an error."""
    arguments = [str(folder), given, explained, str(seed), str(chains)]
    command = [sys.executable, "-P", "-m", sampler.__name__, *arguments]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    with (
        tempfile.TemporaryFile() as errors,
        child_process(command, stdout=subprocess.PIPE, stderr=errors, env=environment) as process,
    ):
        yield process
        process.communicate()
        if process.returncode:
            errors.seek(0)
            lines = errors.read().decode(errors="replace").strip().splitlines()
            reason = lines[-1] if lines else "it may have run out of memory"
            raise RunError(f"the word aligner stopped with status {process.returncode}: {reason}")


def _show_progress(process: "subprocess.Popen[bytes]", description: str) -> None:
    with progress(description, "steps", total=100) as bar:
        for line in process.stdout or ():
            bar.update(round(100 * float(line)) - bar.n)
