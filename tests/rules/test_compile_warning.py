import json
import re
from dataclasses import replace

import pytest

from omp_lsp.engine import Engine
from omp_lsp.model import Settings, Snapshot
from tests.support.tools import check_json, need, write

CODE = "compile-warning"
CHECKED = """
    inline int checked(int x) {
      if (x < 0) throw x;
      //         ^^^^^ 'throw' is assumed to be never reached
      return x;
    }
    """
CAUGHT = """
    template <class T> T checked(T x) {
      try { return x; } catch (...) { return 0; }
    //^^^ 'catch' block is ignored
    }
    """
USER = """
    #include "checked.h"
    void on_host(int x) { if (x) throw x; }
    void step(int *a) {
    #pragma omp target map(a[0 : 1])
      a[0] = checked(a[0]);
    }
    """


def test_a_directive_that_lacks_its_omp(check):
    source = """
        #define OFFLOAD _Pragma("target teams")
        //                       ^^^^^^ write `#pragma omp target`
        #define PRAGMA(words) _Pragma(#words)
        #pragma declare target
        //      ^^^^^^^^^^^^^^ write `#pragma omp declare target`
        int g;
        #pragma end declare target
        //      ^^^^^^^^^^^^^^^^^^ write `#pragma omp end declare target`
        #pragma target("avx2")
        #pragma acc routine
        void step(int a) {
        #  pragma target update to(a)
        //        ^^^^^^ lacks its `omp`
        #pragma opm target
        //      ^^^^^^^^^^ write `#pragma omp target`
          a++;
          OFFLOAD
          a++;
          PRAGMA(target map(a))
          //     ^^^^^^ lacks its `omp`
          a++;
        #ifdef OFF
        #pragma target
        #endif
        #pragma ivdep
          for (int i = 0; i < 4; i++) a++;
        }
        """
    check((CODE, "no-kernels"), source, "-w", "-Wno-unknown-pragmas")


def test_a_file_with_no_other_directive_is_checked(tmp_path):
    write(tmp_path, {"main.c": "void f(int a) {\n#pragma target\n  a++;\n}\n"})
    report = check_json(tmp_path, "--compiler", need("clang-19"), status=[1])
    assert [(d["code"], d["line"]) for d in report["diagnostics"]] == [(CODE, 2)]


def test_only_the_directives_of_offload_code_are_relayed(check):
    source = """
        #include <vector>
        const int size = 4;
        int late(int x) { return x; }
        int early() { return late(1); }
        #pragma omp declare target to(late)
        //                            ^^^^ after first use
        #pragma omp declare target
        int twice() { return 2 * size; }
        #pragma omp end declare target
        void step(int s, std::vector<int> v) {
        #pragma omp target map(v) mapp(s)
        //                        ^^^^ extra tokens
          {
        #pragma omp parallel for reducton(+ : s)
        //                       ^^^^^^^^ extra tokens
            for (int i = 0; i < 4; i++) s += twice();
        #pragma parallel for
            for (int i = 0; i < 4; i++) s += i;
          }
        #pragma omp parallel for reducton(+ : s)
          for (int i = 0; i < 4; i++) s += i;
        }
        """
    check(CODE, source, name="main.cpp")


@pytest.mark.parametrize(("compiler", "arch"), [("clang-19", "gfx90a"), ("clang-22", "sm_80")])
def test_a_throw_in_device_code(check, compiler, arch):
    check(CODE, {"checked.h": CHECKED, "main.cpp": USER}, compiler=compiler, arch=arch)


def test_a_throw_of_which_clang_is_silent(check):
    source = """
        #define FAIL(x) throw x
        #define REQUIRE(x) if (!(x)) FAIL(1)
        #define ABORT() __builtin_trap()
        void step(int *a) {
          auto on_host = [](int x) { if (x) throw x; };
          auto checked = [](int x) {
            if (x < 0) throw x;
            //         ^^^^^ never reached
            REQUIRE(x < 9);
          //^^^^^^^ never reached
            if (x == 5) ABORT();
          };
          on_host(a[0]);
        #pragma omp target map(a[0 : 1])
          checked(a[0]);
        }
        """
    check(CODE, source, name="main.cpp")
    unmarked = re.sub(r"//.*", "", source)
    check(CODE, unmarked, "-Wno-openmp-target-exception", name="main.cpp")


@pytest.mark.parametrize("header", [CHECKED, CAUGHT], ids=["throw", "try"])
def test_the_cache_and_a_preamble_keep_the_warning(tmp_path, header):
    folder = write(tmp_path.resolve(), {"checked.h": header, "main.cpp": USER})
    main = folder / "main.cpp"
    request = Snapshot((folder,), folder, Settings(need("clang-19"), ("sm_80",), select=(CODE,)))
    for blank_lines in (1, 2, 2):
        edited = replace(
            request, focus=(main,), buffers={main: main.read_bytes() + b"\n" * blank_lines}
        )
        with Engine() as engine:
            (finding,) = engine.analyze(edited).report.findings
        assert (finding.span.path.name, finding.span.line) == ("checked.h", 2)


@pytest.mark.parametrize(
    ("command", "expected"),
    [("clang++-19", [CODE]), ("clang++-19 -w", []), ("g++ -w", []), ("clang++-19 -Wno-openmp", [])],
)
def test_the_builds_own_flags_silence_it(tmp_path, command, expected):
    offload = "-foffload=nvptx-none" if command.startswith("g++") else "--offload-arch=sm_80"
    entry = {"directory": str(tmp_path), "file": "main.cpp"}
    entry["command"] = f"{command} -O2 -fopenmp {offload} -c main.cpp"
    files = {"checked.h": CHECKED, "main.cpp": USER, "compile_commands.json": json.dumps([entry])}
    report = check_json(write(tmp_path, files), "--select", CODE)
    assert [diagnostic["code"] for diagnostic in report["diagnostics"]] == expected


@pytest.fixture
def report_on(engine, tmp_path):
    def run(files, *flags):
        folder = write(tmp_path.resolve(), files)
        settings = Settings(need("clang-19"), ("sm_80",), flags, select=(CODE,))
        return engine.analyze(Snapshot((folder,), folder, settings)).report

    return run


IGNORED = '#pragma clang diagnostic ignored "-Wopenmp-target-exception"\n'
PUSH, POP = "#pragma GCC diagnostic push\n", "#pragma GCC diagnostic pop\n"


@pytest.mark.parametrize(
    ("in_header", "in_source", "count"),
    [(IGNORED, "", 0), ("", IGNORED, 0), (PUSH + IGNORED + POP, PUSH + IGNORED + POP, 1)],
    ids=["header", "source", "popped"],
)
def test_a_pragma_silences_it(report_on, in_header, in_source, count):
    files = {"checked.h": in_header + CHECKED, "main.cpp": in_source + USER}
    assert len(report_on(files).findings) == count


@pytest.mark.parametrize(("call", "fails"), [("", False), ("undeclared();", True)])
def test_w_outweighs_a_pragma_that_makes_a_warning_an_error(report_on, call, fails):
    source = f"""
        #pragma clang diagnostic error "-Wunused-variable"
        void step(void) {{
          int unused; {call}
          #pragma omp target
          {{}}
        }}
        """
    assert report_on({"main.c": source}, "-w").failed == fails
    assert report_on({"main.c": source}).failed
