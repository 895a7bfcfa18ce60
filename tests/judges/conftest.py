import pytest
from loopback import Loopback


@pytest.fixture
def server():
    with Loopback() as server:
        yield server


@pytest.fixture(params=["openai", "anthropic"])
def provider(request):
    return request.param


@pytest.fixture
def cache(tmp_path):
    return tmp_path / ".evalkit" / "verdicts.sqlite"
