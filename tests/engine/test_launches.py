"""Kernels whose directive is a library's stand at the user's calls. `// launch` marks each."""

import pytest

from omp_lsp.project.ownership import Ownership
from tests.support.tools import REPOSITORY, check_json, need, omp_lsp, write

LAYER = """
    #pragma once
    void report(int);
    namespace layer {
    template <class Body> struct Launcher {
      Body body;
      void execute(int n) const {
        Body copy = body;
    #pragma omp target teams distribute parallel for firstprivate(copy)
        for (int i = 0; i < n; i++) copy(i);
      }
    };
    template <class Body> void forall(int n, Body body) { Launcher<Body>{body}.execute(n); }
    struct Inner { int n; };
    template <class Body> void forall(Inner r, Body body) { for (int i = 0; i < r.n; i++) body(i); }
    template <class Term> double sum(int n, Term term) {
      double s = 0;
    #pragma omp target teams distribute parallel for reduction(+ : s) firstprivate(term)
      for (int i = 0; i < n; i++) s += term(i);
      return s;
    }
    template <class Body> void later(int n, Body body) {
    #pragma omp target teams distribute parallel for firstprivate(body) nowait
      for (int i = 0; i < n; i++) body(i);
    }
    template <class Body> void team(Body body) {
    #pragma omp target teams firstprivate(body)
      {
        body();
    #pragma omp parallel
        report(0);
      }
    }
    inline void check(int n) { report(n); }
    inline void zero(double *x, int n) {
    #pragma omp target teams
      {
        report(n);
    #pragma omp parallel for
        for (int i = 0; i < n; i++) x[i] = 0;
      }
    }
    }
"""
OWN_HEADER = """
    #include "layer.hpp"
    template <class F> void each2d(int n, F f) {
      layer::forall(n * n, [=](int k) { f(k / n, k % n); });
    }
    struct Grid { double *p; double &operator()(int i) const { return p[i]; } };
    template <class G> void smooth(G g, int n) {
    #pragma omp target teams distribute parallel for firstprivate(g)
      for (int i = 0; i < n; i++) g(i) /= 2;
    }
    struct Twice { double *x; void operator()(int i) const { x[i] *= 2; } };
"""
APP = """
    #include "own.hpp"
    #define FOR(n, ...) layer::forall(n, [=](int i) __VA_ARGS__)
    struct Square { double *x; double operator()(int i) const { return x[i] * x[i]; } };
    template <class T> struct Solver {
      T *x;
      void operator()(int i) const { x[i] += 1; }
      Solver(T *p) : x(p) { layer::forall(4, *this); } // launch Solver<float>::Solver
    };
    template <class G> void relax(G g, int n) {
      layer::forall(n, [=](int i) { g(i) += 1; }); // launch relax<Grid>
    }
    template <class F> double integrate(F f, int n) {
      auto term = [=](int i) { return f(i * 0.5); };
      return layer::sum(n, term); // launch integrate<all(double*, int)::$_4>
    }
    void halves(_Float16 *h) { layer::forall(8, [=](auto i) { h[i] = 0; }); } // launch halves
    double all(double *x, int n) {
      layer::forall(n, [=](int r) { // launch all
        layer::forall(layer::Inner{n}, [=](int c) { x[r * n + c] = 0; });
      });
      each2d(n, [=](int r, int c) { x[r] = c; }); // launch all
      FOR(n, { x[i] = 3; }); // launch all
      layer::later(n, [=](int i) { x[i] = 4; }); // launch all
      integrate([](double t) { return t * t; }, n);
      layer::forall(n, Twice{x}); // launch all
    #pragma omp parallel
      layer::forall(n / 2, Twice{x}); // launch all
      relax(Grid{x}, n);
      smooth(Grid{x}, n);
      Solver<float> solver(nullptr);
      return layer::sum(n, Square{x}); // launch all
    }
"""
OTHER = """
    #include "own.hpp"
    void again(double *x) { layer::forall(2, Twice{x}); } // launch again
"""
SLOW = """
    #include <layer.hpp>
    void probe();
    void one(double *x) {
      layer::zero(x, 4);
      layer::team([=] {
        probe();
      });
    }
    void two(double *x) {
      layer::zero(x, 8);
      layer::team([=] {
        layer::check(1);
      });
    }
"""


@pytest.mark.parametrize("compiler", ["clang-16", "clang-19", "clang-22"])
def test_each_kernel_of_a_layer_has_its_launches(tmp_path, compiler):
    app = APP.replace("_Float16", "short") if compiler == "clang-16" else APP
    sources = {"app.cpp": app, "other.cpp": OTHER}
    layer = LAYER[: LAYER.index("inline void zero")] + "}"
    write(tmp_path, {"layer.hpp": layer, "own.hpp": OWN_HEADER, **sources})
    kernels = check_json(tmp_path, "--compiler", need(compiler))["kernels"]
    assert {(at["file"], at["line"], at["function"]) for k in kernels for at in k["launches"]} == {
        (name, number, line.partition("// launch ")[2])
        for name in sources
        for number, line in enumerate((tmp_path / name).read_text().splitlines(), 1)
        if "// launch" in line
    }
    assert {(k["file"], bool(k["launches"])) for k in kernels} == {
        ("layer.hpp", True),
        ("own.hpp", False),
    }
    assert not any("_Z" in kernel["function"] for kernel in kernels)


@pytest.mark.parametrize("flag", ["-I", "-isystem"])
def test_a_finding_in_a_library_stands_on_the_users_line(tmp_path, flag):
    write(tmp_path, {"lib/layer.hpp": LAYER, "app/slow.cpp": SLOW})
    options = ["--compiler", need("clang-19"), "--", f"{flag}{tmp_path}/lib"]
    report = check_json(tmp_path / "app", "--no-fixes", "--select", "OMP121,OMP132", *options)
    assert {each["file"] for each in report["diagnostics"]} == {"slow.cpp"}
    lines = {"OMP121": set(), "OMP132": set()}
    for each in report["diagnostics"]:
        lines[each["code"]].add(each["line"])
    assert lines == {"OMP121": {4, 6, 10, 12}, "OMP132": {4, 5, 10, 11}}

    text = omp_lsp(tmp_path / "app", "check", "--ignore", "undefined-symbol", *options).stdout
    assert "so the kernel in `two` stays generic" in text
    assert "\n4 warnings." in text
    rows = [line.split() for line in text.splitlines() if line.startswith("slow.cpp:")]
    assert [(row[0][9:], row[-1]) for row in rows] == [
        ("4", "one"),
        ("5", "one"),
        ("10", "two"),
        ("11", "two"),
    ]


def test_a_baseline_of_the_first_release_still_knows_moved_findings_and_mangled_names(tmp_path):
    source = SLOW.replace("void two(double *x)", "void two(double *x, _Float16)")
    write(tmp_path, {"lib/layer.hpp": LAYER, "app/slow.cpp": source})
    write(
        tmp_path,
        {"app/known.json": (REPOSITORY / "tests/released/baseline-of-a-layer.json").read_bytes()},
    )
    options = ["--compiler", need("clang-19"), "--", f"-I{tmp_path}/lib"]
    report = check_json(tmp_path / "app", "--no-fixes", "--baseline", "known.json", *options)
    assert {each["code"] for each in report["diagnostics"]} <= {"undefined-symbol"}
    assert report["totals"]["baselined"] == 12


@pytest.mark.parametrize(
    ("marks", "header", "is_library"),
    [
        ([], "p/src/a.h", False),
        ([], "p/include/a.h", False),
        ([], "elsewhere/a.h", True),
        (["CMakeLists.txt"], "common/a.h", False),
        ([".git/HEAD"], "third_party/a.h", False),
        ([".git/HEAD", "external/kokkos/.git"], "external/kokkos/core/a.h", True),
        ([".git/HEAD", "p/build/CMakeCache.txt"], "p/build/_deps/raja/a.h", True),
        (["p/CMakeLists.txt", "p/CMakeCache.txt"], "p/include/a.h", False),
    ],
)
def test_which_headers_are_a_librarys(tmp_path, marks, header, is_library):
    write(tmp_path, dict.fromkeys(marks, ""))
    ownership = Ownership(tmp_path / "p/src/a.cpp", [tmp_path / "p/src"])
    assert ownership.is_library(tmp_path / header) is is_library
