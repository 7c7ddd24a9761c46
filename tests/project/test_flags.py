import shlex
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from omp_lsp.model import Language
from omp_lsp.project.arguments.vendors import LENIENCE
from omp_lsp.toolchain.shell import split_command
from tests.project.helpers import OFFLOAD, compiled, script, tree
from tests.support.tools import need, write

NOISE = """
    -MD -MT a.o -MF a.d -MJ a.json -MP -o a.o -Wp,-MD,b.d -Werror -Werror=vla -g -gsplit-dwarf
    -pedantic-errors -save-temps=obj -ftime-trace -fsave-optimization-record -fstack-usage
    --coverage -foptimization-record-file=r.yaml -fmodules-cache-path=m -ffile-prefix-map=/a=/b
    -lm -L lib -flto -Wl,-rpath,x -Xlinker y -Xoffload-linker -lz --serialize-diagnostics d.dia
    -Rpass=openmp-opt -fprofile-instr-generate -include-pch p.pch -Xclang -include-pch -Xclang
    p.pch -S -E b.o -Xclang -dependency-file -Xclang c.d -Xarch_device -save-temps
    -fcolor-diagnostics
"""


@pytest.mark.parametrize("trusted", [False, True])
def test_flags_that_write_link_or_fail_are_stripped_in_silence(root, trusted):
    command = f"clang-19 {OFFLOAD} -O3 {NOISE} -D N=1 -Wp,-DM -Iinc -isystem /opt/x -Wno-vla"
    unit, notes = compiled(root, command, trust_project=trusted)
    assert unit.flags == ("-O3", "-DN=1", "-DM", f"-I{root}/inc", "-isystem", "/opt/x", "-Wno-vla")
    assert (unit.compiler, unit.lto, notes) == (need("clang-19"), None, "")


@pytest.mark.parametrize(
    "launcher", ["ccache", "/usr/bin/sccache", "env A=/x/gcc distcc", "cd . &&", "cmake -E env A=1"]
)
def test_launchers_are_looked_through(root, launcher):
    assert compiled(root, f"{launcher} clang-19 {OFFLOAD}")[0].compiler == need("clang-19")


VENDORS = [
    ("clang -fopenmp --offload-arch=sm_70,sm_90 --no-offload-arch=sm_70 -O1", "sm_90", "-O1"),
    ("clang -fopenmp=libomp -fopenmp-targets=nvptx64 -Xopenmp-target -march=sm_86", "sm_86", ""),
    (
        "clang -fopenmp -fopenmp-targets=nvptx64 --offload-arch=sm_80 -Xopenmp-target -DD"
        " -Xarch_device -DE",
        "sm_80",
        "-Xopenmp-target=nvptx64-nvidia-cuda -DD -Xarch_device -DE",
    ),
    (
        "amdclang -fopenmp --offload-arch=gfx90a:xnack- -fopenmp-target-fast",
        "gfx90a:xnack-",
        "-O3 -fopenmp-assume-no-thread-state -fopenmp-assume-no-nested-parallelism",
    ),
    (
        "gcc -O2 -fopenmp -foffload=nvptx-none -foffload-options=nvptx-none=-misa=sm_80 -std=c23"
        " -fcf-protection=none -fno-tree-vrp -Wlogical-op -ffast-math --param a=1",
        "sm_80",
        "-O2 -std=c2x -ffast-math",
    ),
    ("gcc-13 -fopenmp -foffload=amdgcn-amdhsa=-march=gfx908 -Os", "gfx908", "-Os"),
    (
        "nvc -mp=gpu -gpu=cc80,cc90,managed -fast -Minfo=mp -tp zen3 -c11",
        "sm_80 sm_90",
        "-O2 -std=c11",
    ),
    ("nvc -mp -target=gpu -gpu=cc86 -O4 -DX", "sm_86", "-O3 -DX"),
    ("nvc -mp=gpu -gpu=cc90", "sm_90", "-O1"),
    ("icx -fiopenmp -fopenmp-targets=spir64_gen -Xs '-device pvc' -fp-model=fast", "sm_80", "-O2"),
    (
        "craycc -h omp -haccel=nvidia90 -O3 -hlist=a -fcray-mallopt -h std=c11",
        "sm_90",
        "-O3 -std=c11",
    ),
    (
        "cc -fopenmp -fopenmp-targets=amdgcn-amd-amdhsa -Xopenmp-target=amdgcn-amd-amdhsa"
        " -march=gfx90a -O2",
        "gfx90a",
        "-O2",
    ),
    ("cc -fopenmp -target-accel=amd_gfx940 -O2", "gfx940", "-O2"),
]


@pytest.mark.parametrize(("command", "archs", "flags"), VENDORS)
def test_each_vendors_flags_become_ones_that_clang_takes(root, command, archs, flags):
    unit, notes = compiled(root, command)
    translated = [flag for flag in unit.flags if flag not in LENIENCE]
    assert (" ".join(unit.archs), " ".join(translated)) == (archs, flags)
    assert "as if" not in notes
    if not command.startswith("clang"):
        assert unit.compiler is None
        assert f"`{command.split()[0]}`" in notes
        assert "clang's" in notes
    before = tree(root)
    device = ["-fopenmp", f"--offload-arch={unit.archs[0]}", "--offload-device-only", "-nogpulib"]
    output = ["-nogpuinc", "-Werror", "-S", "-emit-llvm", "-o", "-", unit.source]
    done = subprocess.run(
        [need("clang-19"), *unit.flags, *device, *output], cwd=root, capture_output=True, text=True
    )
    assert "__omp_offloading" in done.stdout, done.stderr
    assert tree(root) == before


def test_foreign_flags_that_are_left_out_are_named(root):
    _, notes = compiled(root, "gcc -fopenmp -foffload=nvptx-none -fipa-pta -Wall")
    assert "nothing like it: `-fipa-pta`." in notes


@pytest.mark.parametrize(
    ("built", "given", "lto"),
    [
        ("-flto", [], None),
        ("-foffload-lto=thin", [], True),
        ("-foffload-lto -fno-offload-lto", [], False),
        ("-foffload-lto", ["-fno-offload-lto"], False),
    ],
)
def test_the_lto_mode_is_the_builds_unless_the_user_says(root, built, given, lto):
    unit, _ = compiled(root, f"clang {OFFLOAD} {built}", flags=given)
    assert (unit.lto, unit.flags) == (lto, ())


def test_architectures_come_from_the_setting_then_the_flags_then_the_command(root):
    command, flags = "clang -fopenmp --offload-arch=sm_70", ["--offload-arch=sm_86"]
    assert compiled(root, command, flags=flags, arch=["sm_90"])[0].archs == ("sm_90",)
    assert compiled(root, command, flags=flags)[0].archs == ("sm_86",)
    unit, notes = compiled(root, "clang -fopenmp --offload-arch=native")
    assert unit.archs == ("sm_80",)
    assert "`native`" in notes
    assert compiled(root, "clang -fopenmp -fopenmp-targets=amdgcn")[0].archs == ("gfx90a",)
    assert compiled(root, "clang -fopenmp --offload-arch=../../x")[0].archs == ("sm_80",)


def test_the_users_compiler_is_required_and_the_builds_is_not(root):
    unit, _ = compiled(root, f"clang-19 {OFFLOAD}", compiler="clang-16")
    assert (unit.compiler, unit.compiler_required) == ("clang-16", True)
    unit, notes = compiled(root, f"/nowhere/clang {OFFLOAD}")
    assert (unit.compiler, unit.compiler_required) == (None, False)
    assert "`/nowhere/clang`" in notes


@pytest.mark.parametrize(
    ("command", "language"),
    [("clang", "c"), ("clang++-19", "c++"), ("clang -x c++", "c++"), ("g++ -xc", "c")],
)
def test_the_language_is_the_drivers(root, command, language):
    assert compiled(root, f"{command} {OFFLOAD}")[0].language is Language(language)


def test_a_precompiled_header_gives_way_to_its_text(root):
    write(root, {"p.h": "", "p.h.gch": "", "q.h": ""})
    unit, _ = compiled(root, f"clang {OFFLOAD} -Xclang -include -Xclang p.h -include q.h")
    assert " ".join(unit.flags) == f"-Xclang -include -Xclang {root}/p.h -include {root}/q.h"


@pytest.mark.parametrize("include", ["include", "include/openmpi"])
def test_an_mpi_wrapper_gives_its_headers_without_being_run(root, include):
    wrapper = script(root.parent / "mpi/bin/mpicc", root / "ran")
    write(root.parent, {f"mpi/{include}/mpi.h": ""})
    unit, _ = compiled(root, f"{wrapper} {OFFLOAD} -O2")
    assert unit.flags == ("-O2", "-isystem", f"{root.parent}/mpi/{include}", *LENIENCE)
    assert (unit.compiler, (root / "ran").exists()) == (None, False)


@given(st.text(alphabet="a-= \t\n'\"\\$é", max_size=20))
def test_commands_split_as_shlex_splits_them(text):
    def attempt(split):
        try:
            return split(text + "x")
        except ValueError:
            return None

    assert attempt(split_command) == attempt(shlex.split)
