import pytest


@pytest.fixture(autouse=True)
def _small_shards(monkeypatch):
    monkeypatch.setattr("phrase_scorer.jobs.score_table._SHARD_SIZE", 150_000)
    monkeypatch.setattr("moses_bridge.augment.rescore_list._BATCH_LINES", 400)
