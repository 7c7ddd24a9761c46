"""The package, installed outside the checkout."""

import shutil
import subprocess
import sys

import pytest

from tests.support.real_build import run
from tests.support.tools import REPOSITORY, need
from tests.toolchains.test_cuda import llvm_19_loads


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The work tree as it stands, committed elsewhere."""
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(
        REPOSITORY / "omp_lsp", folder / "omp_lsp", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY / name, folder)
    git = [need("git"), "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Copy"]):
        run([*git, *step], folder)
    return folder


def test_a_wheel_and_a_git_url_both_give_a_working_command(repository, tmp_path):
    run([sys.executable, "-m", "venv", "venv"], tmp_path)
    pip, command = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/omp-lsp"
    run([pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, repository], tmp_path)
    (wheel,) = tmp_path.glob("omp_lsp-*.whl")
    for number, source in enumerate((f"{wheel}[nvidia]", f"git+{repository.as_uri()}")):
        run([pip, "uninstall", "--yes", "omp-lsp"], tmp_path)
        assert not command.exists()
        run([pip, "install", "--no-compile", source], tmp_path)
        example = shutil.copytree(REPOSITORY / "docs/examples/spmd", tmp_path / f"example{number}")
        checked = subprocess.run([command, "check"], cwd=example, capture_output=True, check=False)
        assert (checked.returncode, b"OMP121" in checked.stdout) == (1, True), checked.stderr
        run([command, "build"], example)
        assert llvm_19_loads((example / ".omp-lsp/bin/relax.sm_80.cubin").read_bytes(), 80)
