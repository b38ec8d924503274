import pytest


@pytest.fixture(autouse=True)
def _small_shards(monkeypatch):
    monkeypatch.setattr("moses_bridge.scoring.table_columns.SHARD_SIZE", 150_000)
    monkeypatch.setattr("moses_bridge.scoring.list_work.SHARD_LINES", 400)
