"""The output layers: a softmax over the whole vocabulary, and a class-factored one."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from phrase_scorer.compute.products import OutputLayer
from phrase_scorer.compute.torch_products import is_tiled

_CPU_BLOCK_ROWS = 512
_GPU_BLOCK_LOGITS = 1 << 27
_RARE_ROWS = 1 << 13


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

    def weights_of(self, outputs: Tensor) -> Tensor:
        """The rows of some words or, if there are classes, of some classes. Give them sorted."""
        return self.weight.index_select(0, outputs)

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
    if is_tiled(features):
        arrays = [t.detach().contiguous().numpy() for t in (weight, bias, features, rows, words)]
        return torch.from_numpy(OutputLayer(arrays[0], arrays[1], sigmoids).pick(*arrays[2:]))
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


class ClassSoftmax(Softmax):
    """p(word) = p(the word's class) p(word | class), two softmaxes (Goodman 2001).

    Ids are in order of frequency. The first `frequent` words are classes of their own, and each
    further `size` words share a class. Those words are predicted less well, so they must be rare.
    """

    def __init__(self, weight: nn.Parameter, size: int, frequent: int) -> None:
        super().__init__(weight)
        self.size = size
        self.frequent = min(frequent, len(weight))
        shared = -((self.frequent - len(weight)) // size)
        self.class_weight = nn.Parameter(torch.zeros(shared, weight.shape[1]))
        self.class_bias = nn.Parameter(torch.zeros(shared))

    def class_layer(self) -> tuple[Tensor, Tensor]:
        """The weight and bias of the softmax over classes."""
        return torch.cat([self.weight[: self.frequent], self.class_weight]), self.class_biases()

    def class_biases(self) -> Tensor:
        return torch.cat([self.bias[: self.frequent], self.class_bias])

    def weights_of(self, outputs: Tensor) -> Tensor:
        own, shared = outputs.tensor_split([int((outputs < self.frequent).sum())])
        weight = functional.embedding(own, self.weight, sparse=own.is_cpu)
        return torch.cat([weight, self.class_weight.index_select(0, shared - self.frequent)])

    def class_of(self, words: Tensor) -> Tensor:
        return torch.minimum(words, self.frequent + (words - self.frequent).clamp(0) // self.size)

    def log_probs(self, features: Tensor) -> Tensor:
        classes = functional.linear(features, *self.class_layer()).log_softmax(-1)
        rare = slice(self.frequent, None)
        logits = functional.linear(features, self.weight[rare], self.bias[rare])
        padded = functional.pad(logits, (0, -logits.shape[-1] % self.size), value=-torch.inf)
        within = padded.unflatten(-1, (len(self.class_bias), self.size)).log_softmax(-1)
        shared = (classes[..., rare, None] + within).flatten(-2)[..., : logits.shape[-1]]
        return torch.cat([classes[..., : self.frequent], shared], -1)

    def within_class(self, features: Tensor, words: Tensor) -> Tensor:
        """log p(word | class) for each row's word, none of which is frequent."""
        places = (words - self.frequent) % self.size
        members = (words - places)[:, None] + torch.arange(self.size, device=words.device)
        existing = members.clamp(max=len(self.bias) - 1)  # the last class may be smaller
        weight = functional.embedding(existing, self.weight, sparse=words.is_cpu)
        bias = self.bias.index_select(0, existing.flatten()).view(members.shape)
        logits = (features[:, None] @ weight.mT)[:, 0] + bias
        logs = logits.float().masked_fill(members >= len(self.bias), -torch.inf).log_softmax(-1)
        return logs.gather(1, places[:, None])[:, 0]

    @torch.no_grad()
    def pick(self, features: Tensor, rows: Tensor, words: Tensor) -> Tensor:
        picked = pick_log_probs(*self.class_layer(), features, rows, self.class_of(words))
        rare = (words >= self.frequent).nonzero()[:, 0]
        for some in rare.split(_RARE_ROWS):
            picked[some] += self.within_class(features[rows[some]], words[some])
        return picked
