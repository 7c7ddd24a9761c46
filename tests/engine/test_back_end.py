"""What the front end accepts and the back end cannot compile, with clang's build as the judge."""

import pytest

from omp_lsp.toolchain.errors import assembler_error
from omp_lsp.toolchain.process import Done
from tests.engine.builds import AMD, APART, LTO, errors, main, really_builds
from tests.engine.programs import on_device
from tests.support.tools import check_json, write

VLA = """static double middle(int n) {
  double t[n]; // here
  for (int j = 0; j < n; j++) t[j] = j * n;
  return t[n / 2];
}"""
STATIC = on_device("double once(int n) {\n  static double first = n; // here\n  return first;\n}")
FAULTS = {
    "array in a callee": (main("a[i] = middle(i + n);", VLA), "constant size", [LTO, APART, AMD]),
    "long double": (
        main("a[i] = (long double)a[i] * a[0] + n; // here"),
        "compute in `double`",
        [AMD],
    ),
    "local static": (
        main("a[i] = once(i);", STATIC),
        "`-fno-threadsafe-statics`",
        [LTO, APART, AMD],
    ),
    "acquiring load": (
        main("a[i] = __atomic_load_n((int *)a, __ATOMIC_ACQUIRE); // here"),
        "relaxed",
        [LTO],
    ),
    "fence": (main("a[i] = 1; __atomic_thread_fence(__ATOMIC_SEQ_CST); // here"), "flush", [LTO]),
    "wide integer": (main("a[i] = (__int128)a[i] * n; // here"), "narrow", [LTO]),
    "builtin": (main("a[i] = __builtin_pow(a[i], a[0]); // here"), "<math.h>", [LTO, AMD]),
    "assembly": (main('asm volatile("pause"); // here'), "inline assembly", [LTO, AMD]),
}


@pytest.mark.parametrize(
    ("source", "advice", "arch", "flag"),
    [
        pytest.param(source, advice, *build, id=f"{name}, {' '.join(build)}")
        for name, (source, advice, builds) in FAULTS.items()
        for build in builds
    ],
)
def test_check_and_build_blame_the_line(engine, analyze, source, advice, arch, flag):
    analysis = analyze({"main.cpp": source}, flag, arch=arch)
    (finding,) = errors(analysis.report)
    assert source.splitlines()[finding.span.line - 1].endswith("// here")
    assert advice in finding.message
    assert len(analysis.report.kernels) == 1
    built = engine.build(analysis.snapshot)
    assert [(f.span, f.message) for f in built.findings] == [(finding.span, finding.message)]
    assert not really_builds(analysis.snapshot.root, arch, flag)


UNUSED = on_device("double power(double x, double y) { return __builtin_pow(x, y); }")
HARMLESS = {
    "a size that turns out constant": (main("a[i] = middle(4);", VLA), LTO),
    "a widening that folds": (main("a[i] = (long double)a[i];"), AMD),
    "a back end that has it": (main("a[i] = __atomic_load_n((int *)a, __ATOMIC_ACQUIRE);"), AMD),
    "the device's own assembly": (
        main('#ifdef __NVPTX__\nasm volatile("mov.u32 %0, %%laneid;" : "=r"(n));\n#endif'),
        LTO,
    ),
    "a function that the link drops": (main("a[i] = 1;", UNUSED), LTO),
    "the flag that is advised": (
        main("a[i] = once(i);", STATIC),
        (*LTO, "-fno-threadsafe-statics"),
    ),
    "the flush that is advised": (main("#pragma omp flush"), LTO),
}


@pytest.mark.parametrize(("source", "build"), HARMLESS.values(), ids=list(HARMLESS))
def test_what_builds_gets_no_error(analyze, source, build):
    analysis = analyze({"main.cpp": source}, *build[1:], arch=build[0])
    assert errors(analysis.report) == []
    assert really_builds(analysis.snapshot.root, *build)


def test_without_lto_an_unused_function_is_compiled_too(analyze):
    analysis = analyze(main("a[i] = 1;", UNUSED), APART[1])
    assert [finding.function for finding in errors(analysis.report)] == ["power"]
    assert not really_builds(analysis.snapshot.root, *APART)


def test_a_newer_back_end_is_asked_for_itself(analyze):
    source = FAULTS["fence"][0]
    assert errors(analyze(source, "-foffload-lto", compiler="clang-22").report) == []


def test_check_still_gives_its_verdicts_and_exits_with_1(tmp_path):
    write(tmp_path, {"main.c": FAULTS["array in a callee"][0]})
    report = check_json(tmp_path, "--compiler", "clang-19", status=[1])
    assert len(report["kernels"]) == 1


def test_a_fault_that_check_does_not_know_stands_on_its_function(engine, snapshot):
    tables = "static __attribute__((noinline)) void f(void *p) { __builtin___clear_cache(p, p); }"
    (finding,) = engine.build(snapshot(main("f(a);", tables))).findings
    assert (finding.code, finding.span.line) == ("toolchain", 2)
    assert "`-O`" not in finding.message


@pytest.mark.parametrize(
    ("output", "advice"),
    [
        ("ptxas fatal   : Value 'sm_11' is not defined for option 'gpu-name'", "`--arch`"),
        ("ptxas error   : Entry function 'k' uses too much shared data", "smaller"),
        ("ptxas a.s, line 3; error   : Unknown symbol 'x'", "inline assembly"),
    ],
)
def test_a_refusal_of_ptxas_is_no_crash(output, advice):
    message = assembler_error(Done("ptxas", 255, output)).message
    assert advice in message
    assert "crashed" not in message
