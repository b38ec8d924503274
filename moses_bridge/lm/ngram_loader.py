"""The one loader of n-gram models, so that every command accepts the same files."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, overload

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.io.reading import ReadOptions, open_binary
from moses_bridge.lm.arpa import LN_10, read_arpa

if TYPE_CHECKING:
    from moses_bridge.lm.automaton import NgramModel

_BINARY_MARK = b"mmap lm "


@overload
def load_ngram_model(path: StrPath, options: ReadOptions) -> "NgramModel": ...
@overload
def load_ngram_model(
    path: StrPath, options: ReadOptions, *, score_only: bool
) -> "NgramModel | KenlmModel": ...
def load_ngram_model(
    path: StrPath, options: ReadOptions, *, score_only: bool = False
) -> "NgramModel | KenlmModel":
    """Load an ARPA file as the automaton that the decoder searches.

    With `score_only`, use the kenlm package if it is installed: it needs a fifth of the memory and
    also reads binary models. If kenlm refuses the file, our reader loads it or raises the error.
    """
    if score_only and find_spec("kenlm"):
        try:
            return KenlmModel(path, options.output_encoding)
        except (OSError, UnicodeError) as error:
            with open_binary(path) as stream:
                if stream.read(len(_BINARY_MARK)) == _BINARY_MARK:
                    raise InputError(f"kenlm cannot load this model: {error}", path) from None
    from moses_bridge.lm.automaton import NgramModel  # imports numba, which takes a second

    return NgramModel(read_arpa(path, options), path)


class KenlmModel:
    """A model in the kenlm package, with `NgramModel`'s methods for scoring."""

    def __init__(self, path: StrPath, encoding: str) -> None:
        import kenlm

        config = kenlm.Config()
        config.show_progress = False
        config.arpa_complain = kenlm.ARPALoadComplain.NONE
        self._model = kenlm.Model(bytes(Path(path)), config)
        self._encoding = encoding

    def __contains__(self, word: str) -> bool:
        try:
            return word.encode(self._encoding, "surrogateescape") in self._model
        except UnicodeEncodeError:
            return False

    def score(self, words: Sequence[str]) -> float:
        """ln p(words </s> | <s>), with unknown words scored as `<unk>`."""
        text = " ".join(words).encode(self._encoding, "surrogateescape")
        return self._model.score(text) * LN_10
