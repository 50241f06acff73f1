import pytest

from chat_servers import KEY, scripted_server
from shardrun.stages.models import endpoint


@pytest.fixture
def server(monkeypatch):
    """A scripted chat endpoint. Retries are quick, and TEST_KEY holds a key."""
    monkeypatch.setenv("TEST_KEY", KEY)
    monkeypatch.setattr(endpoint, "_LONGEST_BACKOFF", 0.01)
    with scripted_server() as server:
        yield server
