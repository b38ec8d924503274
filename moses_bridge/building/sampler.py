"""One direction of word alignment: the Bayesian model of Östling and Tiedemann (2016), in Thot.

Thot holds the interpreter lock while it works, so each direction is a process, which runs this
module: `python -m moses_bridge.building.sampler FOLDER GIVEN EXPLAINED SEED CHAINS`. Progress goes
to standard output, as the share of the work that is done.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from moses_bridge.core.ragged import Integers, Ragged


def save_side(folder: Path, side: str, sentences: Ragged) -> None:
    np.savez(folder / f"{side}.npz", values=sentences.values, lengths=sentences.lengths)


def load_partners(folder: Path, side: str) -> Integers:
    """For each word of `side`, the position (from 1) that it is aligned to, or 0 for none."""
    return np.load(folder / f"{side}.partners.npy")


def _load_side(folder: Path, side: str) -> Ragged:
    with np.load(folder / f"{side}.npz") as arrays:
        return Ragged(arrays["values"], arrays["lengths"])


def _sample(
    given: Ragged, explained: Ragged, seed: int, chains: int, report: Callable[[float], None]
) -> Integers:
    from thot.alignment import EflomalAlignmentModel

    model = EflomalAlignmentModel()
    model.seed = seed
    model.deterministic = True
    model.num_samplers = chains
    model.emit_training_alignments = True
    for given_ids, explained_ids in zip(given, explained, strict=True):
        # Numbers stand in for words, so that no spelling is special to Thot or fails to encode.
        model.add_sentence_pair(list(map(str, given_ids)), list(map(str, explained_ids)))
    model.start_training()
    for sweep in range(model.scheduled_iterations):
        model.train()
        report((sweep + 1) / model.scheduled_iterations)
    model.end_training()
    partners = np.zeros(len(explained.values), np.int32)
    for index, start in enumerate(explained.starts[:-1]):
        positions = model.get_training_alignment(index)[1].to_list()
        partners[start : start + len(positions)] = positions
    return partners


def _main(folder: Path, given: str, explained: str, seed: int, chains: int) -> None:
    sides = _load_side(folder, given), _load_side(folder, explained)
    partners = _sample(*sides, seed, chains, report=lambda share: print(share, flush=True))
    np.save(folder / f"{explained}.partners.npy", partners)


if __name__ == "__main__":
    _main(Path(sys.argv[1]), sys.argv[2], sys.argv[3], *map(int, sys.argv[4:]))
