"""The output layer: a softmax over the whole vocabulary."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from phrase_scorer.compute import kernels, tiles

_CPU_BLOCK_ROWS = 512  # whole panels, and few enough to stay in cache
_GPU_BLOCK_LOGITS = 1 << 27
# Sums of exponentials in this range have lost nothing to overflow or underflow in float32.
_SAFE_SUMS = (1e-25, 1e35)


class Softmax(nn.Module):
    """p(word) = softmax(logits), where the logits are weight @ features + bias.

    In a stored self-normalised model, the logits are the log-sigmoid of that sum.
    """

    def __init__(self, weight: nn.Parameter, self_normalised: bool = False) -> None:
        super().__init__()
        self.weight = weight  # [words, width]
        self.bias = nn.Parameter(weight.new_zeros(len(weight)))
        self.self_normalised = self_normalised

    def log_probs(self, features: Tensor) -> Tensor:
        return _logits(self.weight, self.bias, features, self.self_normalised).log_softmax(-1)

    @torch.no_grad()
    def pick(self, features: Tensor, rows: Tensor, words: Tensor) -> Tensor:
        """`log_probs(features)[rows, words]`, without ever holding that matrix."""
        return pick_log_probs(self.weight, self.bias, features, rows, words, self.self_normalised)


def pick_log_probs(
    weight: Tensor,
    bias: Tensor,
    features: Tensor,
    rows: Tensor,
    words: Tensor,
    sigmoids: bool = False,
) -> Tensor:
    if tiles.accepts(features):
        tensors = (features, rows, weight, bias, words)
        linear = torch.from_numpy(kernels.pick(*(t.contiguous().numpy() for t in tensors)))
        normalisers = _tiled_normalisers(weight, bias, features, sigmoids)
    else:
        linear = torch.linalg.vecdot(features[rows], weight[words]) + bias[words]
        normalisers = _normalisers(weight, bias, features, sigmoids)
    return (functional.logsigmoid(linear) if sigmoids else linear) - normalisers[rows]


def _logits(weight: Tensor, bias: Tensor, features: Tensor, sigmoids: bool) -> Tensor:
    linear = functional.linear(features, weight, bias)
    return functional.logsigmoid(linear) if sigmoids else linear


def _normalisers(weight: Tensor, bias: Tensor, features: Tensor, sigmoids: bool) -> Tensor:
    """log sum exp of each row's logits."""
    height = _CPU_BLOCK_ROWS if features.is_cpu else _GPU_BLOCK_LOGITS // len(bias) + 1
    blocks = (_logits(weight, bias, block, sigmoids) for block in features.split(height))
    return torch.cat([logits.logsumexp(-1) for logits in blocks])


def _tiled_normalisers(weight: Tensor, bias: Tensor, features: Tensor, sigmoids: bool) -> Tensor:
    """Compute `_normalisers` in one pass over each tile of logits.

    Subtracting each row's maximum against overflow would take a second pass. Logits are rarely
    that large, so only the rows whose sums are out of range are computed again that way.
    """
    layer = weight.detach().contiguous().numpy(), bias.detach().numpy()
    blocks = (tiles.as_panels(block) for block in features.split(_CPU_BLOCK_ROWS))
    parts = [tiles.sum_outputs(*layer, block, sigmoids) for block in blocks]
    sums = torch.from_numpy(np.concatenate(parts)[: len(features)])
    result = sums.log().float()
    unsafe = ~((sums > _SAFE_SUMS[0]) & (sums < _SAFE_SUMS[1]))
    if unsafe.any():
        result[unsafe] = _normalisers(weight, bias, features[unsafe], sigmoids)
    return result
