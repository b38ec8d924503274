"""Back-off n-gram models in ARPA format, read into arrays."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.parallel import chunks
from moses_bridge.core.words import split_words
from moses_bridge.io.blocks import NumberedLine
from moses_bridge.io.reading import (
    DEFAULT_READING,
    BinaryFileError,
    ReadOptions,
    open_binary,
    read_lines,
)

BEGIN, END, UNKNOWN = "<s>", "</s>", "<unk>"
LN_10 = math.log(10)
_IMPOSSIBLE = -100.0  # log10; KenLM gives this to unknown words if the model has no <unk>
_COUNT = re.compile(r"ngram[ \t]+([0-9]{1,3})[ \t]*=[ \t]*([0-9]{1,18})")
_BATCH = 500
_CHECK_COUNTS = "Check that the counts after \\data\\ are right."
_GIVE_ARPA = "Give its ARPA file. Only rescoring reads a whole KenLM binary, and needs kenlm."
_COMPILE = "Convert it to ARPA with IRSTLM's `compile-lm --text=yes MODEL MODEL.arpa`."
# How the files of other toolkits begin, what they are, and how to get an ARPA file.
_OTHER_FORMATS = {
    "iARPA": ("IRSTLM's intermediate format, iARPA", _COMPILE),
    "qARPA": ("IRSTLM's quantised format, qARPA", _COMPILE),
    "blmt": ("IRSTLM's binary format", _COMPILE),
    "Qblmt": ("IRSTLM's quantised binary format", _COMPILE),
    "SRILM_BINARY": ("SRILM's binary format", "Convert it with `ngram -lm MODEL -write-lm ARPA`."),
}


class KenlmBinaryError(InputError):
    """A model was made by KenLM's `build_binary`."""


class OtherToolkitError(InputError):
    """A model is in a format that only IRSTLM or SRILM reads."""


class Ngrams(NamedTuple):
    """The n-grams of one order. Scores are natural logs."""

    words: NDArray[np.int32]  # [n-grams, order]
    log_probs: NDArray[np.float32]
    backoffs: NDArray[np.float32]
    lines: NDArray[np.int64]


class Arpa(NamedTuple):
    """A model whose vocabulary holds `<s>`, `</s>` and `<unk>`; `orders[0]` has the unigrams."""

    vocabulary: dict[str, int]
    orders: list[Ngrams]


def read_arpa(path: StrPath, options: ReadOptions = DEFAULT_READING) -> Arpa:
    """Read a whole model, refusing one that is cut short or disagrees with its header."""
    lines = _filled_lines(path, options)
    counts, heading = _read_header(lines, path)
    model = Arpa({}, [])
    for order, count in enumerate(counts, 1):
        _expect(heading, f"\\{order}-grams:", path)
        batches = chain(chunks(islice(lines, count), _BATCH), [[]])  # a section may be empty
        parts = [_parse(batch, order, model.vocabulary, path) for batch in batches]
        ngrams = Ngrams(*map(np.concatenate, zip(*parts, strict=True)))
        last_line = int(ngrams.lines.max(initial=heading[0]))
        if not (heading := next(lines, (0, "")))[1]:
            cause = f"the model ends among its {order}-grams"
            raise InputError(cause, path, last_line, "Copy or create it again.")
        model.orders.append(ngrams if order > 1 else _with_markers(ngrams, model.vocabulary, path))
    _expect(heading, "\\end\\", path)
    for _ in lines:  # read to the end, to verify an archive's checksum and log any warnings
        pass
    return model


def read_counts(path: StrPath, options: ReadOptions = DEFAULT_READING) -> list[int]:
    """The number of n-grams of each order that the header promises."""
    counts, heading = _read_header(_filled_lines(path, options.silent()), path)
    _expect(heading, "\\1-grams:", path)
    return counts


def _filled_lines(path: StrPath, options: ReadOptions) -> Iterator[NumberedLine]:
    try:
        yield from (line for line in read_lines(path, options) if line[1].strip(" \t"))
    except BinaryFileError:
        if Path(path).is_file():
            with open_binary(path) as stream:
                _refuse_other_formats(stream.read(16).decode("latin-1"), path)
        raise InputError("this is a binarised language model", path, cure=_GIVE_ARPA) from None


def _refuse_other_formats(beginning: str, path: StrPath) -> None:
    if beginning.startswith("mmap lm "):
        raise KenlmBinaryError("this is a binarised language model", path, cure=_GIVE_ARPA)
    for mark, (name, cure) in _OTHER_FORMATS.items():
        if beginning.startswith(mark):
            raise OtherToolkitError(f"this model is in {name}", path, cure=cure)


def _read_header(lines: Iterator[NumberedLine], path: StrPath) -> tuple[list[int], NumberedLine]:
    """The number of n-grams of each order, and the line after these."""
    for _, text in islice(lines, 100):  # comments may come first
        _refuse_other_formats(text.lstrip(" \t"), path)
        if text.strip(" \t") == "\\data\\":
            break
    counts: list[int] = []
    for number, text in lines:
        match = _COUNT.fullmatch(text.strip(" \t"))
        if match and int(match[1]) == len(counts) + 1:
            counts.append(int(match[2]))
        elif counts:
            return counts, (number, text)
        else:
            break
    raise InputError("not an ARPA model: it lacks '\\data\\', the counts or the n-grams", path, 1)


def _expect(line: NumberedLine, heading: str, path: StrPath) -> None:
    if line[1].strip(" \t") != heading:
        cause = f"expected '{heading}', not '{line[1][:40]}'"
        raise InputError(cause, path, line[0], _CHECK_COUNTS)


def _parse(
    lines: Sequence[NumberedLine], order: int, vocabulary: dict[str, int], path: StrPath
) -> Ngrams:
    numbers = [number for number, _ in lines]
    log_probs, *words, backoffs = _columns(lines, order, path)
    if order == 1:
        for word in words[0]:
            vocabulary.setdefault(word, len(vocabulary))
    ids = np.empty((len(lines), order), np.int32)
    for position, column in enumerate(words):
        try:
            ids[:, position] = list(map(vocabulary.__getitem__, column))
        except KeyError as error:
            line = numbers[column.index(error.args[0])]
            raise InputError(f"{error.args[0]!r} is not among the 1-grams", path, line) from None
    return Ngrams(
        ids,
        _natural_logs(log_probs, 0, "a log probability", numbers, path),
        _natural_logs(backoffs, -_IMPOSSIBLE, "a back-off weight", numbers, path),
        np.array(numbers, np.int64),
    )


def _columns(lines: Sequence[NumberedLine], order: int, path: StrPath) -> list[list[str]]:
    """The probabilities, the words at each position, and the back-off weights."""
    # Most batches are regular, and one split of the whole is far quicker than one for each line.
    tokens = " \n ".join([text for _, text in lines]).replace("\t", " ").split(" ")
    tokens.append("\n")
    for width in (order + 2, order + 1):
        if tokens[width :: width + 1] == ["\n"] * len(lines) and all(tokens):
            columns = [tokens[position :: width + 1] for position in range(width)]
            return columns if width == order + 2 else [*columns, ["0"] * len(lines)]
    rows = [(*split_words(text), "0") for _, text in lines]
    for (number, _), row in zip(lines, rows, strict=True):
        if len(row) - order not in (2, 3):
            cause = f"expected a log probability, {order} word(s) and perhaps a back-off weight"
            raise InputError(cause, path, number, _CHECK_COUNTS if row[0][0] == "\\" else "")
    return [[row[position] for row in rows] for position in range(order + 2)]


def _natural_logs(
    texts: Sequence[str], ceiling: float, meaning: str, lines: Sequence[int], path: StrPath
) -> NDArray[np.float32]:
    try:
        values = np.array(list(map(float, texts)))
    except ValueError:
        values = np.array(list(map(_float_or_nan, texts)))
    for index in np.flatnonzero(~(values <= ceiling)).tolist():
        raise InputError(f"{texts[index][:40]!r} is not {meaning}", path, lines[index])
    return (np.where(values < -1e30, _IMPOSSIBLE, values) * LN_10).astype(np.float32)


def _float_or_nan(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _with_markers(unigrams: Ngrams, vocabulary: dict[str, int], path: StrPath) -> Ngrams:
    """Insist on the sentence markers, and supply `<unk>` as KenLM does."""
    for marker in (BEGIN, END):
        if marker not in vocabulary:
            raise InputError(f"{marker} is not among the 1-grams", path)
    if ids := [vocabulary[word] for word in (UNKNOWN, "<UNK>") if word in vocabulary]:
        # To KenLM these are one word, and its last line counts.
        rows = np.flatnonzero(np.isin(unigrams.words[:, 0], ids))
        vocabulary[UNKNOWN] = int(unigrams.words[rows[-1], 0])
        if "<UNK>" in vocabulary:
            vocabulary["<UNK>"] = vocabulary[UNKNOWN]
        for values in (unigrams.log_probs, unigrams.backoffs):
            values[rows] = values[rows[-1]]
        return unigrams
    vocabulary[UNKNOWN] = len(vocabulary)
    added = ([[vocabulary[UNKNOWN]]], [_IMPOSSIBLE * LN_10], [0], [0])
    pairs: Any = zip(unigrams, added, strict=True)
    return Ngrams(*(np.concatenate([old, np.array(new, old.dtype)]) for old, new in pairs))
