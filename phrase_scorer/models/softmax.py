"""The output layer, which takes most of the time of scoring."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from phrase_scorer import kernels

# A tile of logits stays in cache from the product that writes it to the sum that reads it.
_TILE_WORDS, _TILE_ROWS = 512, 512
_BLOCK_LOGITS = 1 << 27
# Sums of exponentials in this range have lost nothing to overflow or underflow in float32.
_SAFE_SUMS = (1e-25, 1e35)


class Softmax(nn.Module):
    """p(word) = softmax(logits), where the logits are weight @ features + bias.

    A self-normalised layer's logits are the log-sigmoids of those. They cannot exceed 0, so a
    confident model reaches a normaliser of 1 by saturating, not by hitting one value exactly.
    """

    def __init__(self, weight: nn.Parameter, self_normalised: bool = False) -> None:
        super().__init__()
        self.weight = weight  # [words, width]
        self.bias = nn.Parameter(torch.zeros(len(weight)))
        self.self_normalised = self_normalised

    def log_probs(self, features: Tensor) -> Tensor:
        return self._logits(features).log_softmax(-1)

    @torch.no_grad()
    def pick(self, features: Tensor, rows: Tensor, words: Tensor) -> Tensor:
        """`log_probs(features)[rows, words]`, without ever holding that matrix."""
        normalisers = self._tiled_normalisers if _suits_kernels(features) else self._normalisers
        return self.pick_logits(features, rows, words) - normalisers(features)[rows]

    @torch.no_grad()
    def pick_logits(self, features: Tensor, rows: Tensor, words: Tensor) -> Tensor:
        if _suits_kernels(features):
            tensors = (features, rows, self.weight, self.bias, words)
            linear = torch.from_numpy(kernels.pick(*(t.contiguous().numpy() for t in tensors)))
        else:
            linear = torch.linalg.vecdot(features[rows], self.weight[words]) + self.bias[words]
        return functional.logsigmoid(linear) if self.self_normalised else linear

    def _logits(self, features: Tensor) -> Tensor:
        linear = functional.linear(features, self.weight, self.bias)
        return functional.logsigmoid(linear) if self.self_normalised else linear

    def _normalisers(self, features: Tensor) -> Tensor:
        """log sum exp of each row's logits."""
        height = _TILE_ROWS if features.is_cpu else max(_BLOCK_LOGITS // len(self.bias), 1)
        return torch.cat([self._logits(block).logsumexp(-1) for block in features.split(height)])

    def _tiled_normalisers(self, features: Tensor) -> Tensor:
        """The same in one pass over each tile.

        The usual subtraction of the row's maximum would need a second. Logits are rarely large
        enough to need it, so it is done only for the rows that turn out to.
        """
        weights = self.weight.split(_TILE_WORDS)
        biases = [bias.numpy() for bias in self.bias.detach().split(_TILE_WORDS)]
        scratch = features.new_empty(_TILE_WORDS * _TILE_ROWS)
        sums = features.new_zeros(len(features), dtype=torch.float64)
        for block, total in zip(features.split(_TILE_ROWS), sums.split(_TILE_ROWS), strict=True):
            columns, totals = block.T.contiguous(), total.numpy()
            full = scratch[: _TILE_WORDS * len(block)].view(_TILE_WORDS, len(block))
            linear = full.numpy()
            for weight, bias in zip(weights, biases, strict=True):
                torch.mm(
                    weight, columns, out=full if len(bias) == _TILE_WORDS else full[: len(bias)]
                )
                kernels.add_outputs(linear, bias, self.self_normalised, totals)
        result = sums.log().float()
        unsafe = ~((sums > _SAFE_SUMS[0]) & (sums < _SAFE_SUMS[1]))
        if unsafe.any():
            result[unsafe] = self._normalisers(features[unsafe])
        return result


def _suits_kernels(features: Tensor) -> bool:
    return features.is_cpu and features.dtype == torch.float32
