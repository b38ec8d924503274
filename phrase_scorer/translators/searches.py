"""The sources of candidates that need no other: the decoders, a network's beam, and a file."""

import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from moses_bridge.core.features import Weights
from moses_bridge.core.scoring import Seen, Tally
from moses_bridge.core.words import Words
from moses_bridge.decoding.builtin.decoder import BuiltinDecoder
from moses_bridge.decoding.builtin.derivations import Derivation
from moses_bridge.decoding.builtin.source_text import table_tally
from moses_bridge.decoding.choice import DecoderChoice, open_decoder
from moses_bridge.formats.corpus import refuse_separators
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.nbest.nbest_lines import Hypothesis
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.work_folder import WorkFolder
from phrase_scorer.translators.candidate_source import (
    CandidateSource,
    NbestList,
    Proposal,
    SearchInput,
)

if TYPE_CHECKING:
    from phrase_scorer.inference.neural_search import SentenceSearch

DECODER = "the decoder"


class _DecoderProposals(Mapping[Words, Sequence[Proposal]]):
    """Makes each when it is asked for, as few of a deep list ever are."""

    def __init__(self, hypotheses: Sequence[Hypothesis], derivations: Sequence[Derivation]) -> None:
        self._rows = {hypothesis.words: row for row, hypothesis in enumerate(hypotheses)}
        self._derivations = derivations

    def __getitem__(self, words: Words) -> list[Proposal]:
        derivation = self._derivations[row := self._rows[words]]
        return [Proposal(DECODER, row + 1, derivation.links, derivation.pairs)]

    def __iter__(self) -> Iterator[Words]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)


@dataclass(frozen=True)
class DecoderSource(CandidateSource):
    decoder: BuiltinDecoder
    weights: Weights

    def candidates(self, sentences: Sequence[SearchInput], size: int, seed: int) -> list[NbestList]:
        return [self._decode(sentence, size) for sentence in sentences]

    def _decode(self, sentence: SearchInput, size: int) -> NbestList:
        words, terms = sentence.words, sentence.all_terms()
        derivations = self.decoder.derive(words, self.weights, size, terms, sentence.learned)
        hypotheses = self.decoder.hypotheses(derivations)
        proposals = _DecoderProposals(hypotheses, derivations)
        copied = derivations[0].unknown_words if derivations else []
        unknown = Seen(len(sentence.words), len(copied), Counter(copied))
        return NbestList(hypotheses, self.weights, proposals, unknown)

    def check(self, words: Words, options: ReadOptions) -> None:
        refuse_separators([words])
        self.decoder.served_text.check(words)

    @property
    def aligns(self) -> bool:
        return True

    def new_tally(self) -> Tally:
        return table_tally()


@dataclass(frozen=True)
class MosesSource(CandidateSource):
    """Starts Moses for every call, so it suits only whole files."""

    ini: MosesIni
    weights: Weights
    choice: DecoderChoice
    options: ReadOptions

    def candidates(self, sentences: Sequence[SearchInput], size: int, seed: int) -> list[NbestList]:
        text = [sentence.words for sentence in sentences]
        with tempfile.TemporaryDirectory() as folder:
            work = WorkFolder(Path(folder), None)
            decoder = open_decoder(self.ini, text, work, self.choice, self.options)
            return list(map(NbestList, decoder.decode(text, self.weights, size)))

    def check(self, words: Words, options: ReadOptions) -> None:
        refuse_separators([words])

    @property
    def batch_size(self) -> int:
        return 100_000


@dataclass(frozen=True)
class BeamSource(CandidateSource):
    search: "SentenceSearch"
    name: str

    def candidates(self, sentences: Sequence[SearchInput], size: int, seed: int) -> list[NbestList]:
        beams = self.search.translate([sentence.words for sentence in sentences], seed)
        return [
            NbestList(
                [entry.as_hypothesis(0) for entry in beam],
                proposals={
                    entry.words: [Proposal(f"the beam of {self.name}", rank, entry.links)]
                    for rank, entry in enumerate(beam, 1)
                },
                unknown=self.search.unknown_words(sentence.words),
                warnings=beam[0].warnings,
            )
            for sentence, beam in zip(sentences, beams, strict=True)
        ]

    def check(self, words: Words, options: ReadOptions) -> None:
        self.search.check_length(words, options)

    @property
    def batch_size(self) -> int:
        return self.search.batch_size

    @property
    def aligns(self) -> bool:
        return self.search.attends

    def new_tally(self) -> Tally:
        return self.search.new_tally()


@dataclass(frozen=True)
class StoredSource(CandidateSource):
    """Gives again the lists that another system wrote, so that no search is made twice."""

    lists: Mapping[Words, Sequence[Hypothesis]]

    def candidates(self, sentences: Sequence[SearchInput], size: int, seed: int) -> list[NbestList]:
        return [NbestList(self.lists[sentence.words]) for sentence in sentences]
