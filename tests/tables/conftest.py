import pytest

from phrase_scorer.tables.score_table import score_table
from tests.tables.support import LINES, TINY


@pytest.fixture(scope="session")
def phrase_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("phrase-model")
    (folder / "table").write_text("".join(f"{line}\n" for line in LINES))
    settings = TINY | {"epochs": 60, "learning_rate": 0.03}
    score_table(folder / "table", folder / "out", save_model=folder / "model", set=settings)
    return folder / "model"
