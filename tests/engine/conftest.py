import pytest

from omp_lsp.engine import Engine
from omp_lsp.model import Settings, Snapshot
from tests.engine.programs import WITH_LTO
from tests.support.tools import need, write


@pytest.fixture(scope="package")
def engine():
    with Engine() as engine:
        yield engine


@pytest.fixture
def snapshot(tmp_path):
    """Writes the files, or one `main.c`, and names their folder.

    Device LTO is on unless the flags turn it off. With `lto=()` the compiler's default holds.
    """

    def make(files, *flags, compiler="clang-19", arch="sm_80", lto=(WITH_LTO,), **settings):
        flags = (*lto, *flags)
        files = {"main.c": files} if isinstance(files, str) else files
        folder = write(tmp_path.resolve(), files)
        return Snapshot((folder,), folder, Settings(need(compiler), (arch,), flags, **settings))

    return make


@pytest.fixture
def analyze(engine, snapshot):
    def run(*arguments, **settings):
        analysis = engine.analyze(snapshot(*arguments, **settings))
        assert not analysis.report.failed, analysis.failures
        return analysis

    return run
