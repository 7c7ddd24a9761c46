"""Where the remarks that are passed on from LLVM stand."""

from dataclasses import replace

import pytest

from tests.engine.programs import LOOP, NO_LTO, covered, kernel, on_device
from tests.engine.test_rule_pages import section

EMPTY_REGION = "void wake(void) {\n#pragma omp parallel\n{}\n}\n"


def places(analysis):
    root = analysis.snapshot.root
    found = analysis.report.findings
    return [(str(f.span.path.relative_to(root)), f.span.line, covered(f.span)) for f in found]


@pytest.mark.parametrize(("code", "name"), [("OMP100", "warm_up"), ("OMP140", "gain")])
def test_a_remark_on_a_function_stands_on_its_name(analyze, code, name):
    analysis = analyze(section(code, "Example")[1], NO_LTO, select=(code,))
    assert [words for _, _, words in places(analysis)] == [name]


@pytest.mark.parametrize("name", ["part.c", "größe.c"])
def test_files_of_one_name_each_keep_their_own_remarks(analyze, name):
    helper = on_device("int other(void) { return 1; }")
    levels = "int other(void);\n" + section("OMP170", "Example")[1].replace("+ 1", "+ other()")
    analysis = analyze({f"a/{name}": helper + "\n" * 20, f"b/{name}": levels}, select=("OMP170",))
    assert {(file, words) for file, _, words in places(analysis)} == {
        (f"b/{name}", "omp_get_level")
    }


def test_the_hosts_remarks_cover_unsaved_text_and_files_with_no_kernel(engine, snapshot):
    files = {"main.c": kernel("step", LOOP), "threads.c": EMPTY_REGION}
    request = snapshot(files, select=("OMP160",))
    assert places(engine.analyze(request)) == [("threads.c", 2, "#pragma omp parallel")]
    edited = replace(request, buffers={request.root / "threads.c": b"\n" + EMPTY_REGION.encode()})
    assert [f.span.line for f in engine.analyze(edited).report.findings] == [3]
    assert engine.analyze(snapshot(files)).report.findings == ()


@pytest.mark.parametrize(
    ("first", "second"), [("x/util.h", "y/util.h"), ("主.h", "计算.h")], ids=["folder", "bytes"]
)
def test_headers_of_like_names_each_keep_their_own_remarks(analyze, first, second):
    main = f'#include "{first}"\n#include "{second}"\n' + kernel("step", LOOP)
    files = {"main.c": main, first: "int a;\nint b;\nint c;\n", second: EMPTY_REGION}
    assert places(analyze(files, select=("OMP160",))) == [(second, 2, "#pragma omp parallel")]


@pytest.mark.parametrize("code", ["OMP160", "OMP170"])
def test_a_remark_follows_a_line_directive(analyze, code):
    source = section(code, "Example")[1]
    plain = places(analyze("// made\n" + source, select=(code,)))
    assert plain
    assert places(analyze('#line 100 "made.y"\n' + source, select=(code,))) == plain
