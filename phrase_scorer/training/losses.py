"""Training losses. Cross-entropy is computed a few rows at a time, so that logits stay in cache."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from phrase_scorer.models.class_softmax import ClassSoftmax
from phrase_scorer.models.dropout import GENERATOR
from phrase_scorer.models.network import NetworkModel
from phrase_scorer.models.recipes import TrainingConfig
from phrase_scorer.models.softmax import Softmax
from phrase_scorer.text.sequences import Padded
from phrase_scorer.text.vocabulary import END

_CPU_TILE_LOGITS = 1 << 20
_GPU_TILE_LOGITS = 1 << 27
# A larger penalty brings fast scores closer to exact ones, but makes both worse; see docs/speed.md.
_NORMALISER_PENALTY = 4.0


def target_features(model: NetworkModel, source: Padded, target: Padded) -> tuple[Tensor, Tensor]:
    """The features `[words, width]` that predict each real target id, and those ids."""
    previous = functional.pad(target.ids[:, :-1], (1, 0), value=END)
    features = model.unroll(model.encode(source), previous)
    real = target.mask.flatten().nonzero()[:, 0]
    return features.flatten(0, 1).index_select(0, real), target.ids.flatten()[real]


def output_loss(layer: Softmax, features: Tensor, words: Tensor, config: TrainingConfig) -> Tensor:
    """The summed loss of predicting `words`. With R-Drop, the second half repeats the first."""
    if not isinstance(layer, ClassSoftmax):
        return _layer_loss(layer.weight, layer.bias, features, words, config, layer.self_normalised)
    rare = (words >= layer.frequent).nonzero()[:, 0]
    within = layer.within_class(features.index_select(0, rare), words[rare]).sum()
    return _layer_loss(*layer.class_layer(), features, layer.class_of(words), config) - within


def _layer_loss(
    weight: Tensor,
    bias: Tensor,
    features: Tensor,
    words: Tensor,
    config: TrainingConfig,
    self_normalised: bool = False,
) -> Tensor:
    factors = torch.ones_like(bias)
    if config.sampled_words:
        kept, factors, words = sample_words(bias, words, config.sampled_words)
        weight, bias = weight.index_select(0, kept), bias.index_select(0, kept)
    if self_normalised:
        linear = functional.linear(features, weight, bias).float()
        return self_normalising_loss(linear, factors.float(), words, config.label_smoothing)
    layer_and_words = weight, bias + factors.log(), words
    if config.r_drop:
        return _TiledRDrop.apply(features, *layer_and_words, config.label_smoothing, config.r_drop)
    return cross_entropy(features, *layer_and_words, config.label_smoothing)


def self_normalising_loss(
    linear: Tensor, factors: Tensor, words: Tensor, smoothing: float
) -> Tensor:
    """Cross-entropy over the sigmoids of `linear`, and a penalty on (log Z)^2 (Devlin et al. 2014).

    Z is the sum of a row's sigmoids, in which each column counts as much as its factor says.
    """
    log_sums = (linear.sigmoid() @ factors).log()
    expected = functional.logsigmoid(linear.gather(1, words[:, None])[:, 0])
    if smoothing:
        expected = expected.lerp(functional.logsigmoid(linear) @ factors / factors.sum(), smoothing)
    return (log_sums - expected + _NORMALISER_PENALTY * log_sums.square()).sum()


def cross_entropy(
    features: Tensor, weight: Tensor, bias: Tensor, words: Tensor, smoothing: float = 0.0
) -> Tensor:
    """The summed loss of softmax(weight @ features + bias), with uniform label smoothing."""
    return _TiledCrossEntropy.apply(features, weight, bias, words, smoothing)


def sample_words(bias: Tensor, words: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Sample output words, whose weighted sum is an unbiased estimate of the softmax's sum.

    They are the batch's own words, the most frequent ones, and some drawn evenly from the rest to
    stand for all of those. Returns them, their weights, and the places of `words` among them.
    """
    is_exact = torch.zeros_like(bias, dtype=torch.bool)
    is_exact[: count // 3] = True  # ids are in order of frequency
    is_exact[words] = True
    exact, rest = is_exact.nonzero()[:, 0], (~is_exact).nonzero()[:, 0]
    shuffled = torch.randperm(len(rest), generator=GENERATOR.get(), device=rest.device)
    drawn = rest[shuffled[: count - count // 3]]
    kept = torch.cat([exact, drawn])
    factors = bias.new_ones(len(kept))
    factors[len(exact) :] = len(rest) / max(len(drawn), 1)
    return kept, factors, torch.searchsorted(exact, words)


class _TiledCrossEntropy(torch.autograd.Function):
    """Finds each tile's gradients along with its loss, so no logits are kept for `backward`."""

    @staticmethod
    def forward(
        ctx: Any, features: Tensor, weight: Tensor, bias: Tensor, words: Tensor, smoothing: float
    ) -> Tensor:
        size, precise = len(bias), torch.promote_types(features.dtype, torch.float32)
        height = max((_CPU_TILE_LOGITS if features.is_cpu else _GPU_TILE_LOGITS) // size, 64)
        scratch = features.new_empty(min(height, len(features)), size)
        # The loss is logsumexp - (1 - smoothing) * true logit - smoothing * mean logit.
        # The last term is linear, so it needs only the layer's mean row.
        mean_row, feature_sum = weight.mean(0), features.sum(0)
        loss = -smoothing * (feature_sum @ mean_row + len(features) * bias.mean()).to(precise)
        d_features = (-smoothing * mean_row).repeat(len(features), 1)
        d_weight = (-smoothing / size * feature_sum).repeat(size, 1)
        d_bias = torch.full_like(bias, -smoothing / size * len(features))
        blocks = (tensor.split(height) for tensor in (features, words[:, None], d_features))
        for block, true, d_block in zip(*blocks, strict=True):
            tile = torch.addmm(bias, block, weight.T, out=scratch[: len(block)])
            true_logits, peaks = tile.gather(1, true), tile.amax(1, keepdim=True)
            sums = tile.sub_(peaks).exp_().sum(1, keepdim=True)
            log_sums = peaks + sums.to(precise).log()
            loss += (log_sums - (1 - smoothing) * true_logits.to(precise)).sum()
            tile.div_(sums).scatter_add_(1, true, torch.full_like(sums, smoothing - 1))
            d_block.addmm_(tile, weight)
            d_weight.addmm_(tile.T, block)
            d_bias += tile.sum(0)
        ctx.save_for_backward(d_features, d_weight, d_bias)
        return loss

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * scale for gradient in ctx.saved_tensors), None, None


class _TiledRDrop(torch.autograd.Function):
    """R-Drop (Liang et al. 2021): two passes' mean cross-entropy, and their disagreement.

    The paper's loss, halved: (CE(p) + CE(q)) / 2 + alpha (KL(p, q) + KL(q, p)) / 4.
    """

    @staticmethod
    def forward(
        ctx: Any,
        features: Tensor,
        weight: Tensor,
        bias: Tensor,
        words: Tensor,
        smoothing: float,
        alpha: float,
    ) -> Tensor:
        size, precise = len(bias), torch.promote_types(features.dtype, torch.float32)
        height = max((_CPU_TILE_LOGITS if features.is_cpu else _GPU_TILE_LOGITS) // size // 4, 32)
        loss, d_features = features.new_zeros((), dtype=precise), []
        d_weight, d_bias = torch.zeros_like(weight), torch.zeros_like(bias)
        halves = (tensor.unflatten(0, (2, -1)).split(height, 1) for tensor in (features, words))
        for block, true in zip(*halves, strict=True):
            block, true = block.flatten(0, 1), true[..., None]
            logs = torch.addmm(bias, block, weight.T).unflatten(0, (2, -1)).log_softmax(-1)
            expected = (
                logs.gather(2, true).to(precise).lerp(logs.mean(2, True).to(precise), smoothing)
            )
            gap = logs[0] - logs[1]
            tile = logs.exp_()
            means = (tile[:, :, None] @ gap[:, :, None])[..., 0]  # of the gap, under p and under q
            loss += alpha / 2 * (means[0] - means[1]).to(precise).sum() - expected.sum()
            # By p's logits, the divergences have the gradient p (gap - its mean) + p - q.
            difference = tile[0] - tile[1]
            for own, mean, pull in zip(tile, means, (alpha / 2, -alpha / 2), strict=True):
                own.mul_(torch.add(1 - pull * mean, gap, alpha=pull)).add_(difference, alpha=pull)
            tile.sub_(smoothing / size).scatter_add_(2, true, torch.full_like(means, smoothing - 1))
            d_features.append(tile @ weight)
            d_weight.addmm_(tile.flatten(0, 1).T, block)
            d_bias += tile.sum((0, 1))
        ctx.save_for_backward(torch.cat(d_features, 1).flatten(0, 1), d_weight, d_bias)
        return loss / 2

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * (scale / 2) for gradient in ctx.saved_tensors), None, None, None
