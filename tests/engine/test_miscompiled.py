"""`miscompiled`, held against the IR of clang's own build."""

import re

import pytest

from tests.engine.builds import errors, main, tokens
from tests.engine.programs import LOOP, NO_LTO, kernel, on_device
from tests.support.real_build import real_build

HEADERS = "#include <assert.h>\n#include <omp.h>\n#include <stdio.h>\nvoid fill(double *);\n"
WHOLE = {
    "thread": "return omp_get_thread_num();",
    "threads": "return omp_get_num_threads();",
    "level": "return omp_get_level();",
    "globalized": "double t[3]; fill(t); return t[1];",
    "barrier": "#pragma omp barrier\nreturn n;",
    "single": "#pragma omp single\na[0] = 1;\nreturn n;",
    "region": "#pragma omp parallel for\nfor (int i = 0; i < 8; i++) a[i] = i;\nreturn n;",
}
SOUND = {
    "team": "return omp_get_team_num() + omp_get_num_teams();",
    "clock": "return omp_get_wtime();",
    "asserts": 'assert(n); printf("%d", n); return 1;',
    "traps": "omp_get_team_num(); __builtin_trap();",
    "unreachable": "if (n) return omp_get_team_num(); __builtin_unreachable();",
    "dead_query": "return 2 * n == 1 ? omp_get_thread_num() : 1;",
    "unused_query": "int unused = omp_get_thread_num(); return n;",
}


def program(bodies, more=""):
    heads = {name: f"int f_{name}(double *a, int n)" for name in bodies}
    library = "\n".join(f"{heads[name]} {{\n{body}\n}}" for name, body in bodies.items())
    calls = "\n".join(f"if (n == {k}) a[i] += f_{name}(a, n);" for k, name in enumerate(bodies))
    fill = on_device("void fill(double *t) { t[1] = 1; }")
    head = "".join(f"{each};\n" for each in heads.values()) + fill
    return {"library.c": HEADERS + on_device(more + library), "main.c": main(calls, head)}


def destroyed(report):
    return {f.subject.removeprefix("f_") for f in errors(report) if f.code == "miscompiled"}


@pytest.mark.parametrize("level", ["-O1", "-O2", "-O3"])
def test_the_functions_that_are_named_are_those_that_the_build_destroys(analyze, level):
    analysis = analyze(program(WHOLE | SOUND), NO_LTO, level)
    ir = real_build(analysis.snapshot.root, lto=False, flags=(level,)).ir
    empty = set(re.findall(r"^define [^\n]*@f_(\w+)\(.*\{\n  unreachable", ir, re.M))
    assert destroyed(analysis.report) == empty >= set(WHOLE)
    assert all("-foffload-lto" in finding.message for finding in errors(analysis.report))


def test_one_branch(analyze):
    analysis = analyze(
        program({"half": "if (n > 3) return omp_get_thread_num();\nreturn 7;"}), NO_LTO
    )
    (finding,) = errors(analysis.report)
    assert "a branch of `f_half`" in finding.message
    assert tokens([finding, finding.related[-1]]) == ["f_half", "omp_get_thread_num"]
    assert "ret i32 7" in real_build(analysis.snapshot.root, lto=False).ir


def test_an_inlined_helper_is_on_the_way(analyze):
    helper = "static int lane(void) { return omp_get_thread_num(); }\n"
    (finding,) = errors(analyze(program({"outer": "return lane();"}, helper), NO_LTO).report)
    assert tokens([finding, *finding.related[-3:]]) == [
        "f_outer",
        "lane",
        "lane",
        "omp_get_thread_num",
    ]


@pytest.mark.parametrize("flags", [("-foffload-lto",), (NO_LTO, "-O0")], ids=str)
def test_the_builds_that_are_right(analyze, flags):
    assert destroyed(analyze(program(WHOLE), *flags).report) == set()


@pytest.mark.parametrize("statement", ["a[i] = 1;", "a[i] = f_thread(a, n);"])
def test_a_file_with_a_kernel_is_safe_only_if_that_starts_the_runtime(analyze, statement):
    files = program({"thread": WHOLE["thread"]})
    files["library.c"] += kernel("step", LOOP.replace("a[i] += 1;", statement))
    analysis = analyze(files, NO_LTO)
    ir = real_build(analysis.snapshot.root, lto=False).ir
    is_empty = re.search(r"@f_thread\(.*\{\n  unreachable", ir) is not None
    assert bool(destroyed(analysis.report)) == is_empty == (statement == "a[i] = 1;")


def test_a_function_that_no_kernel_reaches_counts_only_in_a_library(analyze):
    library = program({"thread": WHOLE["thread"]})["library.c"]
    assert destroyed(analyze({"library.c": library}, NO_LTO).report) == {"thread"}
    assert destroyed(analyze({"main.c": main("a[i] = 1;")}, NO_LTO).report) == set()


def test_build_says_that_its_binary_is_wrong(engine, snapshot):
    built = engine.build(snapshot(program({"thread": WHOLE["thread"]}), NO_LTO))
    assert any("`f_thread` to `unreachable`" in note for note in built.notes)
