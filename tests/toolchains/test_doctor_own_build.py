"""`doctor` says when the database's own command cannot find the device runtime."""

import re

import pytest

from tests.engine.programs import LOOP, kernel
from tests.project.helpers import database
from tests.support.real_build import llvm_folder, run
from tests.support.tools import cuda_12, need, write
from tests.toolchains.test_doctor import doctor

NVIDIA = "--offload-arch=sm_80 --cuda-path={cuda}"


@pytest.mark.parametrize(
    "flags",
    [
        NVIDIA,
        f"{NVIDIA} -foffload-lto",
        NVIDIA + " --libomptarget-nvptx-bc-path={llvm}/lib",
        "--offload-arch=gfx90a",
        "--offload-arch=gfx90a -nogpulib",
    ],
    ids=["plain", "lto", "named", "amd", "amd-without-libraries"],
)
def test_doctor_approves_a_database_only_if_its_command_works(tmp_path, monkeypatch, flags):
    monkeypatch.delenv("LIBRARY_PATH", raising=False)
    root = write(tmp_path.resolve(), {"main.c": kernel("step", LOOP)})
    command = f"{need('clang-19')} -O2 -fopenmp"
    command += f" {flags.format(cuda=cuda_12(), llvm=llvm_folder())} -c main.c"
    database(root, command)
    works = run(command.split(), root, check=False).returncode == 0
    text, marks = doctor(root)
    assert marks.get("your own build") == (None if works else "missing")
    assert text.endswith("Everything is in place.\n") == works
    if not works:
        run([*command.split(), *re.search(r"add `(.+)` to it", text)[1].split()], root)


@pytest.mark.parametrize(
    ("command", "arguments", "mark"),
    [
        ("clang++-19 -fopenmp --offload-arch=sm_80", ("--compiler", "clang-19"), "missing"),
        ("clang-19 -fopenmp", (), None),
        ("gcc -fopenmp -foffload=nvptx-none", ("--compiler", "clang-19"), None),
        ("clang-19 -fopenmp --offload-arch=sm_80 -foffload-lto", ("--", "-fno-offload-lto"), None),
    ],
    ids=["same-clang", "host-only", "gcc", "other-mode"],
)
def test_doctor_speaks_only_of_the_command_that_the_build_runs(
    tmp_path, monkeypatch, command, arguments, mark
):
    need("clang-19")
    monkeypatch.delenv("LIBRARY_PATH", raising=False)
    root = write(tmp_path.resolve(), {"main.c": kernel("step", LOOP)})
    database(root, f"{command} -O2 -c main.c")
    assert doctor(root, *arguments)[1].get("your own build") == mark
