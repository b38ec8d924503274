"""Vocabularies, which map words to ids and back: shortlists of whole words, or subword pieces."""

import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain
from typing import Annotated

import sentencepiece
from msgspec import Meta

from moses_bridge.core.encoded_text import EncodedText
from moses_bridge.core.words import Words, canonical
from moses_bridge.io.json_files import Config, Size

END = 0
"""The id that ends every sequence. It is also the padding, and the decoder's first input."""
UNKNOWN = 1
MAX_OFFSET = 7
"""PosUnk ids follow UNKNOWN, one for each offset from -MAX_OFFSET to MAX_OFFSET."""
UNKNOWN_WORD = "<unk>"

_WORD_START = "\u2581"

# Sentencepiece reads U+2581 as a space, refuses undecoded bytes, and learns no pieces for NUL,
# U+001F, U+2585 or its own symbols. So these get private-use characters as stand-ins. A stand-in
# that the text itself holds gets _LITERAL before it.
_RESERVED = re.compile("[\0\x1f\u2581\u2585\udc80-\udcff]|<(?=unk>|/s>)")
_SHIFT, _LITERAL = 0x100000, "\U0010fffd"
_STAND_IN = f"[\U00100000\U0010001f\U0010003c\U00102581\U00102585\U0010dc80-\U0010dcff{_LITERAL}]"
_LONGEST_WORD = 4192  # in bytes; sentencepiece learns nothing from a longer one


class VocabularyConfig(Config, frozen=True, kw_only=True):
    source_words: Size
    target_words: Size
    min_count: Size = 1
    subwords: Annotated[int, Meta(ge=0, le=1_000_000)] = 0
    """Pieces per side, at most; 0 keeps whole words."""
    joint: bool = False
    """Learn one set of pieces for both sides."""
    posunk: bool = False
    """Give unknown target words ids that point at their source word."""

    def __post_init__(self) -> None:
        if self.posunk and self.subwords:
            raise ValueError("PosUnk needs whole words, not subwords")
        if self.joint and not self.subwords:
            raise ValueError("joint needs subwords")


class Vocabulary:
    """Whole words, most frequent first. Each word is looked up in its canonical spelling."""

    pieces: bytes | None = None
    stand_ins = False
    """Whether the pieces spell what sentencepiece reserves with stand-ins."""

    def __init__(self, words: Sequence[str], positional_unknowns: bool = False) -> None:
        self.words = list(words)
        self.positional_unknowns = positional_unknowns
        self._first_word = UNKNOWN + 1 + (2 * MAX_OFFSET + 1 if positional_unknowns else 0)
        self._ids = {word: number for number, word in enumerate(words, self._first_word)}

    def __len__(self) -> int:
        return self._first_word + len(self.words)

    def matches(self, other: "Vocabulary") -> bool:
        """Whether both give every word the same ids."""
        return (self.words, self.pieces, len(self)) == (other.words, other.pieces, len(other))

    def knows(self, word: str) -> bool:
        """Whether the whole word is on the shortlist, whatever pieces could spell it."""
        return canonical(word) in self._ids

    def word_ids(self, word: str) -> tuple[int, ...]:
        return (self._ids.get(canonical(word), UNKNOWN),)

    def encode(self, words: Words) -> list[int]:
        """The ids of a phrase or sentence, without END."""
        return list(chain.from_iterable(map(self.word_ids, words)))

    def group(self, ids: Sequence[int]) -> list[range]:
        """The positions that make up each word."""
        return [range(position, position + 1) for position in range(len(ids))]

    def spell(self, ids: Sequence[int]) -> str | None:
        """The canonical word of one group of ids, or None for an unknown word."""
        return self.words[ids[0] - self._first_word] if ids[0] >= self._first_word else None

    def unknown_at(self, offset: int) -> int:
        """The id of an unknown word that translates the source word `offset` places further on."""
        return UNKNOWN + 1 + MAX_OFFSET + offset if abs(offset) <= MAX_OFFSET else UNKNOWN

    def offset_of(self, token: int) -> int | None:
        """The inverse of `unknown_at`; None for every other id."""
        return token - self.unknown_at(0) if UNKNOWN < token < self._first_word else None


class SubwordVocabulary(Vocabulary):
    """Sentencepiece units, applied word by word so that a phrase splits as its sentence does."""

    def __init__(self, words: Sequence[str], pieces: bytes, stand_ins: bool = False) -> None:
        super().__init__(words)
        self.pieces = pieces
        self.stand_ins = stand_ins
        self._processor = sentencepiece.SentencePieceProcessor()
        self._processor.LoadFromSerializedProto(pieces)
        self._spellings: list[str] = self._processor.id_to_piece(list(range(len(self))))
        self._split = lru_cache(maxsize=1 << 16)(self._split_uncached)

    def __len__(self) -> int:
        return self._processor.get_piece_size()

    def _split_uncached(self, word: str) -> tuple[int, ...]:
        text = _with_stand_ins(canonical(word)) if self.stand_ins else canonical(word)
        return tuple(self._processor.encode(_valid_unicode(text))) or (UNKNOWN,)

    def word_ids(self, word: str) -> tuple[int, ...]:
        return self._split(word)

    def group(self, ids: Sequence[int]) -> list[range]:
        starts = [
            i for i, token in enumerate(ids) if not i or self._spellings[token][0] == _WORD_START
        ]
        return list(map(range, starts, [*starts[1:], len(ids)]))

    def spell(self, ids: Sequence[int]) -> str | None:
        if UNKNOWN in ids:
            return None
        text = "".join(self._spellings[token] for token in ids).removeprefix(_WORD_START)
        return _without_stand_ins(text) if self.stand_ins else text

    def offset_of(self, token: int) -> int | None:
        return None


def learn_vocabularies(
    sources: Iterable[Words], targets: Iterable[Words], config: VocabularyConfig
) -> tuple[Vocabulary, Vocabulary]:
    """Each side's most frequent words, and byte-pair pieces if asked. No seed is involved."""

    of_sources, of_targets = _counts(sources), _counts(targets)
    both = of_sources + of_targets if config.joint else None
    joint = _subwords(both, config.subwords) if both else None

    def learn(counts: Counter[str], size: int, positional_unknowns: bool) -> Vocabulary:
        words = [word for word, count in _ranked(counts)[:size] if count >= config.min_count]
        if not config.subwords or not counts:
            return Vocabulary(words, positional_unknowns)
        return SubwordVocabulary(words, *(joint or _subwords(counts, config.subwords)))

    source = learn(of_sources, config.source_words, positional_unknowns=False)
    return source, learn(of_targets, config.target_words, config.posunk)


def _counts(sentences: Iterable[Words]) -> Counter[str]:
    text, counts = EncodedText.of(sentences), Counter[str]()
    for word, count in zip(text.words, text.counts().tolist(), strict=True):
        counts[canonical(word)] += count
    return counts


def _ranked(counts: Counter[str]) -> list[tuple[str, int]]:
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))


def _subwords(counts: Counter[str], size: int) -> tuple[bytes, bool]:
    """The pieces, and whether they spell with stand-ins."""
    ranked, stand_ins = _ranked(counts), any(map(_would_be_lost, counts))
    if stand_ins:
        ranked = [(part, n) for word, n in ranked for part in _parts(_with_stand_ins(word))]
    return _learn_pieces(ranked, size), stand_ins


def _learn_pieces(counts: Sequence[tuple[str, int]], size: int) -> bytes:
    characters = set(chain.from_iterable(word for word, _ in counts))
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(f"{_valid_unicode(word)}\t{count}" for word, count in counts),
        input_format="tsv",
        model_writer=model,
        model_type="bpe",
        vocab_size=max(size, len(characters) + 4),
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",
        split_by_unicode_script=False,
        split_by_number=False,
        eos_id=END,
        unk_id=UNKNOWN,
        bos_id=-1,
        num_threads=1,
        minloglevel=2,
    )
    return model.getvalue()


def _would_be_lost(word: str) -> bool:
    return bool(_RESERVED.search(word)) or len(word.encode()) > _LONGEST_WORD


def _parts(word: str) -> list[str]:
    step = _LONGEST_WORD // 4  # a character has up to four bytes
    return [word[start : start + step] for start in range(0, len(word), step)]


def _with_stand_ins(word: str) -> str:
    word = re.sub(_STAND_IN, lambda match: _LITERAL + match[0], word)
    return _RESERVED.sub(lambda match: chr(ord(match[0]) + _SHIFT), word)


def _without_stand_ins(text: str) -> str:
    def original(match: re.Match[str]) -> str:
        return match[1] or ("" if match[0] == _LITERAL else chr(ord(match[0]) - _SHIFT))

    return re.sub(f"{_LITERAL}({_STAND_IN})|{_STAND_IN}", original, text)


def _valid_unicode(word: str) -> str:
    """Sentencepiece takes only valid text, so undecoded bytes become U+FFFD."""
    return word.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
