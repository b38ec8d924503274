"""The output layer, which takes most of the time of scoring."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

# A tile of logits, 1 MiB, stays in cache from the product that writes it to the sum that reads it.
_CPU_TILE = (256, 1024)
_GPU_TILE = (8192, 16384)
# Sums of exponentials in this range have lost nothing to overflow or underflow in float32.
_SAFE_SUMS = (1e-25, 1e35)


class Softmax(nn.Module):
    """p(word) = softmax(weight @ features + bias)."""

    def __init__(self, weight: nn.Parameter) -> None:
        super().__init__()
        self.weight = weight  # [words, width]
        self.bias = nn.Parameter(torch.zeros(len(weight)))

    def log_probs(self, features: Tensor) -> Tensor:
        return functional.linear(features, self.weight, self.bias).log_softmax(-1)

    @torch.no_grad()
    def pick(self, features: Tensor, rows: Tensor, words: Tensor) -> Tensor:
        """`log_probs(features)[rows, words]`, without ever holding that matrix."""
        logits = torch.linalg.vecdot(features[rows], self.weight[words]) + self.bias[words]
        return logits - self._log_normalisers(features)[rows]

    def _log_normalisers(self, features: Tensor) -> Tensor:
        """log sum exp of each row's logits.

        The usual subtraction of the row's maximum would double the passes over each tile. Logits
        are rarely large enough to need it, so it is done only for the rows that turn out to.
        """
        height, width = _CPU_TILE if features.is_cpu else _GPU_TILE
        weights = [block.T for block in self.weight.split(width)]
        factors = self.bias.exp().split(width)
        scratch = features.new_empty(min(height, len(features)) * weights[0].shape[1])
        sums = features.new_zeros(len(features))
        scaled = features / math.log(2)  # for exp2, which is faster than exp
        for block, total in zip(scaled.split(height), sums.split(height), strict=True):
            for weight, factor in zip(weights, factors, strict=True):
                tile = scratch[: len(block) * len(factor)].view(len(block), len(factor))
                total.addmv_(torch.mm(block, weight, out=tile).exp2_(), factor)
        result = sums.log()
        unsafe = ~((sums > _SAFE_SUMS[0]) & (sums < _SAFE_SUMS[1]))
        for rows in unsafe.nonzero()[:, 0].split(height):
            result[rows] = functional.linear(features[rows], self.weight, self.bias).logsumexp(-1)
        return result
