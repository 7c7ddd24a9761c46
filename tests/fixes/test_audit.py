"""`false-assumption` and `ignored-assumption`, with the fixes that remove and respell."""

import pytest

from omp_lsp.model import Safety, Severity
from tests.fixes.helpers import assumes, device, kernel, library, per_thread

AMENABLE = '[[omp::assume("ompx_spmd_amenable")]]'
GNU = '__attribute__((assume("ompx_spmd_amenable")))'
COUNTS = device("static int issued;\nint next() { return ++issued; }")
PURE = device("int next() { return 1; }")
USE = kernel("w = next();")


def test_a_false_assumption_shows_its_witness_and_never_comes_back(program):
    files = library(
        f"{AMENABLE} int next();",
        "static int issued;\nstatic int bump() { return ++issued; }\nint next() { return bump(); }",
        USE,
        ".cpp",
    )
    work = program(files)
    finding = work.finding("false-assumption")
    assert (finding.severity, work.words(finding.span)) == (Severity.ERROR, AMENABLE)
    assert [(r.span.path.name, r.span.line, r.message) for r in finding.related] == [
        ("library.cpp", 5, "calls `bump`"),
        ("library.cpp", 4, "writes the global `issued`"),
    ]
    (fix,) = work.fixes("false-assumption")
    assert (
        fix.title == "Remove `ompx_spmd_amenable` from `next`: the kernel in `step` turns generic"
    )
    assert work.apply(fix)["api.h"] == files["api.h"].replace(f"{AMENABLE} ", "")
    assert work.fixes("OMP121") == ()
    assert "do not mark it" in work.finding("OMP121").message
    work.fix(unsafe=True)
    assert "amenable" not in work["api.h"]
    assert work.real_modes("main.cpp") == ["generic"]


@pytest.mark.parametrize(
    ("before", "stands_on", "after"),
    [
        (
            assumes("ext_spmd_amenable", "int fine();\nint next();"),
            "next",
            assumes("ext_spmd_amenable", "int fine();") + "int next();\n",
        ),
        ("#pragma omp assumes ext_spmd_amenable\nint next();\n", "next", "int next();\n"),
        (assumes("ext_spmd_amenable", '#include "next.h"'), "next", '#include "next.h"\n'),
        (
            f"#define PURE {AMENABLE}\nPURE int next();\n",
            "PURE",
            f"#define PURE {AMENABLE}\nint next();\n",
        ),
    ],
    ids=["block", "whole file", "block around an include", "macro"],
)
def test_removal(program, before, stands_on, after):
    work = program({"next.h": "int next();\n", "main.cpp": before + USE, "next.cpp": COUNTS})
    assert work.words(work.finding("false-assumption").span) == stands_on
    (fix,) = work.fixes("false-assumption")
    assert fix.safety is Safety.SAFE
    assert work.apply(fix)["main.cpp"] == after + USE


def test_the_amenable_assumption_is_false_of_malloc(program):
    source = assumes("ext_spmd_amenable", "#include <stdlib.h>") + kernel("w = (long)malloc(n);")
    work = program({"main.c": source})
    assert "`malloc` allocates" in work.finding("false-assumption").message
    work.fix(unsafe=True)
    assert "assumes" not in work["main.c"]


def test_a_lambda_is_audited(program):
    use = kernel(f"auto next = [] {AMENABLE} () {{ return ++issued; }}; w = next();")
    work = program({"main.cpp": device("int issued;") + use})
    (fix,) = work.fixes("false-assumption")
    assert "assume" not in work.apply(fix)["main.cpp"]
    assert work.codes == ["unsafe-conversion"], "which the false promise had hidden"


def test_a_fix_is_audited_once_the_definition_changes(program):
    files = library(
        "void fill(double *p);",
        "void fill(double *p) { *p = 1; }",
        per_thread("double x; fill(&x); w = x;"),
        ".cpp",
    )
    work = program(files)
    work.fix()
    changed = work["library.cpp"].replace("*p = 1;", "static double *last; last = p;")
    (work.folder / "library.cpp").write_text(changed)
    assert work.analyze().codes == ["data-race", "false-assumption", "false-assumption"]
    assert work.fix() == ["Remove `CLANG_NOESCAPE` from `fill`"]
    assert "void fill(double *p);" in work["api.h"]
    assert work.codes == ["OMP112", "OMP113", "data-race"]


@pytest.mark.parametrize(
    ("name", "compiler", "declaration"),
    [
        ("main.cpp", "clang-19", '[[omp::assume("omp_spmd_amenable")]] int next();\n'),
        ("main.cpp", "clang-19", '[[omp::assume("ompx_spmd_amendable")]] int next();\n'),
        (
            "main.cpp",
            "clang-19",
            '#define A(x) [[omp::assume(x)]]\nA("spmd_amenable") int next();\n',
        ),
        ("main.cpp", "clang-19", '#define A [[omp::assume("omp_spmd_amenable")]]\nA int next();\n'),
        ("main.cpp", "clang-16", f"{AMENABLE} int next();\n"),
        ("main.c", "clang-19", f"{AMENABLE} int next();\n"),
        ("main.c", "clang-19", f"#define PURE {AMENABLE}\nPURE int next();\n"),
        ("main.c", "clang-19", assumes("ext_ompx_spmd_amenable", '#include "next.h"')),
        ("main.c", "clang-19", assumes("ompx_spmd_amenable", "int next();")),
    ],
    ids=["old", "typo", "argument", "macro", "16", "C23", "C23 macro", "prefix", "clause"],
)
def test_an_ignored_assumption_is_respelled(program, name, compiler, declaration):
    work = program({name: declaration + USE, "next.h": "int next();\n"}, compiler=compiler)
    assert work.finding("ignored-assumption").severity is Severity.WARNING
    (fix,) = work.fixes("ignored-assumption")
    assert fix.safety is Safety.UNSAFE
    assert "becomes SPMD (you promise that all threads may run it)" in fix.title
    assert work.apply(fix).codes == []
    assert work.real_modes(name) == ["spmdized"]


def test_what_an_ignored_assumption_would_claim_decides_its_fix(program):
    main = '[[omp::assume("omp_spmd_amenable")]] int next();\n' + USE
    work = program({"main.cpp": main, "next.cpp": PURE})
    assert [fix.safety for fix in work.fixes("ignored-assumption")] == [Safety.SAFE]
    work = program({"main.cpp": main, "next.cpp": COUNTS})
    (fix,) = work.fixes("ignored-assumption")
    assert work.apply(fix)["main.cpp"] == "int next();\n" + USE


@pytest.mark.parametrize(
    ("name", "compiler", "declaration"),
    [
        ("main.c", "clang-19", f"{GNU} int next();\n"),
        ("main.cpp", "clang-22", f"int next() {GNU};\n"),
        ("main.c", "clang-22", f"#define PURE {GNU}\nPURE int next();\n"),
        ("main.cpp", "clang-19", f"#define PURE {GNU}\nPURE int next();\n"),
        ("main.cpp", "clang-19", AMENABLE.replace("omp::", "clang::") + " int next();\n"),
        ("main.c", "clang-16", f"{AMENABLE} int next();\n"),
    ],
    ids=["C", "C++", "C macro", "C++ macro", "clang::", "C23 on 16"],
)
def test_a_rejected_spelling_is_respelled(program, name, compiler, declaration):
    work = program({name: declaration + USE}, compiler=compiler)
    assert work.codes == ["compile-error", "ignored-assumption"]
    (title,) = work.fix()
    assert title.endswith("the file compiles")
    assert work.real_modes(name) == ["spmdized"]


def test_another_error_is_not_blamed_on_a_spelling(program):
    macro = f"#if __clang_major__ < 19\n#define PURE {GNU}\n#else\n#define PURE\n#endif\n"
    work = program({"main.c": macro + "PURE int next();\n" + kernel("w = next() +;")})
    assert work.codes == ["compile-error"]


def test_what_is_not_ours_is_left_alone(program):
    source = f"""
[[omp::assume("my_tool_hint,ompx_spmd_amenable,omp_no_openmp_routines")]] int next();
#if __clang_major__ < 19
{GNU}
#endif
int unused(); // {GNU}
"""
    assert program({"main.cpp": source + USE}).codes == []


def test_two_false_assumptions_in_one_place_are_two_findings_with_a_fix_each(program):
    both = assumes("ext_spmd_amenable no_openmp", "int next();")
    body = "static int issued;\nint next() { return ++issued + omp_get_thread_num(); }"
    work = program({"main.cpp": both + USE, "next.cpp": "#include <omp.h>\n" + device(body)})
    findings = work.findings("false-assumption")
    assert len({finding.span for finding in findings}) == 1
    assert sorted(finding.subject for finding in findings) == [
        "omp_no_openmp",
        "ompx_spmd_amenable",
    ]
    assert (
        len({work.fixes("false-assumption", finding.subject)[0].edits for finding in findings}) == 2
    )
