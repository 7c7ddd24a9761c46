import pytest

from tests.engine.conftest import analyze, engine, snapshot
from tests.support.tools import kept_wheel

__all__ = ["analyze", "engine", "snapshot"]


@pytest.fixture
def cuda_13(monkeypatch):
    """Installed as the machine's own toolkit, ahead of the `nvidia` extra."""
    folder = kept_wheel("cu13")
    monkeypatch.setenv("CUDA_HOME", str(folder))
    return folder
