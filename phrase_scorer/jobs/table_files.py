"""What a run of `phrase-score` reads and writes: default names, and checks that none collide."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Self

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.formats.ini.ini_paths import located_files
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.io.fingerprint import fingerprint
from moses_bridge.io.writing import check_outputs, is_stream, same_file
from phrase_scorer.models.storage import model_files


@dataclass(frozen=True)
class TableFiles:
    output: StrPath
    ini: StrPath | None
    given: Sequence[Path]
    to_train: dict[Path, bool]
    """The folder of each model to train, and whether that model is the inverse one."""

    @classmethod
    def of(
        cls,
        table: StrPath,
        output: StrPath | None,
        given: Sequence[Path],
        save_model: StrPath | None,
        inverse: bool,
        fast: bool,
        ini: StrPath | None,
        ini_out: StrPath | None,
    ) -> Self:
        if ini_out and not ini:
            raise InputError("--ini-out needs --ini")
        stem = "table" if is_stream(table) else _stem(table)
        return cls(
            output or ("-" if str(table) == "-" else f"{stem}.scored.gz"),
            ini_out or (ini and f"{Path(ini).stem}.scored.ini"),
            given,
            _models_to_train(given, save_model, f"{stem}.fast" if fast else stem, inverse),
        )

    @property
    def models(self) -> tuple[Path, ...]:
        return *self.given, *self.to_train

    def check(self, inputs: Sequence[StrPath | None], system: MosesIni | None) -> None:
        """Refuse to replace an input, a given model or any file of the user's system."""
        taken = [*inputs, *chain.from_iterable(map(model_files, self.given))]
        check_outputs([self.output, self.ini], [*taken, *located_files(system)])
        _check_apart(list(self.to_train), [*self.given, self.output, self.ini])

    def identity(self, table: StrPath, settings: object) -> str | None:
        """What an interrupted run must share to be continued. Streams cannot be."""
        if is_stream(table) or is_stream(self.output):
            return None
        return fingerprint([table, *chain.from_iterable(map(model_files, self.models))], settings)


def _stem(table: StrPath) -> str:
    file = Path(table)
    return file.stem if file.suffix in (".gz", ".bz2", ".xz", ".zst") else file.name


def _models_to_train(
    given: Sequence[Path], save_model: StrPath | None, stem: str, inverse: bool
) -> dict[Path, bool]:
    if given and not inverse:
        if save_model:
            raise InputError("--save-model has nothing to save: with --model, none is trained")
        return {}
    if given:
        return {Path(save_model or f"{stem}.model.inverse"): True}
    forward = Path(save_model or f"{stem}.model")
    return {forward: False, Path(f"{forward}.inverse"): True} if inverse else {forward: False}


def _check_apart(folders: Sequence[Path], others: Sequence[StrPath | None]) -> None:
    for folder in folders:
        for other in map(Path, filter(None, others)):
            if same_file(folder, other) or other.resolve().is_relative_to(folder.resolve()):
                cause = f"the model to be trained would replace {other}"
                raise InputError(cause, folder, cure="Give --save-model another folder.")
