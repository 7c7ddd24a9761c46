import pytest


@pytest.fixture
def root(tmp_path):
    """A project's folder, with room beside it for what lies outside the project."""
    folder = tmp_path.resolve() / "project"
    folder.mkdir()
    return folder
