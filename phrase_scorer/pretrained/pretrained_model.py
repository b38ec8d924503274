"""Loading a pretrained model, turning a system's tokens into its ids, and searching with it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.ragged import Ragged
from moses_bridge.core.scoring import Seen, Tally, usual_cause
from moses_bridge.core.words import Pair, Words
from moses_bridge.io.reading import ReadOptions
from moses_bridge.text.text_pipeline import TextPipeline
from moses_bridge.text.tokeniser import Characters, Prose
from phrase_scorer.compute.devices import find_device, move_to
from phrase_scorer.inference.batcher import BatchSize
from phrase_scorer.inference.beam import BeamEntry
from phrase_scorer.inference.neural_search import BeamResult, SentenceSearch
from phrase_scorer.inference.search_options import SearchOptions
from phrase_scorer.pretrained.copies import find_pretrained
from phrase_scorer.pretrained.families import Family, family_of
from phrase_scorer.pretrained.naming import PREFIX
from phrase_scorer.pretrained.natural_text import NaturalText, Style
from phrase_scorer.pretrained.stepping import PretrainedNetwork
from phrase_scorer.text.sequences import IdSequences

_SAFELY: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
_WORRYING_RATE = 0.01
_CACHE_BYTES = 50 << 20  # for a batch's sources; the targets' are up to three times as large


@dataclass(frozen=True)
class PretrainedText:
    """All of a pretrained model but its weights."""

    label: str
    family: Family
    source: NaturalText
    target: NaturalText
    pipeline: TextPipeline
    """What makes its tokens of the user's text, if it was adapted to raw text."""
    translating_pipeline: TextPipeline
    """The same, but a model that imitates no system also gets its placeholders masked."""

    def source_ids(self, sentences: Sequence[Words]) -> list[list[int]]:
        distinct = list(dict.fromkeys(sentences))
        ids = dict(zip(distinct, self.unchecked_source_ids(distinct), strict=True))
        return [self._checked(ids[words], 1, words) for words in sentences]

    def unchecked_source_ids(self, sentences: Iterable[Words]) -> list[list[int]]:
        return self.family.source_ids([self.source.text(words, words) for words in sentences])

    def target_ids(self, pairs: Sequence[Pair]) -> list[list[int]]:
        """Whether the model can take them is for `check_target` to say."""
        return self.family.target_ids([self.target.text(words, source) for source, words in pairs])

    @property
    def longest_target(self) -> int:
        return self.family.longest - len(self.family.target_opening)

    def check_target(self, ids: list[int], words: Words) -> None:
        self._checked(ids, len(self.family.target_opening), words)

    def check_length(self, words: Words, path: StrPath, line: int, is_source: bool = True) -> None:
        try:
            if is_source:
                self.source_ids([words])
            else:
                self.check_target(self.target_ids([((), words)])[0], words)
        except InputError as error:
            raise InputError(error.cause, path, line, error.cure) from None

    def _checked(self, ids: list[int], added: int, words: Words) -> list[int]:
        if len(ids) + added > self.family.longest:
            cause = (
                f"{' '.join(words)[:40]!r}... has {len(ids) + added:,} pieces, "
                f"and {self.label} takes {self.family.longest:,}"
            )
            raise InputError(cause, cure="Split it into sentences.")
        return ids


@dataclass(frozen=True)
class PretrainedModel:
    text: PretrainedText
    network: PretrainedNetwork
    cache_bytes: int
    """About how much memory the keys and values of one position take."""

    def sequences(self, ids: Sequence[list[int]]) -> IdSequences:
        """The network's ids for the model's."""
        flat = Ragged.of([*row, self.text.family.end] for row in ids)
        return IdSequences(self.network.swapped(torch.tensor(flat.values)).numpy(), flat.lengths)

    def unknown_pieces(self, ids: Sequence[list[int]]) -> Seen:
        """The end of each sequence counts as a piece."""
        return Seen(sum(map(len, ids)) + len(ids), sum(map(self.unknown_in, ids)))

    def new_tally(self) -> Tally:
        """A tally of the pieces that the vocabulary cannot spell."""

        def warning(tally: Tally) -> str:
            if tally.rate <= _WORRYING_RATE:
                return ""
            return (
                f"{self.text.label} cannot spell {tally.rate:.0%} of the text's pieces, so it "
                "takes them all for one. Was it made for this language?"
            )

        return Tally(self.text.label, warning, usual_cause)

    def unknown_in(self, ids: list[int]) -> int:
        unknown = self.text.family.unknown
        return 0 if unknown is None else ids.count(unknown)


class PretrainedSearch(SentenceSearch):
    """Translates a system's sentences into that system's tokens."""

    def __init__(self, model: PretrainedModel, options: SearchOptions) -> None:
        super().__init__(model.network, options)
        if options.dictionary:
            cause = "a pretrained model writes no <unk> for --dictionary to replace"
            raise InputError(cause, model.text.label)
        self._model, self._text = model, model.text
        self._longest = model.text.longest_target
        cpu_area = max(_CACHE_BYTES // model.cache_bytes, 1000)
        self._batches = BatchSize(model.network, cpu_area, 4 * model.cache_bytes)

    def check_length(self, words: Words, options: ReadOptions) -> None:
        self._text.source_ids([words])

    def unknown_words(self, words: Words) -> Seen:
        return self._model.unknown_pieces(self._text.source_ids([words]))

    def new_tally(self) -> Tally:
        return self._model.new_tally()

    def _sources(self, sentences: Sequence[Words]) -> IdSequences:
        return self._model.sequences(self._text.source_ids(sentences))

    def _limits(self, lengths: Tensor) -> Tensor:
        return super()._limits(lengths).clamp(max=self._longest)

    def _rank(self, source: Words, hypotheses: list[BeamEntry]) -> list[BeamResult]:
        length = torch.tensor(len(self._text.source_ids([source])[0]) + 1)
        limit, results = int(self._limits(length)), super()._rank(source, hypotheses)
        if len(max(hypotheses, key=self._ranking_score).ids) == limit:
            warning = (
                f"{self._text.label} had not finished translating {' '.join(source)[:40]!r} after "
                f"{limit:,} pieces, so it was stopped there."
            )
            results[0] = results[0]._replace(warnings=(warning,))
        return results

    def _spell(self, source: Words, hypothesis: BeamEntry) -> BeamResult:
        ids = self._model.network.swapped(torch.tensor(hypothesis.ids)).tolist()
        words = self._text.target.words(self._text.family.texts([ids])[0], source)
        return BeamResult(words, hypothesis.log_prob, self._ranking_score(hypothesis))


def load_text(path: StrPath, styles: tuple[Style, Style] | None = None) -> PretrainedText:
    """`styles` overrules those of a copy."""
    fetched, manifest = find_pretrained(path)
    label, languages = PREFIX + manifest.name, manifest.languages
    with _transformers(label) as library:
        config = library.AutoConfig.from_pretrained(fetched.folder, **_SAFELY)
        family_class = family_of(config, label)
        tokeniser = library.AutoTokenizer.from_pretrained(fetched.folder, **_SAFELY)
    if len(tokeniser) <= len(tokeniser.all_special_ids) + 1:
        raise InputError("it has no vocabulary: the tokeniser's files are missing", label)
    stated = [getattr(tokeniser, side, None) or "" for side in ("source_lang", "target_lang")]
    styles = styles or manifest.styles
    source, target = map(NaturalText, languages or stated, styles)
    schemes = [style for style in manifest.styles if isinstance(style, Prose | Characters)]
    pipeline = TextPipeline() if manifest.takes_tokens else TextPipeline(*schemes)
    family = family_class(config, tokeniser, languages, label, manifest.format)
    translating = pipeline if any(styles) else TextPipeline(natural=languages or stated)
    return PretrainedText(label, family, source, target, pipeline, translating)


def load_pretrained(
    path: StrPath, device: str = "cpu", styles: tuple[Style, Style] | None = None
) -> PretrainedModel:
    find_device(device)  # before any download
    text = load_text(path, styles)
    model = _load_weights(find_pretrained(path)[0].folder, text).eval()
    move_to(model, device)
    network = PretrainedNetwork(model, text.family, text.label)
    layers = getattr(model.config, "num_hidden_layers", 12)
    return PretrainedModel(text, network, 8 * layers * network.softmax.weight.shape[1])


def _load_weights(folder: Path, text: PretrainedText) -> Any:
    with _transformers(text.label) as library, torch.random.fork_rng(devices=[]):
        kind = "AutoModelForSeq2SeqLM" if text.family.translates else "AutoModelForCausalLM"
        model, report = getattr(library, kind).from_pretrained(
            folder,
            use_safetensors=True,
            dtype=torch.float32,
            attn_implementation="eager",  # a model's settings may name a kernel to download
            use_kernels=False,  # these are downloaded too
            output_loading_info=True,
            **_SAFELY,
        )
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"its weights lack {missing[0]}", text.label)
    text.family.repair(model)
    return model


@contextmanager
def _transformers(label: str) -> Iterator[Any]:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield transformers
    except (InputError, MemoryError):
        raise
    except Exception as error:  # a damaged file may raise anything
        said = str(error).strip().partition("\n")[0][:300]
        cure = "A model's own code is never run." if "custom code" in said else ""
        raise InputError(f"cannot be loaded ({said})", label, cure=cure) from None
