import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.editors.program import SETTINGS, SOURCES
from tests.support.tools import REPOSITORY, missing, need, write


@pytest.fixture
def project(tmp_path):
    need("clang-19")
    return write(tmp_path / "flow", SOURCES | SETTINGS)


@pytest.fixture(scope="session")
def vsix(tmp_path_factory):
    """Packaged as `make vsix` does it, but in a copy, since two test workers may both ask."""
    source = REPOSITORY / "vscode-extension"
    if not (source / "node_modules").is_dir():
        missing("vscode-extension/node_modules")
    copy = tmp_path_factory.mktemp("vsix") / source.name
    shutil.copytree(source, copy, ignore=shutil.ignore_patterns("node_modules", "dist", "*.vsix"))
    (copy / "node_modules").symlink_to(source / "node_modules")
    npm = Path(need("npm"))
    env = os.environ | {"PATH": f"{npm.parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run([npm, "run", "package"], cwd=copy, env=env, check=True)
    return copy / "omp-lsp.vsix"
