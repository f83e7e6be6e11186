import pytest

from tests.formats.annotations.exports import picture


@pytest.fixture
def two_pictures(tmp_path, monkeypatch):
    """An empty working folder with a.jpg and b.jpg."""
    monkeypatch.chdir(tmp_path)
    picture("a.jpg")
    picture("b.jpg")
