"""Building a system from the user's own kind of text, in any format of pairs."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from moses_bridge.building.align import LONGEST_SENTENCE, require_aligner
from moses_bridge.building.build_system import build_system
from moses_bridge.core.arguments import Paths, as_list, check_range
from moses_bridge.core.errors import StrPath
from moses_bridge.core.words import Words
from moses_bridge.formats.pairs.pair_files import check_columns
from moses_bridge.formats.sheet_columns import Columns
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.writing import atomic_text, check_output_folder, write_lines
from moses_bridge.lm.orders import USUAL_ORDERS
from moses_bridge.text.extra_text import read_target_text
from moses_bridge.text.pair_cleaning import read_training_pairs
from moses_bridge.text.text_kind import text_kind
from moses_bridge.text.text_pipeline import TextPipeline

FOR_CHARACTERS: dict[str, Any] = {
    "order": USUAL_ORDERS["characters"],
    "max_phrase_length": 10,
    "reordering": False,
}


def build_from_pairs(
    train: Paths,
    output: StrPath,
    *,
    source: StrPath | None = None,
    target: StrPath | None = None,
    source_lang: str | None = None,
    target_lang: str | None = None,
    columns: Columns = None,
    raw: bool = False,
    units: str = "words",
    lm_text: Paths = (),
    extra_text: Paths = (),
    max_length: int | None = None,
    encoding: str = "utf-8",
    max_words: int = 1000,
    **options: Any,
) -> Path:
    """Build an untuned system from files of pairs, or else from `source` and `target`.

    The `options` are the other keywords of `build_system`, but for `alignment`.
    """
    kind, reading = text_kind(raw, units), ReadOptions(encoding, max_words)
    reading = reading if kind == "tokens" else reading.strict()
    if "alignment" in options:
        raise TypeError("an alignment belongs to two tokenised files: use build_system")
    check_range("max_length", max_length or 1, 1, LONGEST_SENTENCE)
    require_aligner()
    check_output_folder(Path(output), "a system")
    check_columns(columns, as_list(train))
    languages = source_lang, target_lang
    pairs = read_training_pairs(
        train, (source, target), languages, kind, reading, max_length, columns
    )
    pipeline = TextPipeline.learn(kind, languages, pairs)
    with tempfile.TemporaryDirectory() as folder:

        def written(name: str, sentences: Iterable[Words]) -> Path:
            write_lines(Path(folder, name), map(" ".join, sentences))
            return Path(folder, name)

        def prepared(name: str, paths: Paths) -> list[Path]:
            texts = (read_target_text(path, pipeline, reading) for path in as_list(paths))
            return [written(f"{name} {number}", text) for number, text in enumerate(texts, 1)]

        sides = Path(folder, "source"), Path(folder, "target")
        with atomic_text(sides[0]) as sources, atomic_text(sides[1]) as targets:
            for pair in map(pipeline.training_pair, pairs):
                for file, words in zip((sources, targets), pair, strict=True):
                    file.write(" ".join(words) + "\n")
        del pairs
        return build_system(
            *sides,
            output,
            lm_text=prepared("lm text", lm_text),
            extra_text=prepared("extra text", extra_text),
            max_length=LONGEST_SENTENCE,
            max_words=1_000_000,
            pipeline=None if kind == "tokens" else pipeline,
            **(FOR_CHARACTERS if kind == "characters" else {}) | options,
        )
