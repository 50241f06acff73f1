import tempfile

import pytest

from stores import Gcs


@pytest.fixture(autouse=True)
def temp(tmp_path, monkeypatch):
    """Where workspaces go."""
    (folder := tmp_path / "temp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return folder


@pytest.fixture(autouse=True)
def no_known_stores(monkeypatch):
    monkeypatch.setattr("shardrun.storage.remote._STORES", {})


@pytest.fixture
def gcs(monkeypatch):
    with Gcs() as server:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url)
        yield server


@pytest.fixture
def pauses(monkeypatch):
    """The pauses between retries in this process, which take no time."""
    taken = []
    monkeypatch.setattr("shardrun.storage.remote.retry.time", type("Clock", (), {"sleep": taken.append}))
    return taken
