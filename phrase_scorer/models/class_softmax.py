"""A class-factored output layer (Goodman 2001): exactly normalised, from few of its rows."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from phrase_scorer.compute import kernels, tiles
from phrase_scorer.models.softmax import Softmax, pick_log_probs

_GPU_ROWS = 1 << 13


class ClassSoftmax(Softmax):
    """p(word) = p(the word's class) p(word | class), each a softmax over the same features.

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
        weight = torch.cat([self.weight[: self.frequent], self.class_weight])
        return weight, torch.cat([self.bias[: self.frequent], self.class_bias])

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
        if tiles.accepts(features):
            tail = self.weight[self.frequent :], self.bias[self.frequent :]
            tensors = features, rows[rare], *tail, words[rare] - self.frequent
            within = kernels.pick_in_class(self.size, *(t.contiguous().numpy() for t in tensors))
            return picked.index_add_(0, rare, torch.from_numpy(within))
        for some in rare.split(_GPU_ROWS):
            picked[some] += self.within_class(features[rows[some]], words[some])
        return picked
