"""Whole projects through the real command and the real compiler."""

import subprocess

from tests.project.builds import SOURCES, bear, cmake
from tests.project.helpers import OFFLOAD, database, kernel, script, tree
from tests.support.tools import check_json, need, omp_lsp, write


def verdicts(report):
    return sorted((each["program"], each["file"], each["mode"]) for each in report["kernels"])


def test_one_source_has_a_verdict_in_each_cmake_program(root):
    cmake(root, file_api=True)
    before = tree(root)
    report = check_json(root, status=(1,))
    assert verdicts(report) == [("quick", "step.c", "spmdized"), ("tardy", "step.c", "generic")]
    assert "noisy.c" in {each["file"] for each in report["diagnostics"]}
    assert tree(root) == before


def test_a_make_build_recorded_by_bear(root):
    bear(root)
    before = tree(root)
    assert verdicts(check_json(root, "step.c", status=(0,))) == [("fast", "step.c", "spmdized")]
    assert tree(root) == before


def test_the_builds_own_lto_mode_decides(root):
    write(root, SOURCES)
    command = f"clang-19 -O2 {OFFLOAD} -fno-offload-lto -Iinclude -c"
    database(root, f"{command} step.c", f"{command} lib/weight.c")
    assert [each["mode"] for each in check_json(root)["kernels"]] == ["generic"]


def test_other_vendors_builds_get_clangs_verdict(root):
    commands = {
        "g.c": "gcc -O2 -fopenmp -foffload=nvptx-none=-misa=sm_75 -fno-tree-vrp",
        "n.cpp": "nvc++ -mp=gpu -gpu=cc90 -Minfo=mp -fast --c++17",
        "i.cpp": "icpx -fiopenmp -fopenmp-targets=spir64 -fp-model=precise",
        "a.c": "amdclang -O2 -fopenmp --offload-arch=gfx90a -fopenmp-target-fast",
    }
    write(root, {name: kernel() + "int main(void) { return 0; }\n" for name in commands})
    database(root, *(f"{command} -c {name}" for name, command in commands.items()))
    kernels = check_json(root, status=(0,))["kernels"]
    archs = {each["file"]: each["arch"] for each in kernels}
    assert archs == {"g.c": "sm_75", "n.cpp": "sm_90", "i.cpp": "sm_80", "a.c": "gfx90a"}
    done = omp_lsp(root, "check", "g.c")
    assert "verdict is clang's" in " ".join((done.stdout + done.stderr).split())


def test_a_cloned_project_runs_none_of_its_code_until_it_is_trusted(root):
    canary = root.parent / "ran"
    for program in ("tools/clang", "tools/ccache", "tools/mpicc", "cuda/bin/ptxas"):
        script(root / program, canary)
    plugin = f'int creat(); __attribute__((constructor)) void f() {{ creat("{canary}", 0600); }}'
    build = [need("gcc"), "-shared", "-fPIC", "-xc", "-", "-o", root / "p.so"]
    subprocess.run(build, input=plugin, text=True, check=True)
    write(root, {f"{name}.c": kernel(name) for name in "abc"} | {"x": "x -load ./p.so"})
    flags = f"{OFFLOAD} -O2 -fplugin=./p.so -Wp,-load,./p.so -I@x -Bcuda/bin --cuda-path=cuda -c"
    compilers = {"a.c": "tools/clang", "b.c": "tools/ccache clang-19", "c.c": "tools/mpicc"}
    database(root, *(f"{compiler} {flags} {name}" for name, compiler in compilers.items()))
    assert len(check_json(root, status=(0,))["kernels"]) == 3
    omp_lsp(root, "build")
    write(root, {".omp-lsp.toml": 'compiler = "tools/clang"'})
    assert omp_lsp(root, "check").returncode == 2
    assert not canary.exists()
    omp_lsp(root, "check", "--trust-project")
    assert canary.exists()
