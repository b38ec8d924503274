"""Adapting a pretrained model to the user's pairs, which gives a copy with new weights."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.words import looks_raw
from moses_bridge.formats.pairs.pair_list import DroppedPairs
from moses_bridge.io.fingerprint import fingerprint
from moses_bridge.io.work_folder import WorkFolder
from moses_bridge.text.parallel_corpus import ParallelCorpus
from phrase_scorer.models.presets import adaptation_config
from phrase_scorer.pretrained.copies import (
    FORMAT,
    PretrainedManifest,
    describe_adapted,
    find_pretrained,
    styles_of,
)
from phrase_scorer.pretrained.pretrained_model import PretrainedModel, load_pretrained, load_text
from phrase_scorer.training.batching import Corpus
from phrase_scorer.training.gradients import Gradients
from phrase_scorer.training.sentence_training import Corpora, Fitting
from phrase_scorer.training.trainer import fit_network
from phrase_scorer.training.training_run import TrainingRun

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PretrainedStart:
    """The `StartingPoint` of an `hf:` name or a copy. `settings` change those of the training."""

    model: StrPath
    settings: Mapping[str, object]
    max_minutes: float | None
    keeps_styles: bool = False
    """The text is in the tokens of the system that this copy was made for."""

    translates = True
    directions = False, False

    def identified(
        self, fingerprint_of: Callable[[object], str], folders: list[Path]
    ) -> PretrainedManifest:
        (fetched, manifest), text = find_pretrained(self.model), load_text(self.model)
        if not text.family.translates:
            raise InputError("only a model that translates can be adapted", text.label)
        config = adaptation_config({"learning_rate": text.family.learning_rate, **self.settings})
        recipe = fingerprint(fetched.files, [config, manifest.languages])
        manifest = replace(manifest, format=FORMAT, training=config, max_minutes=self.max_minutes)
        return replace(manifest, fingerprint=fingerprint_of(recipe))

    def prepare(
        self, manifest: PretrainedManifest, read: Callable[[], Corpora], longest_dev: int
    ) -> Fitting:
        assert manifest.training
        (corpus, dev), longest = read(), manifest.training.max_length
        if not self.keeps_styles:
            takes_tokens = corpus.pipeline.kind == "tokens"
            if takes_tokens and looks_raw(list(map(" ".join, corpus.pairs.targets))):
                cause = "the text is not tokenised, but the model would learn to write tokens"
                raise InputError(cause, corpus.names[1], cure="Give --raw.")
            styles = styles_of(corpus.pipeline, corpus.pairs.targets)
            manifest = replace(manifest, styles=styles, takes_tokens=takes_tokens)
        model = load_pretrained(self.model, styles=manifest.styles)
        model.network.unfreeze_layers()
        data = _encoded(corpus, model, longest)
        dev_data = _encoded(dev, model, longest_dev) if dev else None
        count = sum(weight.numel() for weight in model.network.trained_weights().values())
        log.info(f"Adapting {count:,} weights of {model.text.label} to {len(data.source):,} lines.")
        return partial(self._fit, manifest, model, data, dev_data)

    def _fit(
        self,
        manifest: PretrainedManifest,
        model: PretrainedModel,
        data: Corpus,
        dev: Corpus | None,
        run: TrainingRun,
        work: WorkFolder,
        gradients: type[Gradients],
    ) -> None:
        assert manifest.training
        describe_adapted(find_pretrained(self.model)[0], manifest, work.path)
        fit_network(model.network, manifest.training, data, dev, run, work, gradients)


def _encoded(corpus: ParallelCorpus, model: PretrainedModel, longest: int) -> Corpus:
    """Without the pairs that have over `longest` words, or more pieces than the model takes."""
    corpus, text = corpus.cleaned(longest, max_ratio=None), model.text
    sources = text.unchecked_source_ids(corpus.pairs.sources)
    targets = text.target_ids(list(corpus.pairs))
    fits = np.fromiter(map(len, sources), int) < text.family.longest
    fits &= np.fromiter(map(len, targets), int) <= text.longest_target
    dropped = DroppedPairs(str(corpus.names[1]))
    for line in np.flatnonzero(corpus.kept)[~fits] + 1:
        dropped.drop(f"with more pieces than {text.label} takes", dropped.name, line)
    dropped.report(int(fits.sum()))
    unknown = model.new_tally()
    unknown.add(model.unknown_pieces([*sources, *targets]))
    unknown.warn()
    source, target = (model.sequences(list(compress(ids, fits))) for ids in (sources, targets))
    return Corpus(source, target)
