"""Training Cho's model on the distinct pairs of a phrase table."""

import logging
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from hashlib import blake2b
from itertools import chain, compress, count, repeat
from pathlib import Path

import numpy as np

from moses_bridge.core.encoded_text import EncodedText, PairBatch
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.hashing import CODEC
from moses_bridge.core.parallel import chunks
from moses_bridge.core.ragged import Ragged
from moses_bridge.core.words import canonical
from moses_bridge.formats.table.factors import Factors
from moses_bridge.formats.table.table_rows import read_rows
from moses_bridge.io.fingerprint import fingerprint
from moses_bridge.io.progress import progress
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.work_folder import WorkFolder, partial_folder
from phrase_scorer.models.description import ModelManifest, ModelSide
from phrase_scorer.models.recipes import Recipe
from phrase_scorer.models.storage import new_model
from phrase_scorer.text.sequences import IdSequences
from phrase_scorer.text.vocabulary import learn_vocabularies
from phrase_scorer.training.batching import Corpus
from phrase_scorer.training.trainer import fit
from phrase_scorer.training.training_folder import (
    check_model_folder,
    discard_aside,
    is_trained,
    run_aside,
    train_aside,
    with_fingerprint,
)
from phrase_scorer.training.training_run import TrainingRun

log = logging.getLogger(__name__)


MAX_PAIRS = 1_000_000


class PairSample:
    """The distinct pairs of a table or, if they are too many, those with the least seeded hashes.

    Equal pairs hash alike, so counts play no part (Cho et al., section 3.1), and neither does the
    order of the lines. Memory is bounded by `size`.
    """

    def __init__(
        self, batches: Iterable[PairBatch], seed: int, max_length: int, size: int = MAX_PAIRS
    ) -> None:
        self.lines = 0
        salt, threshold = seed.to_bytes(8), b"\xff" * 9
        kept: dict[bytes, bytes] = {}
        for data in chain.from_iterable(self._spelt(batch, max_length) for batch in batches):
            key = blake2b(data, digest_size=8, salt=salt).digest()
            if key < threshold:
                kept[key] = data
                if len(kept) > size * 1.25:
                    threshold = sorted(kept)[size]
                    kept = {key: data for key, data in kept.items() if key < threshold}
        self._pairs = [kept[key] for key in sorted(kept)[:size]]

    def _spelt(self, batch: PairBatch, max_length: int) -> Iterator[bytes]:
        """Yield each pair of a trainable length as bytes, with its escapes normalised."""
        self.lines += len(batch)
        sides = (batch.sources, batch.targets)
        texts = (s.respelled(lambda w: canonical(w).replace("&", "&amp;")).texts() for s in sides)
        shorter = np.minimum(batch.sources.lengths, batch.targets.lengths)
        longer = np.maximum(batch.sources.lengths, batch.targets.lengths)
        fit = (shorter > 0) & (longer <= max_length)
        for source, target in compress(zip(*texts, strict=True), fit.tolist()):
            yield f"{source}\t{target}".encode(*CODEC)

    def __len__(self) -> int:
        return len(self._pairs)

    def side(self, index: int) -> EncodedText:
        """The sources (0) or targets (1), spelt so that `canonical` gives the table's words."""
        numbers: defaultdict[bytes, int] = defaultdict(count().__next__)
        ids, lengths = array("i"), array("q")
        for pairs in chunks(self._pairs, 1 << 14):
            phrases = b"\t".join(pairs).split(b"\t")[index::2]
            ids.extend(map(numbers.__getitem__, b" ".join(phrases).split(b" ")))
            lengths.extend(map(bytes.count, phrases, repeat(b" ")))
        words = [word.decode(*CODEC) for word in numbers]
        return EncodedText(words, Ragged(np.asarray(ids), np.asarray(lengths) + 1))


@dataclass
class PhraseTraining:
    """Trains models of either direction on one table, which it reads at most once."""

    table: StrPath
    reading: ReadOptions
    factors: Factors
    recipes: Sequence[Recipe]
    """New runs follow the first. A run that was begun with another is kept, and finished."""
    run: TrainingRun
    overwrite: bool = False
    _fingerprints: dict[str, str] = field(default_factory=dict)
    _lines: int | None = None
    _data: tuple[list[ModelSide], list[IdSequences]] | None = None

    def check(self, folders: Mapping[Path, bool]) -> bool:
        """Refuse a folder that holds other work. Returns whether any model needs training."""
        manifests = self._manifests(folders)
        for folder, manifest in manifests.items():
            check_model_folder(folder, manifest, self.overwrite)
        return not all(is_trained(folder, manifest) for folder, manifest in manifests.items())

    def train_all(self, folders: Mapping[Path, bool]) -> int | None:
        """Train a model in each folder; True means inverse. Returns the table's lines, if read."""
        for folder, manifest in self._manifests(folders).items():
            check_model_folder(folder, manifest, self.overwrite)
            if is_trained(folder, manifest):
                log.info(f"Reusing {folder}, which was trained on this table with these settings.")
                discard_aside(partial_folder(folder))
            else:
                train_aside(folder, manifest, partial(self._fit, manifest), partial_folder(folder))
        self._data = None  # free the pairs before scoring begins
        return self._lines

    def _manifests(self, folders: Mapping[Path, bool]) -> dict[Path, ModelManifest]:
        return {folder: self._manifest_for(folder, inverse) for folder, inverse in folders.items()}

    def _manifest_for(self, folder: Path, inverse: bool) -> ModelManifest:
        def fingerprint_of(recipe: object) -> str:
            if (key := repr(recipe)) not in self._fingerprints:  # hashing a table takes time
                settings = [recipe, self.factors, self.reading.encoding, self.run.seed]
                self._fingerprints[key] = fingerprint([self.table], settings)
            return fingerprint([], [self._fingerprints[key], inverse])

        manifest = ModelManifest(
            recipe=self.recipes[0], unit="phrase", inverse=inverse, max_minutes=self.run.max_minutes
        )
        folders = run_aside(partial_folder(folder)), folder
        return with_fingerprint(manifest, fingerprint_of, folders, self.recipes[1:])

    def _read(self) -> tuple[list[ModelSide], list[IdSequences]]:
        """The vocabularies and the encoded pairs, source side first. All the recipes share them."""
        longest, vocabulary = self.recipes[0].training.max_length, self.recipes[0].vocabulary
        sample = PairSample(self._batches(), self.run.seed, longest)
        self._lines = sample.lines
        if not len(sample):
            cause = f"no pair has 1 to {longest} words on each side to train on"
            raise InputError(cause, self.table, cure="Give --model, or --set max_length=N.")
        which = "a sample of " if len(sample) == MAX_PAIRS else ""
        log.info(f"Training on {which}{len(sample):,} distinct pairs from {sample.lines:,} lines.")
        sides = sample.side(0), sample.side(1)
        vocabularies = learn_vocabularies(*sides, vocabulary)
        encoded = list(map(IdSequences.encoding, sides, vocabularies))
        return [ModelSide(vocabulary) for vocabulary in vocabularies], encoded

    def _batches(self) -> Iterator[PairBatch]:
        with progress("Reading", "lines") as bar:
            for rows in read_rows(self.table, self.reading):
                yield self.factors.pairs(rows.pairs, rows.lines, self.table)
                bar.update(len(rows.lines))

    def _fit(self, manifest: ModelManifest, work: WorkFolder) -> None:
        self._data = self._data or self._read()
        sides, (read, predicted) = self._data
        if manifest.inverse:
            sides, read, predicted = sides[::-1], predicted, read
        fit(new_model(manifest, *sides), Corpus(read, predicted), None, self.run, work)
