"""The script with which `make test` installs its editors and CUDA."""

import os
import subprocess
import sys

import pytest

from tests.support.tools import REPOSITORY, write

# The real library crashes the interpreter's shutdown only now and then. This one always does.
RATTLER = """
import atexit, os, signal

class VirtualPackage:
    detect = list

async def solve(channels, specs, **options):
    return specs

async def install(records, folder, **options):
    if records == ["absent"]:
        raise OSError("no such package")
    folder.mkdir()
    atexit.register(os.kill, os.getpid(), signal.SIGSEGV)
"""


@pytest.mark.parametrize(("package", "status"), [("present", 0), ("absent", 1)])
def test_the_status_is_that_of_the_install(tmp_path, package, status):
    write(tmp_path, {"rattler.py": RATTLER})
    command = [sys.executable, REPOSITORY / ".ci/conda_install.py", tmp_path / "tool", package]
    done = subprocess.run(command, env={**os.environ, "PYTHONPATH": str(tmp_path)}, check=False)
    assert (done.returncode, (tmp_path / "tool").is_dir()) == (status, status == 0)
