"""Training losses. Cross-entropy is computed a few rows at a time, so that logits stay in cache."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from phrase_scorer.compute.torch_products import matmul
from phrase_scorer.models.dropout import GENERATOR
from phrase_scorer.models.recipes import TrainingConfig
from phrase_scorer.models.softmax import ClassSoftmax, Softmax
from phrase_scorer.models.step_model import TrainableModel
from phrase_scorer.text.padded import Padded
from phrase_scorer.text.vocabulary import END

_CPU_TILE_LOGITS = 1 << 20
_GPU_TILE_LOGITS = 1 << 27


def target_features(model: TrainableModel, source: Padded, target: Padded) -> tuple[Tensor, Tensor]:
    """The features `[words, width]` that predict each real target id, and those ids."""
    previous = functional.pad(target.ids[:, :-1], (1, 0), value=END)
    features = model.unroll(model.encode(source), previous)
    real = target.mask.flatten().nonzero()[:, 0]
    return features.flatten(0, 1).index_select(0, real), target.ids.flatten()[real]


def output_loss(layer: Softmax, features: Tensor, words: Tensor, config: TrainingConfig) -> Tensor:
    """The summed loss of predicting `words`."""
    weight: Tensor = layer.weight
    bias: Tensor = layer.bias
    within_classes = None
    if isinstance(layer, ClassSoftmax):
        rare = (words >= layer.frequent).nonzero()[:, 0]
        within_classes = layer.within_class(features.index_select(0, rare), words[rare]).sum()
        bias, words = layer.class_biases(), layer.class_of(words)
    if config.sampled_words:
        kept, factors, words = sample_words(bias, words, config.sampled_words)
        weight, bias = layer.weights_of(kept), bias.index_select(0, kept) + factors.log()
    elif isinstance(layer, ClassSoftmax):
        weight, _ = layer.class_layer()
    loss = cross_entropy(features, weight, bias, words, config.label_smoothing)
    return loss if within_classes is None else loss - within_classes


def cross_entropy(
    features: Tensor, weight: Tensor, bias: Tensor, words: Tensor, smoothing: float = 0.0
) -> Tensor:
    """The summed loss of softmax(weight @ features + bias), with uniform label smoothing."""
    return _TiledCrossEntropy.apply(features, weight, bias, words, smoothing)


def sample_words(bias: Tensor, words: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Sample output words, whose weighted sum is an unbiased estimate of the softmax's sum.

    They are the batch's own words, the most frequent ones, and some drawn evenly from the rest to
    stand for all of those. Returns them in order, their weights, and where `words` are.
    """
    is_exact = torch.zeros_like(bias, dtype=torch.bool)
    is_exact[: count // 3] = True  # ids are in order of frequency
    is_exact[words] = True
    rest = (~is_exact).nonzero()[:, 0]
    shuffled = torch.randperm(len(rest), generator=GENERATOR.get(), device=rest.device)
    drawn = rest[shuffled[: count - count // 3]]
    factors = is_exact.to(bias.dtype).index_fill_(0, drawn, len(rest) / max(len(drawn), 1))
    kept = factors.nonzero()[:, 0]
    return kept, factors[kept], torch.searchsorted(kept, words)


class _TiledCrossEntropy(torch.autograd.Function):
    """Finds each tile's gradients along with its loss, so no logits are kept for `backward`."""

    @staticmethod
    def forward(
        ctx: Any, features: Tensor, weight: Tensor, bias: Tensor, words: Tensor, smoothing: float
    ) -> Tensor:
        size, precise = len(bias), torch.promote_types(features.dtype, torch.float32)
        height = max((_CPU_TILE_LOGITS if features.is_cpu else _GPU_TILE_LOGITS) // size, 64)
        # The loss is logsumexp - (1 - smoothing) * true logit - smoothing * mean logit.
        # The last term is linear, so it needs only the layer's mean row.
        mean_row, feature_sum = weight.mean(0), features.sum(0)
        loss = -smoothing * (feature_sum @ mean_row + len(features) * bias.mean()).to(precise)
        d_features = (-smoothing * mean_row).repeat(len(features), 1)
        d_weight = None
        if ctx.needs_input_grad[1]:
            d_weight = (-smoothing / size * feature_sum).repeat(size, 1)
        d_bias = torch.full_like(bias, -smoothing / size * len(features))
        blocks = (tensor.split(height) for tensor in (features, words[:, None], d_features))
        for block, true, d_block in zip(*blocks, strict=True):
            tile = matmul(block, weight.T, bias)
            true_logits, peaks = tile.gather(1, true), tile.amax(1, keepdim=True)
            sums = tile.sub_(peaks).exp_().sum(1, keepdim=True)
            log_sums = peaks + sums.to(precise).log()
            loss += (log_sums - (1 - smoothing) * true_logits.to(precise)).sum()
            tile.div_(sums).scatter_add_(1, true, torch.full_like(sums, smoothing - 1))
            d_block += matmul(tile, weight)
            if d_weight is not None:
                d_weight += matmul(tile.T, block)
            d_bias += tile.sum(0)
        ctx.save_for_backward(d_features, d_weight, d_bias)
        return loss

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        scaled = (None if part is None else part * scale for part in ctx.saved_tensors)
        return *scaled, None, None
