"""What a database entry compiles is read from its command, and what is left out is named."""

import json

import pytest

from omp_lsp.model import UserError
from tests.project.helpers import MAIN, OFFLOAD, database, kernel, load, members, only_unit
from tests.support.tools import check_json, need, write

CC = f"clang-19 {OFFLOAD}"
CPU = "x86_64-pc-linux-gnu"
ON_CPU = f"clang-19 -fopenmp -fopenmp-targets={CPU}"


def entries(root, *pairs):
    """Each pair is an entry's `file` and its command."""
    listed = [{"directory": str(root), "file": file, "command": text} for file, text in pairs]
    write(root, {"compile_commands.json": json.dumps(listed)})


def sources(project):
    units = (unit for program in project.programs for unit in program.units)
    return [str(unit.source.relative_to(project.root)) for unit in units]


@pytest.mark.parametrize(
    "command",
    [
        f"{CC} a.c sub/b.c c.cpp -o app",
        f"{CC} -c a.c sub/b.c c.cpp",
        f"{CC} @files.rsp old.o libm.a -lm",
        f"echo CC a.c && {CC} -c a.c && {CC} -c c.cpp ; cd sub && ccache {CC} -c b.c",
    ],
    ids=["link", "objects", "response", "chain"],
)
@pytest.mark.parametrize("files", [["a.c"], ["a.c", "sub/b.c", "c.cpp"], ["app"]], ids=str)
def test_every_source_of_an_entry_is_compiled_once(root, command, files):
    write(root, {"a.c": MAIN, "sub/b.c": "", "c.cpp": "", "files.rsp": "a.c sub/b.c c.cpp"})
    entries(root, *((file, command) for file in files))
    project = load(root)
    assert (sources(project), project.notes) == (["a.c", "c.cpp", "sub/b.c"], ())


def test_each_linking_entry_is_a_program(root):
    write(root, {"x.c": MAIN, "y.c": MAIN, "both.c": "", "own.c": ""})
    entries(root, ("x.c", f"{CC} x.c both.c own.c -o one"), ("y.c", f"{CC} y.c both.c -o two"))
    assert members(load(root)) == {"one": ["both.c", "own.c", "x.c"], "two": ["both.c", "y.c"]}


def test_a_language_option_holds_for_the_sources_after_it(root):
    write(root, dict.fromkeys(["a.c", "b.c", "c.inc", "d.c", "e.o"], ""))
    entries(root, ("a.c", f"{CC} a.c -x c++ b.c c.inc -odd value e.o -x none d.c"))
    (program,) = load(root).programs
    languages = {unit.source.name: unit.language for unit in program.units}
    assert languages == {"a.c": "c", "b.c": "c++", "c.inc": "c++", "d.c": "c"}


@pytest.mark.parametrize("path", [".", "part.c"])
def test_a_unity_build_compiles_the_file_that_includes_the_others(root, path):
    write(root, {"all.c": '#include "part.c"\n#include "k.h"\n', "part.c": kernel(), "k.h": ""})
    entries(root, *((file, f"{CC} -c all.c") for file in ("part.c", "k.h")))
    project = load(root, path)
    assert (sources(project), project.notes) == (["all.c"], ())


def test_a_file_that_its_entry_does_not_compile_is_named(root):
    write(root, {"one/k.c": kernel("one"), "two/k.c": kernel("two")})
    entries(root, ("one/k.c", f"{CC} -c two/k.c"))
    project = load(root)
    assert sources(project) == ["two/k.c"]
    assert "lists `one/k.c` with a command that compiles another file" in project.notes[0]
    assert "one/k.c" in sources(load(root, "one/k.c"))


@pytest.mark.parametrize("given", ["", "-", "/tmp/gone/copy.c"])
def test_an_entry_whose_command_has_no_source_left_stands_for_its_file(root, given):
    write(root, {"a.c": kernel()})
    entries(root, ("a.c", f"{CC} -c {given}"))
    project = load(root)
    assert (sources(project), project.notes) == (["a.c"], ())


@pytest.mark.parametrize("start", [f"cd sub && {CC}", f"{CC} -working-directory sub"])
def test_a_command_may_change_its_folder(root, start):
    write(root, {"k.c": "", "sub/k.c": kernel()})
    entries(root, ("sub/k.c", f"{start} -Iinc -c k.c"))
    unit = only_unit(load(root))
    assert (unit.source, unit.flags) == (root / "sub/k.c", (f"-I{root}/sub/inc",))


def test_the_kernels_of_all_an_entrys_sources_are_reported(root):
    unity = 'typedef int cell;\n#include "part.c"\n'
    write(root, {"m.c": MAIN, "k.c": kernel("one"), "all.c": unity})
    write(root, {"part.c": kernel("two").replace("int *a", "cell *a")})
    entries(root, ("part.c", f"{need('clang-19')} -O2 {OFFLOAD} m.c k.c all.c -o app"))
    report = check_json(root, status=(0,))
    assert sorted(each["file"] for each in report["kernels"]) == ["k.c", "part.c"]


def test_programs_of_one_name_keep_their_names_when_one_is_chosen(root):
    write(root, {"one/main.c": kernel() + MAIN, "two/main.c": kernel() + MAIN})
    database(root, f"{CC} -c one/main.c", f"{CC} -c two/main.c")
    assert list(members(load(root))) == ["main", "main-2"]
    assert list(members(load(root, "two"))) == ["main-2"]
    assert list(members(load(root, focus=["two/main.c"]))) == ["main-2"]


@pytest.mark.parametrize(
    ("flags", "target"),
    [
        (f"-fopenmp-targets={CPU}", CPU),
        (f"-fopenmp-targets={CPU} -Xopenmp-target -march=native", CPU),
        ("--offload-targets=aarch64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"),
        ("-fopenmp-targets=ppc64le -Xopenmp-target=ppc64le -mcpu=pwr9", "ppc64le"),
    ],
)
def test_a_build_that_offloads_to_the_cpu_alone_says_so(root, flags, target):
    write(root, {"a.c": kernel()})
    database(root, f"clang-19 -fopenmp {flags} -c a.c")
    project = load(root)
    assert only_unit(project).archs == ("sm_80",)
    assert f"offload to the CPU alone (`{target}`)" in project.notes[0]


def test_the_users_flags_and_a_flags_file_may_offload_to_the_cpu(root):
    write(root, {"a.c": kernel()})
    assert CPU in load(root, flags=[f"-fopenmp-targets={CPU}"]).notes[0]
    write(root, {"compile_flags.txt": f"-fopenmp\n-fopenmp-targets={CPU}\n"})
    assert CPU in load(root).notes[0]


def test_a_cpu_beside_a_gpu_changes_nothing(root):
    write(root, {"a.c": kernel()})
    gpu = "-Xopenmp-target=nvptx64 -march=sm_70"
    database(root, f"{ON_CPU},nvptx64 {gpu} -Xopenmp-target={CPU} -march=native -c a.c")
    project = load(root)
    assert (only_unit(project).archs, project.notes) == (("sm_70",), ())


def test_what_offloads_to_the_cpu_is_no_part_of_a_gpu_build(root):
    write(root, {"gpu.c": kernel() + MAIN, "cpu.c": kernel() + MAIN})
    database(root, f"{CC} -c gpu.c", f"{ON_CPU} -c cpu.c")
    project = load(root)
    assert sources(project) == ["gpu.c"]
    assert f"compiles `cpu.c` to offload to the CPU alone (`{CPU}`)" in project.notes[0]
    with pytest.raises(UserError, match=CPU):
        load(root, "cpu.c")


def test_a_gpu_build_is_preferred_to_one_for_the_cpu(root):
    write(root, {"a.c": kernel()})
    database(root, f"{ON_CPU} -c a.c", folder="build")
    database(root, f"{CC} -DGPU -c a.c", folder="build-gpu")
    assert only_unit(load(root)).flags == ("-DGPU",)


@pytest.mark.parametrize(
    ("command", "text", "language"),
    [
        (f"flang {OFFLOAD} -c s.f90", "", "Fortran"),
        ("nvfortran -mp=gpu -gpu=cc80 -c s.F90", "", "Fortran"),
        ("gfortran -fopenmp -foffload=nvptx-none -x f95 -c s.txt", "", "Fortran"),
        ("ifx -qopenmp -fopenmp-targets=spir64 -c s.f", "", "Fortran"),
        ("ftn -h omp -c s.f90", "  !$OMP TARGET teams\n", "Fortran"),
        ("gfortran -fopenmp -c s.f90", "!$omp parallel\n", None),
        ("gfortran -c s.f90", "!$omp target\n", None),
        (f"{CC} -c s.hip", kernel(), "HIP"),
        (f"{CC} -c s.cu", "", None),
        (f"{CC} -c s.cppm", kernel(), "C++ module"),
        (f"{CC} -x c++-header s.h", kernel(), None),
    ],
)
def test_offloading_in_another_language_is_named(root, command, text, language):
    name = command.rpartition(" ")[2]
    write(root, {"a.c": kernel(), name: text})
    database(root, f"{CC} -c a.c", command)
    project = load(root)
    assert sources(project) == ["a.c"]
    said = [f"The build offloads the {language} code in `{name}`"] if language else []
    assert [note.partition(",")[0] for note in project.notes] == said


def test_a_build_of_fortran_alone_is_refused_for_that_reason(root):
    write(root, {"s.f90": ""})
    database(root, f"flang {OFFLOAD} -c s.f90")
    with pytest.raises(UserError, match=r"offloads Fortran code, such as `s\.f90`"):
        load(root)
