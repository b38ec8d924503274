import pytest


@pytest.fixture(autouse=True)
def _small_shards(monkeypatch):
    monkeypatch.setattr("moses_bridge.scoring.table_columns._SHARD_SIZE", 150_000)
    monkeypatch.setattr("moses_bridge.scoring.list_work._SHARD_LINES", 400)
