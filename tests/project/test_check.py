"""Whole projects through the real command and the real compiler."""

import json
import subprocess

import pytest

from omp_lsp.disk.reading import SOURCE_LIMIT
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


@pytest.mark.parametrize("clang", ["clang-16", "clang-22"])
def test_what_gcc_12_only_warns_of_is_no_error_in_a_gcc_build(root, clang):
    write(root, {"old.c": kernel() + "count(char *s) { int n = s; return later(n); }\n"})
    database(root, "gcc -O2 -fopenmp -foffload=nvptx-none -c old.c")
    assert len(check_json(root, "--compiler", need(clang), status=(0,))["kernels"]) == 1


def test_each_program_is_compiled_by_the_clang_that_builds_it(root):
    mark = "#if __clang_major__ == {}\n{}#endif\nint main(void) {{ return 0; }}\n".format
    versions = {"old.c": 16, "new.c": 22}
    write(root, {name: mark(version, kernel()) for name, version in versions.items()})
    database(root, *(f"{need(f'clang-{v}')} -O2 {OFFLOAD} -c {n}" for n, v in versions.items()))
    found = verdicts(check_json(root, status=(0,)))
    assert found == [("new", "new.c", "spmd"), ("old", "old.c", "spmd")]


def test_a_finding_names_the_architectures_that_it_holds_for(root):
    write(root, {name: SOURCES[name] for name in ("include/weight.h", "lib/weight.c", "step.c")})
    # With no LTO flag, clang links AMD's device code with LTO and NVIDIA's without.
    command = f"clang-19 -O2 {OFFLOAD} --offload-arch=gfx90a -Iinclude -c"
    database(root, f"{command} step.c", f"{command} lib/weight.c")
    report = check_json(root, "--no-fixes", status=(1,))
    modes = {each["arch"]: each["mode"] for each in report["kernels"]}
    assert modes == {"sm_80": "generic", "gfx90a": "spmdized"}
    assert {tuple(each["archs"]) for each in report["diagnostics"]} == {("sm_80",)}
    assert "(only on sm_80) [OMP121]" in omp_lsp(root, "check", "--format", "concise").stdout


def test_a_header_is_analyzed_through_the_file_that_includes_it(root):
    files = {
        "inc/run.h": kernel("NAME").replace("= i;", "= i * FACTOR;"),
        "a.c": '#define NAME from_a\n#include "run.h"\n' + kernel("own"),
        "b.c": kernel("other"),
        "flags.rsp": f"-O2 {OFFLOAD} -Werror -Iinc '-DFACTOR=(1 + 1)' -MD -MF a.d",
    }
    write(root, files)
    command = "ccache clang-19 @flags.rsp -o out.o -c"
    database(root, f"{command} a.c", f"{command} a.c", f"{command} b.c")
    before = tree(root)
    (found,) = check_json(root, "inc/run.h", status=(0,))["kernels"]
    assert (found["file"], found["line"], found["function"]) == ("inc/run.h", 2, "from_a")
    assert tree(root) == before


def test_compile_flags_txt_reaches_the_compiler(root):
    write(root, {"a.c": kernel().replace("= i;", "= N;"), "compile_flags.txt": "-DN=3\n"})
    assert [each["mode"] for each in check_json(root, status=(0,))["kernels"]] == ["spmd"]


def test_names_that_are_not_ascii_work_in_an_ascii_locale(root):
    entry = f'{{"file": "zoë.c", "command": "clang-19 -O2 {OFFLOAD} -Iüber -c zoë.c"}}'
    files = {"zoë.c": '#include "k.h"\n', "über/k.h": kernel()}
    write(root, files | {"compile_commands.json": f"[{entry}]"})
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = omp_lsp(root, "check", env=ascii_only)
    assert (done.returncode, "1 kernel: 1 SPMD" in done.stdout) == (0, True), done.stdout


def test_a_source_past_a_limit_fails_the_run_and_hides_no_other(root):
    write(root, {"a.c": kernel("a"), "b.c": kernel("b"), "loop.rsp": "@loop.rsp"})
    with (root / "huge.c").open("wb") as huge:
        huge.truncate(SOURCE_LIMIT + 1)
    command = f"clang-19 -O2 {OFFLOAD} -c"
    database(root, f"{command} a.c", f"{command} huge.c", f"{command} @loop.rsp b.c")
    report = check_json(root, status=(2,))
    assert [each["file"] for each in report["kernels"]] == ["a.c"]
    said = {each["file"]: each["message"] for each in report["diagnostics"]}
    assert ("32 MiB" in said["huge.c"], "includes itself" in said["loop.rsp"]) == (True, True)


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


def test_a_header_that_a_configured_build_lacks_may_be_generated(tmp_path):
    source = '#include "version.h"\nint main(void) {\n#pragma omp target\n  ;\n}\n'
    [without] = check_json(write(tmp_path, {"main.c": source}), status=[2])["diagnostics"]
    assert "supply a `compile_commands.json`" in without["message"]
    command = "clang-19 -O2 -fopenmp --offload-arch=sm_80 -Igenerated -c main.c"
    database = json.dumps([{"directory": str(tmp_path), "file": "main.c", "command": command}])
    write(tmp_path, {"compile_commands.json": database})
    [error] = check_json(tmp_path, status=[2])["diagnostics"]
    assert "the build may generate it, so build the project once" in error["message"]
    assert "compile_commands.json" not in error["message"]
    assert not check_json(write(tmp_path, {"generated/version.h": ""}))["failed"]
