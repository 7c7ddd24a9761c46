"""The programs that tests need, and small helpers that most of them share."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
OMP_LSP = [sys.executable, "-m", "omp_lsp"]


def missing(what):
    """Skip on a developer's machine. In CI a missing tool is a failure."""
    message = f"{what} is not installed; `make test` installs it"
    if os.environ.get("CI"):
        pytest.fail(message)
    pytest.skip(message)


def need(program):
    """The path of a program, on PATH or among those that `make test` keeps in .tools/."""
    folders = [*map(str, sorted(REPOSITORY.glob(".tools/*/bin"))), os.environ["PATH"]]
    return shutil.which(program, path=os.pathsep.join(folders)) or missing(program)


def cuda_12():
    """The toolkit of the real builds: the release of the `nvidia` extra, with `nvlink`."""
    folder = REPOSITORY / ".tools/cuda"
    return folder if (folder / "include").is_dir() else missing("CUDA 12")


def kept_wheel(name):
    """A toolkit from NVIDIA's wheels: `cuda_nvcc` of the `nvidia` extra, or `cu13` of `dev`."""
    folder = Path(sysconfig.get_path("platlib"), "nvidia", name)
    return folder if (folder / "bin").is_dir() else missing(f"nvidia/{name}")


def write(folder, files):
    """Write {name: text or bytes}. Text is dedented, and loses its first line if that is empty."""
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = textwrap.dedent(content).removeprefix("\n").encode()
        path.write_bytes(content)
    return Path(folder)


def omp_lsp(folder, *arguments, env=None):
    """Run the real command. No run may end in a traceback."""
    done = subprocess.run(
        [*OMP_LSP, *map(str, arguments)],
        cwd=folder,
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        errors="surrogateescape",
        check=False,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def check_json(folder, *arguments, status=(0, 1)):
    done = omp_lsp(folder, "check", "--format", "json", *arguments)
    assert done.returncode in status, done.stdout + done.stderr
    return json.loads(done.stdout)
