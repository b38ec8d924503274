"""The `Decoder` protocol, and the choice between real Moses and the built-in decoder."""

import logging
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from moses_bridge.core.errors import StrPath
from moses_bridge.core.features import Weights
from moses_bridge.core.words import Words
from moses_bridge.decoding.builtin.decoder import BuiltinDecoder
from moses_bridge.decoding.filtering import filtered_system
from moses_bridge.decoding.flags import absorb_model_flags
from moses_bridge.decoding.moses import MosesDecoder
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.nbest.nbest_lines import Hypothesis
from moses_bridge.formats.table.table_records import ServedText
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.work_folder import WorkFolder

log = logging.getLogger(__name__)

_WEIGHT_MARKUP = ("weight-setting=", "<weight-overwrite")


class Decoder(Protocol):
    """A system, made from a moses.ini and Moses's flags, that decodes under any weights."""

    def decode(
        self, sentences: Sequence[Words], weights: Weights, size: int
    ) -> Iterable[Sequence[Hypothesis]]:
        """For each sentence in order, up to `size` distinct translations, best first.

        `weights` covers the columns that n-best lists print. Whatever it leaves out keeps the
        ini's weight, as the unknown-word penalty does. `Hypothesis.sentence` is the position in
        `sentences`. A failed search gives an empty list.
        """


class DecoderChoice(NamedTuple):
    moses: StrPath | None  # None for the built-in decoder
    flags: Sequence[str]
    threads: int = 1


def open_decoder(
    ini: MosesIni,
    sentences: Sequence[Words],
    work: WorkFolder,
    choice: DecoderChoice,
    options: ReadOptions,
) -> Decoder:
    """A decoder for `sentences`. Moses gets filtered tables, as it reloads them in each call."""
    moses, flags, threads = choice
    ini, flags = absorb_model_flags(ini, flags)
    if moses is None:
        return BuiltinDecoder(
            ini,
            flags=flags,
            threads=threads,
            encoding=options.encoding,
            max_words=options.max_words,
        )
    ServedText(ini).check_all(sentences, "the source")
    if ini.settings("alternate-weight-setting"):
        threads = 1  # Moses refuses more with this section
    if any(word.startswith(_WEIGHT_MARKUP) for sentence in sentences for word in sentence):
        log.warning("The source's markup chooses weights of its own, which are not tuned.")
    filtered = filtered_system(ini, sentences, work, options, flags)
    return MosesDecoder(moses, filtered, flags, threads, options)
