import json
import shutil

import pytest

from omp_lsp.model import Severity, Snapshot, UserError
from omp_lsp.project import ProjectLoader
from tests.benchmarks.shapes import with_host_entries
from tests.project.helpers import MAIN, OFFLOAD, database, kernel, load, members, only_unit
from tests.support.tools import write

CC = f"clang-19 {OFFLOAD}"


def test_arguments_relative_paths_and_nested_response_files(root):
    entry = {
        "directory": "obj",
        "file": "../../é 'a'.c",
        "arguments": ["clang", "@a.rsp", "-DQ=\"'"],
    }
    write(root, {"é 'a'.c": "", "build/compile_commands.json": json.dumps([entry])})
    write(root, {"build/obj/a.rsp": f"{OFFLOAD}\r\n@b.rsp", "build/obj/b.rsp": '-I"../x y"'})
    unit = only_unit(load(root))
    assert (unit.source, unit.directory) == (root / "é 'a'.c", root / "build/obj")
    assert unit.flags == (f"-I{root}/build/x y", "-DQ=\"'")


@pytest.mark.parametrize("folder", [".", "build", "build-gpu", "build/release"])
def test_the_database_is_found_from_a_folder_below(root, folder):
    write(root, {"src/a.c": ""})
    database(root, f"{CC} -DFOUND -c src/a.c", folder=folder)
    project = load(root / "src")
    assert only_unit(project).flags == ("-DFOUND",)
    assert project.inputs == (root / folder / "compile_commands.json",)


def test_of_several_builds_one_that_offloads_is_taken_unless_one_is_named(root):
    write(root, {"a.c": ""})
    database(root, "clang -DCPU -c a.c", folder="build")
    database(root, f"{CC} -DGPU -c a.c", folder="build-gpu")
    assert only_unit(load(root)).flags == ("-DGPU",)
    assert only_unit(load(root, database="build")).flags == ("-DCPU",)
    with pytest.raises(UserError, match="does not exist"):
        load(root, database="nowhere")


def test_a_neighbours_build_folder_is_not_ours(root):
    write(root.parent, {"project/a.c": "", "other/b.c": ""})
    database(root.parent, f"{CC} -DOTHER -c other/b.c", folder="build-other")
    assert only_unit(load(root)).flags == ("-O2",)


def test_a_build_folder_stands_for_the_build_but_a_copy_not_for_its_original(root):
    write(root, {"a.c": MAIN})
    database(root, f"{CC} -c a.c", folder="build")
    project = load(root / "build")
    assert (only_unit(project).source, project.shown) == (root / "a.c", ())
    copy = shutil.copytree(root, root.parent / "copy")
    assert only_unit(load(copy)).source == copy / "a.c"


def test_one_named_file_loads_its_programs_and_shows_itself_with_its_kernels(root):
    write(root, {"x.c": f'#include "k.h"\n{MAIN}', "k.h": kernel(), "y.c": MAIN, "lib.c": ""})
    database(root, *(f"{CC} -c {name}.c" for name in ("x", "y", "lib")))
    project = load(root, "x.c")
    assert members(project) == {"x": ["lib.c", "x.c"]}
    assert project.shown == (root / "x.c", root / "k.h")
    assert list(members(load(root, "lib.c"))) == ["x", "y"]
    assert list(members(load(root, "k.h"))) == ["x"]


def test_a_file_listed_twice_is_never_twice_in_one_program(root):
    write(root, {"m.c": MAIN, "k.c": kernel()})
    same = [f"{CC} -DA -o k.o -c k.c", f"{CC} -DA -MD -o k2.o -c k.c", "clang -MM k.c"]
    database(root, f"{CC} -DA -c m.c", *same)
    assert members(load(root)) == {"m": ["k.c", "m.c"]}
    database(root, f"{CC} -DA -c m.c", *same, f"{CC} -DB -c k.c")
    flags = [[unit.flags for unit in program.units] for program in load(root).programs]
    assert flags == [[("-DA",), ("-DA",)], [("-DB",), ("-DA",)]]


@pytest.mark.parametrize("place", ["CMakeFiles/{}.dir", "{}.p"])
def test_output_paths_tell_targets_apart(root, place):
    targets = {"x.c": "one", "x2.c": "one", "y.c": "two", "lib.c": "lib"}
    write(root, {"x.c": MAIN, "x2.c": "", "y.c": MAIN, "lib.c": ""})
    database(root, *(f"{CC} -o {place.format(t)}/{s}.o -c {s}" for s, t in targets.items()))
    assert members(load(root)) == {"one": ["lib.c", "x.c", "x2.c"], "two": ["lib.c", "y.c"]}


def test_a_source_that_the_database_lacks_borrows_the_nearest_flags(root):
    write(root, {"app/m.c": MAIN, "lib/l.c": "", "lib/new.cpp": kernel()})
    database(root, f"{CC} -DAPP -c app/m.c", f"{CC} -DLIB -std=c11 -c lib/l.c")
    for project in (load(root, "lib/new.cpp"), load(root, focus=["lib/new.cpp"])):
        assert members(project) == {"new": ["m.c", "l.c", "new.cpp"]}
        assert project.programs[0].units[-1].flags == ("-DLIB",)
        assert "lacks `lib/new.cpp`, so the flags are those of `lib/l.c`" in project.notes[0]
    assert members(load(root)) == {"m": ["m.c", "l.c"]}


def test_other_languages_host_code_and_stale_entries_are_left_out(root):
    others = ["f.f90", "g.cu", "s.S"]
    write(root, {"a.c": kernel(), "m.c": MAIN, "host.c": kernel("host"), "hip.cpp": ""})
    write(root, dict.fromkeys(others, ""))
    commands = [f"{CC} -c {name}" for name in ("a.c", "gone.c", *others)]
    host = ["clang -c m.c", "clang -fopenmp -c host.c", f"{CC} -x hip hip.cpp", "clang -cc1 a.c"]
    database(root, *commands, *host)
    project = load(root)
    assert (members(project), project.findings) == ({"m": ["a.c"]}, ())
    stale, fortran, left_out = project.notes
    assert "Fortran code in `f.f90`" in fortran
    assert "`gone.c`" in stale
    assert "compiles `host.c` without offloading" in left_out


@pytest.mark.parametrize(("command", "codes"), [("gcc -fopenmp", []), ("clang", ["no-kernels"])])
def test_a_build_that_names_no_target_is_analyzed_as_if_it_did(root, command, codes):
    write(root, {"a.c": kernel()})
    database(root, f"{command} -O2 -c a.c")
    project = load(root)
    assert only_unit(project).archs == ("sm_80",)
    assert "as if offloading were on" in project.notes[0]
    assert [finding.code for finding in project.findings] == codes
    assert load(root, arch=["sm_90"]).findings == ()


GOOD = '{"directory": ".", "file": "a.c", "command": "cc a.c"}'


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, "empty"),
        (f"[\n{GOOD},\n{{", 3, "not valid JSON"),
        (GOOD, 1, "not a list"),
        ("[]", 1, "make clean"),
        ("[" * 100_000, 1, "too large"),
        (f"[\n{GOOD},\n\n 7]", 4, "entry 2: it is not an object"),
        (f'[{GOOD},\n{{"command": "cc"}}]', 2, "`file` is missing"),
        ('[\n{"file": "a.c", "arguments": "cc"}]', 2, "list of strings"),
        ('[\n{"file": "a.c", "command": "cc\u00a0a.c"}]', 2, "one word"),
        ('[\n{"file": "a.c", "command": "cc \'a.c"}]', 2, "never closed"),
        ('[\n{"file": "a\\u0000.c", "command": "cc"}]', 2, "character"),
        ('[{"file": "/moved/a.c", "command": "cc"}]', 1, "/moved/a.c"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_database_gets_its_name_line_and_cause(root, text, line, cause):
    with pytest.raises(UserError, match=cause) as raised:
        load(write(root, {"a.c": "", "compile_commands.json": text.encode()}))
    assert "compile_commands.json" in raised.value.message
    assert (raised.value.span.path, raised.value.span.line) == (
        root / "compile_commands.json",
        line,
    )


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "no such file"),
        ({"0": "@0"}, "includes itself"),
        ({str(n): f"@{n + 1}" for n in range(20)}, "more than 16 deep"),
        ({str(n): f"@{n + 1} " * 50 for n in range(9)} | {"9": "-O2"}, "100,000 words"),
    ],
)
def test_a_bad_response_file_fails_its_unit_alone(root, files, cause):
    write(root, {"a.c": "", "b.c": "", **files})
    database(root, f"{CC} @0 -c a.c", f"{CC} -c b.c")
    project = load(root)
    (finding,) = project.findings
    assert (only_unit(project).source.name, finding.severity) == ("b.c", Severity.ERROR)
    assert cause in finding.message


def test_an_oversized_database_is_refused_unread(root):
    with open(write(root, {"a.c": ""}) / "compile_commands.json", "wb") as file:
        file.truncate(513 << 20)
    with pytest.raises(UserError, match="512 MiB"):
        load(root)


def test_many_host_programs_do_not_each_list_the_shared_files(tmp_path):
    def listed(count):
        folder = with_host_entries(tmp_path.resolve() / str(count), count)
        project = ProjectLoader().load(Snapshot((folder,), folder))
        assert [(each.name, len(each.units)) for each in project.programs] == [("app", 4)]
        programs = (*project.programs, *project.host_programs)
        units = [unit.source for each in programs for unit in each.host_units]
        assert len(set(units)) == count
        return len(units)

    assert listed(800) <= 2 * 800
