"""The settings of models and of training. Model folders store them, so their defaults are fixed."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, ClassVar, Generic, Literal, Self, cast

import msgspec
from msgspec import Meta
from typing_extensions import TypeVar

from moses_bridge.core.errors import InputError
from moses_bridge.io.json_files import Config, Count, NonNegative, Positive, Share, Size
from phrase_scorer.text.vocabulary import VocabularyConfig

MAX_BEAM = 10_000
"""The most hypotheses or samples that a search keeps for one sentence."""

Width = Annotated[int, Meta(ge=1, le=65_536)]
Depth = Annotated[int, Meta(ge=1, le=100)]

Needs = dict[str, tuple[str, object]]
"""For each setting whose effect depends on something else: what that is, and whether it holds."""


class NetworkConfig(Config, frozen=True, kw_only=True, tag_field="architecture"):
    """The settings that every architecture has."""

    has_recurrent_weights: ClassVar[bool] = True
    can_copy: ClassVar[bool] = False
    reads_source: ClassVar[bool] = True
    """False for a language model, which can score but not translate."""

    embedding: Width
    hidden: Width
    dropout: Share = 0.0
    quick_dropout: bool = False
    """Draw dropout's masks in a cheaper way, which gives other masks for the same seed."""
    word_dropout: Share = 0.0
    """The share of whole input embeddings that training blanks out."""
    tied: bool = False
    """Use the target embeddings as the output matrix, and scale embeddings by sqrt(width)."""
    layer_norm: bool = False
    """Apply layer normalisation to the encoder's output and to the softmax's input."""
    copying: bool = False
    """Embed both sides alike, which lets a network copy the subwords that it reads."""
    self_normalised: bool = False
    """Each word has a sigmoid. Such models can be used, but no longer trained."""
    class_size: Annotated[int, Meta(ge=0, le=1000)] = 0
    """Predict a class of this many words, and then the word; 0 for a full softmax."""
    frequent_words: Size = 2560
    """With `class_size`, how many words are classes of their own."""

    @property
    def architecture(self) -> str:
        return str(self.__struct_config__.tag)

    def needs(self) -> Needs:
        return {
            "frequent_words": ("class_size", self.class_size),
            "quick_dropout": ("dropout", self.dropout),
            "copying": ("rnnsearch or transformer", self.can_copy),
            "recurrent_rate_factor": ("a recurrent architecture", self.has_recurrent_weights),
        }


class TrainingConfig(Config, frozen=True, kw_only=True):
    optimiser: Literal["adam", "soap", "sparse-soap", "adadelta", "sgd"]
    """`sparse-soap` gives our embeddings and softmax no momentum, so unused rows can be skipped."""
    learning_rate: Positive
    recurrent_rate_factor: Positive = 1.0
    embedding_rate_factor: Positive = 1.0
    """Multiplies the embeddings' rate. In a short run, a rare word gets only a few updates."""
    max_axis: Annotated[int, Meta(ge=0, le=65_536)] = 400
    """SOAP rotates the axes of a matrix that are no longer than this."""
    weight_decay: NonNegative = 0.0
    schedule: Literal["constant", "linear", "halving", "inverse-root"] = "constant"
    initialisation: Literal["scaled", "gaussian", "uniform", "zero-recurrent", "lexical"] = "scaled"
    initial_scale: Positive = 0.01
    clip: NonNegative = 0.0
    """The largest gradient norm; 0 for no limit."""
    loss_per: Literal["word", "pair"] = "word"
    label_smoothing: Share = 0.0
    sampled_words: Annotated[int, Meta(ge=0, le=10_000_000)] = 0
    """Estimate the softmax from about this many words beyond a batch's own; 0 uses them all."""
    averaging: Share = 0.0
    """The decay of a moving average of the weights, which is what gets validated and saved."""
    precision: Literal["float32", "bfloat16", "auto"] = "float32"
    """The number type of forward and backward passes; `auto` is bfloat16 on a CPU that has it."""
    batch_words: Annotated[int, Meta(ge=1, le=10_000_000)] = 1500
    batch_pairs: Annotated[int, Meta(ge=0, le=1_000_000)] = 0
    """A fixed number of pairs per batch, in place of `batch_words`."""
    sorted_batches: Annotated[int, Meta(ge=1, le=1_000_000)] = 100
    """How many batches are drawn together and sorted by length."""
    max_length: Size = 100
    damp_repeats: bool = False
    """Train on a pair that occurs n times only sqrt(n) times, as lists of running words need."""
    phrase_pairs: Annotated[float, Meta(ge=0, le=1000)] = 0.0
    """Add the text's own phrase pairs to each epoch, up to this many times the text's length."""
    epochs: Annotated[float, Meta(gt=0, le=1_000_000)]
    updates: Count = 0
    """A further cap on training; 0 for none."""
    patience: Size = 10
    """Stop after this many validations without a new best."""

    def needs(self) -> Needs:
        return {
            "max_axis": ("optimiser=soap or sparse-soap", "soap" in self.optimiser),
            "initial_scale": (
                "an initialisation other than scaled or lexical",
                self.initialisation not in ("scaled", "lexical"),
            ),
            "batch_words": ("batch_pairs=0", not self.batch_pairs),
        }


Settings = TypeVar("Settings")
ArchitectureConfig = TypeVar("ArchitectureConfig", bound=NetworkConfig, default=Any)


class Recipe(Config, Generic[ArchitectureConfig], frozen=True):
    """Everything that decides what a training run does with its data."""

    model: ArchitectureConfig
    vocabulary: VocabularyConfig
    training: TrainingConfig

    def __post_init__(self) -> None:
        if self.model.class_size and self.vocabulary.subwords:  # they are not in order of frequency
            raise ValueError("class_size needs whole words: set subwords=0")
        if self.model.copying and not (self.vocabulary.joint and self.model.tied):
            raise ValueError("copying needs joint=true and tied=true")
        is_plain_cho = self.model.architecture == "cho" and not self.model.tied
        if self.training.initialisation == "lexical" and not is_plain_cho:
            raise ValueError("initialisation=lexical needs cho with tied=false")
        if self.vocabulary.posunk and self.training.phrase_pairs:
            raise ValueError("PosUnk learns from whole sentences: set phrase_pairs=0")

    def check_effects(self, stated: Iterable[str], of_data: Needs | None = None) -> None:
        """Refuse a setting that the user stated in vain. A preset or a stored model may hold it."""
        check_effects(stated, self.model.needs() | self.training.needs() | (of_data or {}))

    def updated(self, settings: Mapping[str, object]) -> Self:
        """A copy with some settings changed, each named without its group; strings are parsed."""
        groups = msgspec.to_builtins(self)
        owners = {
            name: groups[group]
            for group in groups
            for name in getattr(self, group).__struct_fields__
            if name != "self_normalised"
        }
        for name, value in settings.items():
            if name not in owners:
                cause = f"{self.model.architecture} has no setting {name!r}"
                raise InputError(cause, cure=f"It has: {', '.join(owners)}.")
            owners[name][name] = value
        return parse_settings(groups, cast(Any, Recipe)[type(self.model)])


def check_effects(stated: Iterable[str], needs: Needs) -> None:
    for name in stated:
        need, holds = needs.get(name, ("", True))
        if not holds:
            cause = f"the setting {name} would have no effect, as it needs {need}"
            raise InputError(cause, cure="Leave it out.")


def parse_settings(values: Mapping[str, object], kind: type[Settings]) -> Settings:
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"bad setting: {error}") from None
