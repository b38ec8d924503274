"""Dropping the pairs that would harm training, as Moses's `clean-corpus-n.perl` does."""

import logging
from collections.abc import Sequence

from moses_bridge.core.arguments import Paths, as_list
from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.core.words import UNTOKENISED, looks_raw
from moses_bridge.formats.pairs.pair_files import PairFiles
from moses_bridge.formats.pairs.pair_list import PairList
from moses_bridge.formats.sheet_columns import Columns
from moses_bridge.io.reading import ReadOptions
from moses_bridge.text.text_kind import LONGEST_LINE, TextKind, length_of

log = logging.getLogger(__name__)

MAX_RATIO = 9

_SAMPLE = 10_000


def read_training_pairs(
    train: Paths,
    sides: tuple[StrPath | None, StrPath | None],
    languages: Sequence[str | None],
    kind: TextKind,
    options: ReadOptions,
    longest: int | None = None,
    columns: Columns = None,
) -> list[tuple[str, str]]:
    """The clean pairs of the files `train`, or else of a source and a target file."""
    names, codes, (source, target) = as_list(train), list(filter(None, languages)), sides
    if len(codes) == 1 or (kind == "raw" and not codes):
        raise InputError("give both --source-lang and --target-lang")
    if names and not (source or target):
        files = PairFiles.find(names, codes)
    elif source and target and not names:
        files = PairFiles.of_sides(source, target)
    else:
        raise InputError("give either --train, or --source and --target")
    clean(pairs := files.read(codes, options, columns), kind, longest)
    return [(pair.source, pair.target) for pair in pairs.pairs]


def clean(pairs: PairList, kind: TextKind, longest: int | None = None) -> None:
    """Drop empty, long and lopsided pairs, and say what has been dropped since reading began."""
    drop_unfit(pairs, kind, longest or LONGEST_LINE[kind])
    if not pairs.pairs:
        raise InputError(f"no pair is left to train on: {pairs.reasons}", pairs.name)
    warn_of_dropped(pairs)
    if kind == "tokens" and looks_raw([pair.source for pair in pairs.pairs[:_SAMPLE]]):
        log.warning(f"{display_name(pairs.name)}: {UNTOKENISED} For raw text, give --raw.")


def drop_unfit(pairs: PairList, kind: TextKind, longest: int | None) -> None:
    """Without `longest`, only empty pairs are unfit."""
    kept = []
    units = "characters" if kind == "characters" else "words"
    for pair in pairs.pairs:
        shorter, longer = sorted((length_of(pair.source, kind), length_of(pair.target, kind)))
        if not shorter:
            pairs.drop("with an empty side", pair.path, pair.line)
        elif longest and longer > longest:
            pairs.drop(f"of over {longest} {units}", pair.path, pair.line)
        elif longest and longer > MAX_RATIO * shorter:
            pairs.drop(f"with one side over {MAX_RATIO} times the other", pair.path, pair.line)
        else:
            kept.append(pair)
    pairs.pairs = kept


def warn_of_dropped(pairs: PairList) -> None:
    if count := pairs.dropped.total():
        name, total = display_name(pairs.name), count + len(pairs.pairs)
        log.warning(f"{name}: dropped {count:,} of {total:,} pairs: {pairs.reasons}.")
