"""Tiny networks with large random weights, so that every term of an equation matters."""

import numpy as np
import torch
from msgspec.structs import asdict, replace

from phrase_scorer.inference.engines import StepEngine
from phrase_scorer.models.architectures import ARCHITECTURES, network_class
from phrase_scorer.models.cslm import CslmConfig
from phrase_scorer.models.ensemble import Ensemble
from phrase_scorer.models.fast_forward import DeepAttConfig, DeepEdConfig
from phrase_scorer.models.phrase_model import ChoConfig
from phrase_scorer.models.rnnsearch import RnnSearchConfig
from phrase_scorer.models.seq2seq import Seq2SeqConfig
from phrase_scorer.models.transformer import TransformerConfig
from phrase_scorer.text.padded import Padded
from phrase_scorer.text.sequences import IdSequences

CPU = torch.device("cpu")
SOURCE_WORDS, TARGET_WORDS = 7, 4
_SIZES = {"embedding": 3, "hidden": 4}
_EXTRAS = {"tied": True, "layer_norm": True, "dropout": 0.3, "word_dropout": 0.1}
_SEARCH = {**_SIZES, "encoder_hidden": 2, "attention": 5, "maxout": 6}
_DEEP = {**_SIZES, "encoder_layers": 3, "decoder_layers": 2}
_DEEP_ATT = {**_DEEP, "context": 6, "attention": 5}
_LAYERS = {"embedding": 6, "hidden": 5, "encoder_layers": 2, "decoder_layers": 3}

PAPER = {
    "cho": ChoConfig(**_SIZES, maxout=5),
    "cho-self-normalised": ChoConfig(**_SIZES, maxout=5, self_normalised=True),
    "cho-narrow-maxout": ChoConfig(**_SIZES, maxout=2),
    "seq2seq": Seq2SeqConfig(**_SIZES, layers=3),
    "seq2seq-forward": Seq2SeqConfig(**_SIZES, layers=2, reverse_source=False),
    "rnnsearch": RnnSearchConfig(**_SEARCH),
    "rnnsearch-conditional": RnnSearchConfig(**_SEARCH, conditional=True),
    "rnnsearch-jumps": RnnSearchConfig(**_SEARCH, conditional=True, jumps=True),
    "deep-ed": DeepEdConfig(**_DEEP),
    "deep-att": DeepAttConfig(**_DEEP_ATT),
    "deep-att-even": DeepAttConfig(**_DEEP_ATT | {"encoder_layers": 2, "decoder_layers": 3}),
    "deep-att-no-links": DeepAttConfig(**_DEEP_ATT, fast_forward=False),
    "deep-att-no-interleaving": DeepAttConfig(**_DEEP_ATT, interleave=False),
    "transformer": TransformerConfig(**_LAYERS, heads=2),
    "transformer-norm-first": TransformerConfig(**_LAYERS, heads=3, layer_norm=True),
    "transformer-local": TransformerConfig(**_LAYERS, heads=6, local_bias=True),
    "cslm": CslmConfig(**_SIZES, second_hidden=5, order=4),
}
CPU_STYLE = {
    "cho-cpu": ChoConfig(**_SIZES, **_EXTRAS, maxout=5),
    "seq2seq-cpu": Seq2SeqConfig(**_SIZES, **_EXTRAS, layers=2),
    "rnnsearch-cpu": RnnSearchConfig(**_SEARCH, **_EXTRAS, conditional=True),
    "deep-ed-cpu": DeepEdConfig(**_DEEP, **_EXTRAS),
    "deep-att-cpu": DeepAttConfig(**_DEEP_ATT, **_EXTRAS, shortcuts=True),
    "cslm-cpu": CslmConfig(**_SIZES, **_EXTRAS, second_hidden=5),
}


def tiny(config):
    numbers = {name: value for name, value in asdict(config).items() if type(value) is int}
    return replace(config, **{name: min(value, 4) for name, value in numbers.items()})


def build_network(config, source_words, target_words):
    return network_class(config.architecture)(config, source_words, target_words)


def pad(sequences, device):
    return Padded.of(IdSequences.of(sequences), np.arange(len(sequences)), device)


# Every registered architecture goes through the contract tests, also one that is not named above.
_DEFAULTS = {f"{a}-cpu": tiny(network_class(a).default_recipe.model) for a in ARCHITECTURES}
CONFIGS = PAPER | _DEFAULTS | CPU_STYLE


def random_network(name):
    if name == "ensemble":
        return Ensemble([random_network(n) for n in ("rnnsearch-cpu", "cho", "deep-att", "cslm")])
    return with_random_weights(build_network(CONFIGS[name], SOURCE_WORDS, TARGET_WORDS))


def with_random_weights(network):
    network.eval().requires_grad_(False)
    generator = torch.Generator().manual_seed(0)
    for weight in network.parameters():
        weight.normal_(0, 0.6, generator=generator)
    return network


def trie_scores(network, sources, origins, targets, engine=StepEngine):
    source_rows = IdSequences.of(sources).matrix(np.array(origins))
    target_rows = IdSequences.of(targets).matrix(np.arange(len(targets)))
    return engine(network).score(source_rows, target_rows).sum(1)
