"""Projects without a database."""

import os

import pytest

from omp_lsp.model import Language, Severity, UserError
from tests.project.helpers import MAIN, kernel, load, members, only_unit
from tests.support.tools import write


def test_the_sources_form_one_program_at_o2(root):
    skipped = [".git/x.c", "b/CMakeFiles/x.c", "node_modules/x.c", "env/pyvenv.cfg", "env/x.c"]
    write(root, {"a.c": "", "src/b.cpp": "", "include/h.h": "", **dict.fromkeys(skipped, "")})
    (root / "loop").symlink_to(root)
    project = load(root, flags=["-std=c++17", "-O3"], buffers={"new.c": "", "../far.c": ""})
    assert members(project) == {"project": ["a.c", "new.c", "b.cpp"]}
    first, _, last = project.programs[0].units
    assert first.flags == ("-O2", f"-I{root}/include", "-O3")
    assert (last.language, last.flags[-2], last.lto) == (Language.CXX, "-std=c++17", None)
    assert (last.archs, project.shown) == (("sm_80",), ())
    assert "`sm_80`" in project.notes[0]


def test_each_main_is_a_program_that_shares_the_rest(root):
    write(root, {"a/main.c": MAIN, "b/main.c": MAIN, "odd name'.c": MAIN, "lib.c": kernel()})
    assert members(load(root)) == {
        "main": ["main.c", "lib.c"],
        "main-2": ["main.c", "lib.c"],
        "odd_name_": ["lib.c", "odd name'.c"],
    }


def test_rival_definitions_go_to_the_nearest_main(root):
    write(root, {"a/x.c": MAIN, "a/k1.c": kernel(), "b/y.c": MAIN, "b/k2.c": kernel()})
    assert members(load(root)) == {"x": ["k1.c", "x.c"], "y": ["k2.c", "y.c"]}


def test_a_main_for_self_tests_counts_only_when_it_is_compiled(root):
    write(root, {"app.c": MAIN, "lib.c": f"#ifdef SELF_TEST\n{MAIN}#endif\n"})
    assert members(load(root)) == {"app": ["app.c", "lib.c"]}
    assert list(members(load(root, flags=["-DSELF_TEST"]))) == ["app", "lib"]


def test_an_included_or_linked_source_counts_once(root):
    write(root, {"app.c": f'#include "part.c"\n{MAIN}', "part.c": kernel()})
    (root / "again.c").symlink_to("app.c")
    assert members(load(root)) == {"app": ["app.c"]}


def test_only_the_named_sources_are_taken(root):
    write(root, {"a.c": MAIN, "b.c": "", "c.c": ""})
    assert members(load(root, "a.c", "b.c")) == {"a": ["a.c", "b.c"]}


@pytest.mark.parametrize("header", ["k.h", "include/k.h"])
def test_a_header_is_analyzed_through_a_file_that_really_includes_it(root, header):
    decoy = f'// #include "k.h"\n#if 0\n#include "k.h"\n#endif\n{MAIN}'
    write(root, {header: kernel(), "k.c": decoy, "m.h": '#include "k.h"'})
    write(root, {"user.c": f'#include "m.h"\n{MAIN}'})
    project = load(root, header)
    assert (members(project), project.shown) == ({"user": ["user.c"]}, (root / header,))


@pytest.mark.parametrize(
    ("path", "code", "cause"),
    [
        (".", "no-kernels", "holds no C or C\\+\\+ sources"),
        ("k.h", "no-kernels", "no source includes it"),
        ("gone.c", "toolchain", "does not exist"),
    ],
)
def test_nothing_to_analyze_is_an_error(root, path, code, cause):
    with pytest.raises(UserError, match=cause) as raised:
        load(write(root, {"k.h": kernel()}), path)
    assert raised.value.code == code


def test_an_oversized_or_special_source_is_reported_and_left_out(root):
    write(root, {"a.c": '#include "pipe.c"\n', "big.c": ""})
    os.truncate(root / "big.c", 33 << 20)
    os.mkfifo(root / "pipe.c")
    project = load(root, "a.c", "big.c", "pipe.c")
    assert only_unit(project).source.name == "a.c"
    big, pipe = project.findings
    assert (big.severity, big.span.path) == (Severity.ERROR, root / "big.c")
    assert "32 MiB" in big.message
    assert "not a regular file" in pipe.message


def test_the_programs_setting_overrides_and_loses_no_source(root):
    write(root, dict.fromkeys(["a.c", "b.c", "c.c"], MAIN) | {"lib/x/u.c": "", "lib/v.c": ""})
    programs = {"one": ["a.c", "lib/**/u.c"], "two": ["b.*", "lib"], "none": ["*/a.c"]}
    project = load(root, programs=programs)
    assert members(project) == {"one": ["a.c", "u.c"], "two": ["b.c", "v.c", "u.c"], "c": ["c.c"]}
    assert any("`none`" in note for note in project.notes)


def test_compile_flags_txt_gives_every_source_its_flags(root):
    flags = (
        "\ufeff# GPU\r\n-fopenmp\r\n--offload-arch=sm_90\r\n\r\n-O1 \r\n-I\r\nmy inc\r\n-D A=b c"
    )
    write(root, {"compile_flags.txt": flags.encode(), "src/a.c": MAIN, "b.c": ""})
    project = load(root, "src/a.c")
    unit = project.programs[0].units[0]
    assert (members(project), project.shown) == ({"a": ["b.c", "a.c"]}, (root / "src/a.c",))
    assert unit.flags == ("-O1", f"-I{root}/my inc", "-DA=b c")
    assert (unit.archs, unit.lto) == (("sm_90",), None)
    assert project.inputs == (root / "compile_flags.txt",)


def test_compile_flags_txt_for_an_editor_keeps_the_defaults(root):
    unit = only_unit(load(write(root, {"compile_flags.txt": "-xc++ -Wall", "a.c": ""})))
    assert (unit.flags, unit.lto, unit.language) == (("-O2", "-Wall"), None, Language.CXX)
