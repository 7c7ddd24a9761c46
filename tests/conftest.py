import os

import pytest
from hypothesis import settings

from tests import sampling

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_user_folders(tmp_path_factory):
    """Keep the tests, and the processes they start, away from the user's cache and settings."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_LSP_CACHE_DIR", os.fspath(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_CONFIG_HOME", os.fspath(tmp_path_factory.mktemp("config")))
        yield


def pytest_addoption(parser):
    parser.addoption("--sample", action="store_true", help="run a part of the costliest cases")


def pytest_collection_modifyitems(config, items):
    if config.getoption("sample"):
        dropped = sampling.left_out(items)
        config.hook.pytest_deselected(items=dropped)
        items[:] = [item for item in items if item not in dropped]
