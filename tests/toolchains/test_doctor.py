"""`doctor` approves only of what it has tried, and advises only what is missing."""

import os
import re
import resource
import signal
import subprocess

import pytest

from omp_lsp.toolchain.process import Done
from tests.engine.programs import LOOP, kernel, program
from tests.project.helpers import database
from tests.support.installations import complete_22, debians, place_clang
from tests.support.tools import OMP_LSP, cuda_12, need, omp_lsp, write

STAGES = ("predicted verdicts", "final verdicts", "binaries", "binaries that load")


def doctor(folder, *arguments, status=0, **env):
    """Gives the output, and the mark of each line that starts with a topic."""
    done = omp_lsp(folder, "doctor", *arguments, env=env)
    assert done.returncode == status, done.stdout + done.stderr
    marks = re.findall(r"^  (ok|note|missing|error) +([\w ]+):", done.stdout, re.M)
    return done.stdout, {topic: mark for mark, topic in marks}


def test_it_starts_with_what_the_database_names_and_tries_every_stage(tmp_path):
    root = write(tmp_path.resolve(), {"main.c": kernel("step", LOOP)})
    database(root, f"{complete_22()} -O3 -DSIZE=4 -fopenmp --offload-arch=gfx90a -c main.c")
    text, marks = doctor(root)
    assert re.match(r"clang-22 \(clang 22[\d.]+\), gfx90a, with device LTO", text.splitlines()[2])
    assert "flags: -O3 -DSIZE=4\n" in text
    assert [marks[stage] for stage in STAGES] == ["ok"] * 4
    assert len(re.findall(r"^  note +clang-(16|19) ", text, re.M)) == text.count("(clang 1") == 2
    assert text.endswith("Everything is in place.\n")


@pytest.mark.parametrize(
    "flag", ["-fbogus", "-mllvm -openmp-opt-bogus"], ids=["driver", "compiler"]
)
def test_a_flag_that_check_rejects_is_an_error_in_any_file(tmp_path, flag):
    root = write(
        tmp_path.resolve(), {name: kernel(name[0], LOOP) for name in ("a.c", "b.c", "c.c")}
    )
    command = f"{need('clang-22')} -O2 -fopenmp --offload-arch=sm_80 -c"
    database(root, f"{command} a.c", f"{command} b.c", f"{command} {flag} c.c")
    assert re.search(r"^  error .*bogus", doctor(root, status=2)[0], re.M)


def test_a_ptxas_that_cannot_start_and_a_cache_that_cannot_be_used(tmp_path):
    toolkit = tmp_path / "cuda"
    program(toolkit / "bin/ptxas", "echo 'error while loading shared libraries' >&2; exit 127")
    (toolkit / "nvvm").symlink_to(cuda_12() / "nvvm")
    write(tmp_path, {"cache/entries": "a file", "project/notes.txt": ""})
    flags = ("--compiler", "clang-19", "--", f"--cuda-path={toolkit}")
    text, marks = doctor(tmp_path / "project", *flags, OMP_LSP_CACHE_DIR=str(tmp_path / "cache"))
    assert [marks.get(stage) for stage in STAGES] == ["ok", "ok", "missing", None]
    assert "error while loading shared libraries" in text
    assert marks["cache"] == "missing"


@pytest.mark.parametrize(
    ("arch", "stage", "why"),
    [("sm_70", "binaries", "does not support `sm_70`"), ("sm_80", "binaries that load", "CUDA 13")],
)
def test_what_cuda_13_cannot_do(tmp_path, cuda_13, arch, stage, why):
    options = ("--compiler", "clang-19", "--arch", arch, "--", f"--cuda-path={cuda_13}")
    text, marks = doctor(tmp_path, *options)
    assert marks[stage] == "missing"
    assert why in text


def test_it_refuses_a_strangers_runtime_and_installs_nothing_that_is_there(tmp_path):
    options = ("--compiler", "clang-22", "--arch", "gfx90a")
    text, marks = doctor(tmp_path, *options, LIBRARY_PATH=str(debians(19) / "lib"))
    assert marks["final verdicts and binaries"] == "missing"
    assert "is the device runtime of LLVM 19, not 22" in text
    assert f"--compiler {need('clang-19')}" in text
    assert "requires ROCm 6.3" in text
    assert "apt-get" not in text


def test_a_user_without_root_has_a_way_too(tmp_path):
    (tmp_path / "empty").mkdir()
    text, _ = doctor(tmp_path / "empty", status=2, PATH=str(tmp_path / "empty"))
    assert all(word in text for word in ("no clang was found", "module avail", "conda create"))
    clang = place_clang(19, tmp_path / "llvm")
    text, marks = doctor(tmp_path / "empty", PATH=os.path.dirname(clang))
    assert (marks["final verdicts and binaries"], "module avail" in text) == ("missing", True)


CHAIN = "void f0(int *);\n" + "".join(f"void f{n + 1}(int *x) {{ f{n}(x); }}\n" for n in range(800))


STACK, SIZE = resource.RLIMIT_STACK, resource.RLIMIT_FSIZE
LIMITS = {
    "calls": (
        CHAIN + kernel("step", "f800(&n);", LOOP),
        (STACK, (1 << 20, 1 << 20)),
        "ran out of stack while optimizing .* as high as it may go",
    ),
    "nesting": (
        kernel("step", "n = " + "-~" * 50_000 + "n;"),
        (STACK, (8 << 20, 64 << 20)),
        "ran out of stack while compiling .* `ulimit -s 65536`",
    ),
    "disk": (kernel("step", LOOP), (SIZE, (100_000, 100_000)), "no room to write .* `TMPDIR`"),
}


@pytest.mark.parametrize(("source", "limit", "said"), LIMITS.values(), ids=LIMITS)
def test_a_limit_that_is_reached_is_named(tmp_path, source, limit, said):
    done = subprocess.run(
        [*OMP_LSP, "build", "--compiler", "clang-19"],
        cwd=write(tmp_path, {"main.c": source}),
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(*limit),
        check=False,
    )
    assert done.returncode == 2
    assert re.search(said, done.stderr), done.stdout + done.stderr


def test_a_compiler_that_a_limit_kills_has_not_crashed():
    done = Done("clang", -signal.SIGKILL, "")
    assert (done.describe(), "`--jobs`" in done.next_step()) == ("was killed", True)
