"""The steps that translate a text with a `Translator`, and that tune its rerankings."""

from pathlib import Path

from msgspec.structs import replace

from moses_bridge.core.words import SEPARATOR, Words, escape
from moses_bridge.formats.nbest.nbest_lines import Hypothesis
from moses_bridge.formats.weights_file import write_weights
from moses_bridge.io.json_files import write_json
from moses_bridge.io.writing import write_lines
from moses_bridge.text.text_pipeline import PIPELINE
from moses_bridge.tuning.development_set import References
from moses_bridge.tuning.optimiser import Method, Optimiser
from phrase_scorer.experiment.engine.plan import Step
from phrase_scorer.experiment.steps.stage_files import (
    BEST,
    CHECKED,
    DATA,
    NBEST,
    ORIGINAL,
    PAIRS,
    SOURCE,
    TARGET,
    WEIGHTS,
    lists_of,
    objective_of,
    pipeline_of,
    references_of,
    sentences_of,
)
from phrase_scorer.translators.components import ComponentLoader
from phrase_scorer.translators.searches import StoredSource
from phrase_scorer.translators.system_spec import SystemSpec
from phrase_scorer.translators.system_tuning import tune_reranking
from phrase_scorer.translators.translator import Translator


class RememberPairs(Step, frozen=True):
    """Write the training pairs for the hybrid's memory features."""

    text: Path

    def run(self, folder: Path, device: str) -> None:
        pairs = zip(*(sentences_of(self.text / side) for side in (SOURCE, TARGET)), strict=True)
        escaped = ([" ".join(side).replace("|", escape("|")) for side in pair] for pair in pairs)
        write_lines(folder / PAIRS, map(f" {SEPARATOR} ".join, escaped))


class Translate(Step, frozen=True):
    """Write the best translations and, if `size` is given, n-best lists of that size."""

    spec: SystemSpec
    source: Path
    size: int | None
    inputs: list[Path]  # the lists that earlier stages wrote for `spec.inputs()`, or none
    folders: list[Path]  # of the models that the decoder's ini names, so that a change is noticed

    def run(self, folder: Path, device: str) -> None:
        inputs = [StoredSource(self._lists(nbest)) for nbest in self.inputs]
        spec, source, size, text = self.spec, self.source, self.size, self.source.parent
        if not inputs and pipeline_of(text).splits_sentences:  # as it will for a user
            spec, source, size = replace(spec, pipeline=text / PIPELINE), text / ORIGINAL, size or 1
        translator = Translator(spec, ComponentLoader(device), CHECKED, inputs=inputs)
        output = folder / (NBEST if size else BEST)
        translator.translate_file(source, output, nbest=size, threads=1)
        if size:
            lists = lists_of(output, self.source)
            write_lines(
                folder / BEST, (" ".join(nbest[0].words) if nbest else "" for nbest in lists)
            )

    def _lists(self, nbest: Path) -> dict[Words, list[Hypothesis]]:
        return dict(zip(sentences_of(self.source), lists_of(nbest, self.source), strict=True))


class TuneReranking(Step, frozen=True):
    """Find the weights that `spec` lacks, on the list that it wrote for the dev text."""

    spec: SystemSpec
    nbest: Path
    text: Path
    method: Method
    frozen: tuple[str, ...]
    seed: int
    metric: str

    def run(self, folder: Path, device: str) -> None:
        references = References.read(references_of(self.text), CHECKED)
        objective, optimiser = (
            objective_of(self.text, self.metric),
            Optimiser(self.method, self.frozen),
        )
        tuned = tune_reranking(self.spec, self.nbest, references, objective, optimiser, self.seed)
        write_weights(folder / WEIGHTS, tuned.weights)
        if tuned.combination:
            scores = {name: objective.value(score) for name, score in tuned.cross_validated.items()}
            choice = {"chosen": tuned.combination, f"cross_validated_{self.metric}": scores}
            write_json(folder / DATA, choice)
