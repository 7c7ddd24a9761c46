import pytest

from omp_lsp.engine import Engine
from tests.fixes.helpers import Workspace


@pytest.fixture(scope="package")
def engine():
    with Engine() as shared:
        yield shared


@pytest.fixture
def program(engine, tmp_path):
    """Writes {name: text} into a folder, and gives the means to check and fix it."""
    return lambda files, **options: Workspace(engine, tmp_path.resolve(), files, **options)
