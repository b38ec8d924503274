"""From a configuration to its network."""

from collections.abc import Callable
from typing import Any

from phrase_scorer.models.cho import Cho
from phrase_scorer.models.cslm import Cslm
from phrase_scorer.models.fast_forward import DeepAtt, DeepEd
from phrase_scorer.models.network import NetworkModel
from phrase_scorer.models.recipes import ModelConfig
from phrase_scorer.models.rnnsearch import RnnSearch
from phrase_scorer.models.seq2seq import Seq2Seq

_NETWORKS: dict[str, Callable[[Any, int, int], NetworkModel]] = {
    "cho": Cho,
    "seq2seq": Seq2Seq,
    "rnnsearch": RnnSearch,
    "deep-ed": DeepEd,
    "deep-att": DeepAtt,
    "cslm": Cslm,
}


def build_network(config: ModelConfig, source_words: int, target_words: int) -> NetworkModel:
    """A network whose weights are still to be initialised or loaded."""
    return _NETWORKS[config.architecture](config, source_words, target_words)
