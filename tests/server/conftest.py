from contextlib import chdir

import pytest

from phrase_scorer.server.web_server import load_pairs
from tests.server.support import build_word_for_word, serving
from tests.support import SAMPLE


@pytest.fixture(scope="session")
def inis(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    names = ("en-de", "en-he", "he-de")
    return {name: build_word_for_word(folder / name, *name.split("-")) for name in names}


@pytest.fixture(scope="session")
def pairs(inis):
    """First the sample's tokenised system, from English to French, and then those for raw text."""
    with chdir(SAMPLE):
        models = [str(SAMPLE / "moses.ini"), *inis.values()]
        return load_pairs(models, source_lang="en", target_lang="fr")


@pytest.fixture(scope="session")
def server(pairs):
    with serving(pairs) as client:
        yield client


@pytest.fixture
def learner(inis, tmp_path):
    """A server from English to Hebrew that keeps corrections in `corrections.tsv`."""
    pairs = load_pairs([inis["en-he"]], corrections=[str(tmp_path / "corrections.tsv")])
    with serving(pairs) as client:
        yield client


@pytest.fixture(autouse=True)
def _use_no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
