import pytest


@pytest.fixture
def save(tmp_path):
    """Write a file byte for byte."""

    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
