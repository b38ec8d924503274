"""Choosing which of an experiment's models rescore, form the ensemble and feed the hybrid."""

from phrase_scorer.experiment.settings import Experiment, ModelSettings
from phrase_scorer.models.small_corpus import FITTED_VOCABULARY

RESCORED_BEAMS = "neural+rescoring"


class ModelRoles:
    def __init__(self, settings: Experiment) -> None:
        models = settings.models
        translators = {name: model for name, model in models.items() if model.translates}
        forward = [name for name, model in translators.items() if not model.right_to_left]
        self.lead = min(forward, key=lambda name: not models[name].attends)
        """The model that rescores the decoder's lists: left to right, and attending if possible."""

        kinds = {name: _kind(model, settings) for name, model in translators.items()}
        alike = [name for name in kinds if kinds[name] == kinds[self.lead]]
        self.neural_systems = {name: [name] for name in translators}
        """The models of each pure neural system. The ensemble has all of the lead's kind."""
        if len(alike) > 1:
            self.neural_systems["ensemble"] = alike

        attends = {name: models[first].attends for name, (first, *_) in self.neural_systems.items()}
        self.proposers = [name for name in attends if attends[name] == attends[self.lead]]
        """The systems whose beams join the hybrid's pool: those that attend, if the lead does."""
        self.rescored_beams = sorted(self.proposers, key=lambda n: -len(self.neural_systems[n]))
        """The same with the ensemble first, since a pool that has no weights keeps its order."""
        originals = [name for name, spec in settings.pretrained.items() if spec.translates]
        self.pretrained = [settings.adapted.get(name, name) for name in originals]
        """The pretrained models whose beams join the pool. An adapted one replaces its original."""
        self.neural_systems |= {name: [name] for name in (*originals, *self.pretrained)}
        self.language_model = next((n for n, m in models.items() if not m.reads_source), None)


def _kind(model: ModelSettings, settings: Experiment) -> object:
    """What the members of an ensemble share."""
    fitted = FITTED_VOCABULARY.difference(model.settings) if settings.fits_corpus(model) else None
    return model.attends, model.right_to_left, model.recipe.vocabulary, fitted
