"""What a run of `phrase-score` reads and writes: default names, and checks that none collide."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.formats.ini.ini_paths import located_files
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.io.fingerprint import fingerprint
from moses_bridge.io.reading import COMPRESSED_SUFFIXES
from moses_bridge.io.replacing import DefaultNames, replacing
from moses_bridge.io.writing import check_outputs, is_stream, same_file
from moses_bridge.scoring.pruning import KeptLines
from phrase_scorer.scorers.any_model import files_of_models, fingerprint_with


@dataclass(frozen=True)
class TableSummary:
    output: Path
    ini: Path | None
    models: tuple[Path, ...]
    """The model behind each new column, in order. An unknown-word count comes after these."""
    columns: int
    """Scores on each line of the output."""
    added_columns: int
    has_alignments: bool
    pairs: int
    pairs_per_second: float
    unknown_rate: float
    """The share of words, on both sides, that the first model does not know."""
    at_floor: int
    pruned: tuple[KeptLines, ...] = ()
    """With `keep`, what is left of the phrase table, and then of each reordering table."""
    marked: Path | None = None
    """With `context`, the text to give the decoder."""


@dataclass(frozen=True)
class TableFiles:
    table: StrPath
    filter_source: StrPath | None
    ini: StrPath | None
    output: StrPath
    ini_out: StrPath | None
    given: Sequence[Path]
    to_train: dict[Path, bool]
    """The folder of each model to train, and whether that model is the inverse one."""
    names: DefaultNames
    overwrite: bool

    @property
    def models(self) -> tuple[Path, ...]:
        return *self.given, *self.to_train

    def check(
        self,
        system: MosesIni | None,
        further_outputs: Sequence[StrPath] = (),
        context: StrPath | None = None,
    ) -> None:
        """Refuse to replace an input, a given model or any file of the user's system."""
        if self.ini_out and not self.ini:
            raise InputError("--ini-out needs --ini")
        inputs = [self.table, self.ini, self.filter_source, context, *located_files(system)]
        outputs = [self.output, self.ini_out, *further_outputs]
        check_outputs(outputs, [*inputs, *files_of_models(self.given)])
        others = [Path(path) for path in (*self.given, *outputs) if path]
        for folder, other in product(self.to_train, others):
            if same_file(folder, other) or other.resolve().is_relative_to(folder.resolve()):
                cause = f"the model to be trained would replace {other}"
                raise InputError(cause, folder, cure="Give --save-model another folder.")

    def unnamed(self, outputs: Iterable[StrPath | None]) -> list[StrPath]:
        """Those of the outputs that have a default name."""
        return [path for path in outputs if path and path in self.names]

    def replacing_ini(self, ini: MosesIni | None) -> AbstractContextManager[None]:
        """Any run that gives the ini the same lines counts as the same job."""
        job = fingerprint([], ini and ini.lines)
        return replacing(self.unnamed([self.ini_out]), job, self.overwrite)

    def fingerprint(self, table: StrPath, settings: object) -> str | None:
        """Identify the run, so that only the same one resumes. None for streams, which cannot."""
        if is_stream(table) or is_stream(self.output):
            return None
        return fingerprint_with(self.models, [table], settings)


def table_stem(table: StrPath) -> str:
    """The beginning of the default names of the output and the models."""
    file = Path("table" if is_stream(table) else table)
    return file.stem if file.suffix in COMPRESSED_SUFFIXES else file.name


def models_to_train(
    given: Sequence[Path], save_model: StrPath | None, default: Callable[[str], str], inverse: bool
) -> dict[Path, bool]:
    """`default` gives the default name that has a certain ending."""
    if given and not inverse:
        if save_model:
            raise InputError("--save-model has nothing to save: with --model, none is trained")
        return {}
    if given:
        return {Path(save_model or default("model.inverse")): True}
    forward = Path(save_model or default("model"))
    return {forward: False, Path(f"{forward}.inverse"): True} if inverse else {forward: False}
