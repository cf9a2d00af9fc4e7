"""Fixtures for tests that load target files. A conftest.py imports them."""

from pathlib import Path

import pytest

from npuc.errors import InputError
from npuc.target import load_target


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def load():
    """Saves text or bytes as board.yaml, and loads that."""

    def load(content):
        Path("board.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_target("board.yaml")

    return load


@pytest.fixture
def refusal(load):
    def refusal(content):
        with pytest.raises(InputError) as caught:
            load(content)
        return str(caught.value)

    return refusal
