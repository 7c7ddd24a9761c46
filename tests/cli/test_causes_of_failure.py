"""A failure that the user's code is not to blame for names its real cause."""

import os
import signal
import subprocess

import pytest

from tests.engine.programs import LOOP, kernel
from tests.server.gate import Gate, install_gated, until
from tests.support.tools import OMP_LSP, need, omp_lsp, write

SERIAL = kernel("slow", "for (int i = 0; i < n; i++) a[i] *= 2;", construct="target")
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


@pytest.fixture(scope="module")
def gated_compiler(tmp_path_factory):
    return install_gated(tmp_path_factory.mktemp("llvm"), need("clang-19"))


def check_on_small_disk(tmp_path, variable, kilobytes):
    """The folder that the variable names is a file system of its own, which only this run sees."""
    (disk := tmp_path / "small").mkdir()
    mount = f'mount -t tmpfs -o size={kilobytes}k none "$0" && exec "$@"'
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, disk]
    if subprocess.run([*private, "true"], check=False, **PIPES).returncode:
        pytest.skip("this system lets no user mount a file system")
    source = "#include <math.h>\n#include <stdio.h>\n" + kernel("step", "a[0] = 1;", LOOP)
    return subprocess.run(
        [*private, *OMP_LSP, "check", "--compiler", need("clang-19"), "--format=concise"],
        cwd=write(tmp_path / "work", {"main.c": source}),
        env={**os.environ, variable: str(disk)},
        check=False,
        **PIPES,
    )


@pytest.mark.parametrize("kilobytes", [4, 12, 20, 40, 100, 300])
def test_a_full_temporary_folder_is_named(tmp_path, kilobytes):
    done = check_on_small_disk(tmp_path, "TMPDIR", kilobytes)
    assert done.returncode == 2
    assert f"no room to write in the temporary folder `{tmp_path}/small`" in done.stderr
    assert "main.c" not in done.stdout + done.stderr


@pytest.mark.parametrize("kilobytes", [4, 200])
def test_a_full_cache_costs_only_time(tmp_path, kilobytes):
    done = check_on_small_disk(tmp_path, "OMP_LSP_CACHE_DIR", kilobytes)
    assert done.returncode in (0, 1), done.stdout + done.stderr


def test_a_source_that_speaks_of_a_full_disk_is_a_compile_error(tmp_path):
    write(tmp_path, {"main.c": "#error No space left on device\n" + SERIAL})
    assert "compile-error" in omp_lsp(tmp_path, "check", "--compiler", need("clang-19")).stdout


@pytest.mark.parametrize("successor", [None, SERIAL, "int half("], ids=["none", "same", "broken"])
@pytest.mark.parametrize("name", ["main.c", "kernel.h"])
def test_a_file_that_goes_during_its_compile(tmp_path, gated_compiler, name, successor):
    including = '#include "kernel.h"\nvoid other(void) {\n#pragma omp target\n{}\n}\n'
    folder = write(tmp_path / "work", {"main.c": including} | {name: SERIAL})
    gate = Gate(tmp_path, "-fopenmp-host-ir-file-path")
    gate.close()
    command = [*OMP_LSP, "check", "--compiler", gated_compiler]
    with subprocess.Popen(command, cwd=folder, env=os.environ | gate.env, **PIPES) as check:
        gate.held()
        (folder / name).rename(tmp_path / "away")
        if successor:
            write(folder, {name: successor})
        gate.open()
        report = check.communicate()[0]
    assert check.returncode == 2
    said = "changed on disk" if successor else "was removed"
    assert f"`{name}` {said} while it was being compiled" in report


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_fix_says_what_it_wrote(tmp_path, gated_compiler, number):
    folder, gate = write(tmp_path / "work", {"main.c": SERIAL}), Gate(tmp_path, " -S ")
    gate.close()
    options = ("--compiler", gated_compiler, "--fix", "--unsafe-fixes", "--resources")
    command = [*OMP_LSP, "check", *options]
    # A shell starts background jobs, such as this suite, with SIGINT ignored.
    command = ["env", "--default-signal=INT", *command]
    with subprocess.Popen(command, cwd=folder, env=os.environ | gate.env, **PIPES) as check:
        until(lambda: (folder / "main.c").read_text() != SERIAL)
        check.send_signal(number)
        said = check.communicate()[1]
    assert check.returncode == 128 + number
    assert "Applied 1 fix to main.c" in said
