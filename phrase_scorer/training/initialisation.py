"""Starting weights: each paper's scheme, and a scaled one for the default presets."""

import torch
from torch import Tensor, nn

from phrase_scorer.models.network import NetworkModel
from phrase_scorer.models.recipes import TrainingConfig

_RESIDUAL_OUTPUTS = (".own.output.weight", ".source.output.weight", ".narrow.weight")


def is_recurrent(name: str) -> bool:
    return "recurrent" in name or "peephole" in name


def is_embedding(name: str) -> bool:
    return "embedding" in name


@torch.no_grad()
def initialise(model: NetworkModel, config: TrainingConfig) -> None:
    scale = config.initial_scale
    for name, weight in model.named_parameters():
        if "norm" in name:
            continue
        match config.initialisation:
            case "uniform":  # Sutskever, and the CSLM
                weight.uniform_(-scale, scale)
            case "gaussian":
                _gaussian(name, weight, scale)
            case "zero-recurrent":  # Zhou
                weight.normal_(0, 0 if is_recurrent(name) or "bias" in name else scale)
            case "scaled" | "lexical":
                _scaled(name, weight, model.target_embedding.scale)


def _gaussian(name: str, weight: Tensor, scale: float) -> None:
    """The scheme of Cho and Bahdanau. Attention starts ten times smaller, and vectors at zero."""
    if weight.dim() == 1:
        weight.zero_()
    elif is_recurrent(name):
        _orthogonal(weight)
    else:
        weight.normal_(0, scale / 10 if name.startswith("attention") else scale)


def _scaled(name: str, weight: Tensor, embedding_scale: float) -> None:
    if name.endswith("forget_bias"):
        weight.fill_(1.0)
    elif name.endswith("attention.vector"):
        weight.normal_(0, len(weight) ** -0.5)
    elif weight.dim() == 1:
        weight.zero_()
    elif is_recurrent(name):
        _orthogonal(weight)
    elif is_embedding(name):
        weight.normal_(0, 0.5 / embedding_scale)
    elif name.endswith(_RESIDUAL_OUTPUTS):  # at full size, their noise drowns the embeddings
        weight.normal_(0, 0.2 * weight.shape[1] ** -0.5)
    else:
        weight.normal_(0, weight.shape[1] ** -0.5)


def _orthogonal(weight: Tensor) -> None:
    """Make each gate's square block of `weight` orthogonal."""
    for block in weight.split(weight.shape[1]):
        nn.init.orthogonal_(block)
