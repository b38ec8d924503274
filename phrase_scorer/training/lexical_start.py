"""Starting a network with what counting can tell, which a short run would spend updates to learn.

A source word gets the vector of its translations, so the network has only to learn to pass vectors
through, and can then translate the rare words too. The output biases get the words' frequencies.
"""

import numpy as np
import torch

from moses_bridge.building.sampler import WORDS, Sampler
from moses_bridge.core.ragged import Integers
from phrase_scorer.models.cho import Cho
from phrase_scorer.models.softmax import ClassSoftmax
from phrase_scorer.training.batching import Corpus

_MOST_WORDS, _SWEEPS = 1_500_000, 4  # of the aligned part of the target side
_EMBEDDING_SIZE, _OUTPUT_SIZE = 0.25, 0.1  # standard deviations


@torch.no_grad()
def start_from_counts(model: Cho, data: Corpus, seed: int) -> None:
    """Change a model that has random weights."""
    softmax, vectors = model.softmax, model.target_embedding.weight
    counts = np.bincount(data.target.values, minlength=len(vectors)) + 1
    shares = torch.from_numpy(counts / counts.sum()).to(vectors)
    softmax.bias.copy_(shares.log())
    vectors.normal_(0, _EMBEDDING_SIZE)
    softmax.weight.copy_(_OUTPUT_SIZE / _EMBEDDING_SIZE * vectors)
    if isinstance(softmax, ClassSoftmax):
        rare = torch.arange(softmax.frequent, len(vectors), device=vectors.device)
        classes = softmax.class_of(rare) - softmax.frequent
        softmax.class_bias.zero_().index_add_(0, classes, shares[rare]).log_()
        softmax.class_weight.zero_().index_add_(0, classes, softmax.weight[rare])
        softmax.class_weight.div_(softmax.size**0.5)

    sources = model.source_embedding.weight
    linked, links = np.unique(_links(data, seed) @ [len(vectors), 1], return_counts=True)
    words, partners = torch.from_numpy(np.stack(np.divmod(linked, len(vectors)))).to(vectors.device)
    translations = torch.from_numpy(links).to(vectors)[:, None] * vectors[partners]
    sources.mul_(1e-3).index_add_(0, words, translations)  # a word without links stays random
    sources.mul_(_EMBEDDING_SIZE / sources.square().mean(1, keepdim=True).sqrt())


def _links(data: Corpus, seed: int) -> Integers:
    """The two ids of each link, `[links, 2]`."""
    share = _MOST_WORDS / len(data.target.values)
    is_used = np.random.default_rng(seed).random(len(data.target)) < share
    source, target = data.source.select(is_used), data.target.select(is_used)
    sampler = Sampler(source, target, [seed], chains=1)
    for _ in range(_SWEEPS):
        sampler.sweep(WORDS)
    partners = sampler.agreed_partners()
    places = source.starts[:-1].repeat(target.lengths) + partners - 1
    return np.column_stack([source.values[places], target.values])[partners > 0]
