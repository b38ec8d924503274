"""A Transformers model as a `StepModel`, so that it shares our tries and our beam."""

from inspect import signature
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from moses_bridge.core.errors import InputError
from phrase_scorer.models.softmax import Softmax
from phrase_scorer.models.step_model import State, TrainableModel
from phrase_scorer.pretrained.families import Family
from phrase_scorer.text.padded import Padded
from phrase_scorer.text.vocabulary import END

_CACHE_NAMES = ("cache", "past_key_values")  # in later and in earlier releases of Transformers


class _ReadSource(NamedTuple):
    mask: Tensor
    vectors: Tensor | None  # None for a language model


class PretrainedNetwork(TrainableModel):
    """Its ids are the model's, except that the model's end and END have changed places.

    A state holds Transformers's cache, which `step` and `select` change, so use each state once.
    """

    def __init__(self, model: Any, family: Family, label: str) -> None:
        super().__init__()
        self._model, self._reads_source = model, family.translates
        self._end, self._opening = family.end, family.target_opening
        self._stored = _without_repeats(model.state_dict(keep_vars=True))
        keywords = signature(model.forward).parameters
        self._cache_name = next((name for name in _CACHE_NAMES if name in keywords), "")
        if not self._cache_name:
            raise InputError("models that keep no keys and values are not supported", label)
        before = self._probe()
        # Without its output layer the model returns features, for our cheaper normalisation.
        head = model.get_output_embeddings()
        self.softmax = Softmax(head.weight)
        if head.bias is not None:
            self.softmax.bias = head.bias
        if hasattr(model, "final_logits_bias"):
            self.softmax.bias = nn.Parameter(model.final_logits_bias[0])
            model.final_logits_bias = model.final_logits_bias.new_zeros(1)
        model.set_output_embeddings(nn.Identity())
        self.requires_grad_(False)
        if not self.softmax.log_probs(self._probe()).allclose(before.log_softmax(-1), atol=1e-3):
            raise InputError("models that cap or reshape their logits are not supported", label)
        self._special_ids = [piece for piece in family.special_ids if piece < len(head.weight)]

    def swapped(self, ids: Tensor) -> Tensor:
        """From the model's ids to ours, or back."""
        return torch.where(ids == END, self._end, torch.where(ids == self._end, END, ids))

    def softmax_rows(self, words: Tensor) -> Tensor:
        return self.swapped(words)

    def stored_weights(self) -> dict[str, Tensor]:
        return self._stored

    def unfreeze_layers(self) -> None:
        """Let training change all but the embeddings, most of which a small corpus never shows."""
        self._model.requires_grad_(True)
        for module in self.modules():
            if isinstance(module, nn.Embedding | Softmax):
                module.requires_grad_(False)

    def encode(self, source: Padded) -> _ReadSource:
        if not self._reads_source:
            return _ReadSource(source.mask, None)
        read = self._model.get_encoder()(self.swapped(source.ids), source.mask.long())
        return _ReadSource(source.mask.long(), read.last_hidden_state)

    def start(self, memory: _ReadSource) -> State:
        return State((None,))

    def step(self, memory: _ReadSource, state: State, previous: Tensor) -> tuple[Tensor, State]:
        (cache,) = state.parts
        ids = self.swapped(previous)[:, None]
        if cache is None:
            ids = ids.new_tensor(self._opening).expand(len(ids), -1)
        inputs: dict[str, Any] = {"input_ids": ids}
        if memory.vectors is not None:
            inputs = {
                "decoder_input_ids": ids,
                "encoder_outputs": (state.gather(memory.vectors),),
                "attention_mask": state.gather(memory.mask),
            }
        result = self._model(**inputs, **{self._cache_name: cache}, use_cache=True)
        cache = next(result[name] for name in _CACHE_NAMES if name in result)
        return result.logits[:, -1], State((cache,), state.origins)

    def unroll(self, memory: _ReadSource, previous: Tensor) -> Tensor:
        """For training, and so only for a model that translates."""
        opening = previous.new_tensor(self._opening).expand(len(previous), -1)
        result = self._model(
            decoder_input_ids=torch.cat([opening, self.swapped(previous[:, 1:])], 1),
            encoder_outputs=(memory.vectors,),
            attention_mask=memory.mask,
            use_cache=False,
        )
        return result.logits[:, len(self._opening) - 1 :]

    def select(self, state: State, rows: Tensor) -> State:
        state.parts[0].reorder_cache(rows)
        return State(state.parts, rows if state.origins is None else state.origins[rows])

    def log_probs(self, features: Tensor) -> Tensor:
        """For search: the unknown piece and other special ones cannot be chosen."""
        log_probs, end = self.softmax.log_probs(features), self._end
        log_probs[..., self._special_ids] = -torch.inf
        log_probs[..., [END, end]] = log_probs[..., [end, END]]
        return log_probs

    def pick(self, features: Tensor, rows: Tensor, words: Tensor) -> Tensor:
        return self.softmax.pick(features, rows, self.swapped(words))

    @torch.no_grad()
    def _probe(self) -> Tensor:
        """The model's outputs for the first word of an empty source's translation."""
        ends = torch.full((1, 1), END, device=self.device)
        memory = self.encode(Padded(ends, torch.ones_like(ends[0])))
        return self.step(memory, self.start(memory), ends[0])[0]


def _without_repeats(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """A tied weight keeps only its first name, as in the files of Transformers."""
    first_names = {id(weight): name for name, weight in reversed(weights.items())}
    return {name: weights[name] for name in first_names.values()}
