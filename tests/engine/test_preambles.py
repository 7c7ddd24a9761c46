"""A preamble saves time, and never changes an answer."""

import os
import threading
from dataclasses import replace

import pytest

from omp_lsp.engine import Engine
from omp_lsp.model import Cancelled, Control
from omp_lsp.toolchain import preamble
from omp_lsp.toolchain.cache import prune
from omp_lsp.toolchain.frontend import Frontend
from tests.engine.programs import LOOP, OPAQUE, kernel, on_device, verdicts
from tests.support.tools import write

LAYER = """
    #pragma once
    #pragma omp declare target
    inline double twice(double x) { return 2 * x; }
    #pragma omp end declare target
    #pragma omp begin assumes ext_spmd_amenable
    void quiet();
    #pragma omp end assumes
    void opaque();
    template <class F> void each(int n, F f) {
    #pragma omp target teams distribute parallel for
      for (int i = 0; i < n; i++) f(i);
    }
    inline void clear(double *a, int n) { each(n, [=](int i) { a[i] = SCALE; }); }
    inline void blocked(double *a) {
    #pragma omp target teams map(a[0 : 1])
      { opaque(); quiet();
    #pragma omp parallel
        a[0] = 1; }
    }
    inline void outer(double *a) { clear(a, 1); blocked(a); }
    """
USER = """
    // A comment.
    #undef SCALE
    #define SCALE 3
    #if SCALE > 2
    #include "layer.h"
    #endif
    #include "layer.h"
    static_assert(SCALE == 3, "the command's macro is not defined again");
    void step(double *a, int n) { outer(a); each(n, [=](int i) { a[i] = twice(a[i]); }); }
    #include "layer.h"
    """


@pytest.fixture
def parses(monkeypatch):
    """For each run of the host's front end, whether it had a preamble."""
    seen, host = [], Frontend.host

    def spy(self, flags=()):
        seen.append("-include-pch" in flags)
        return host(self, flags)

    monkeypatch.setattr(Frontend, "host", spy)
    return seen


def editing(request, count=1):
    [main] = request.root.glob("main.*")
    return replace(request, focus=(main,), buffers={main: main.read_bytes() + b"\n" * count})


def plainly(request):
    settings = replace(request.settings, no_cache=True)
    with Engine() as engine:
        return engine.analyze(replace(request, settings=settings, focus=(), buffers={})).report


@pytest.mark.parametrize("compiler", ["clang-16", "clang-19", "clang-22"])
def test_directives_and_templates_in_headers_give_the_same_report(
    engine, snapshot, parses, compiler
):
    request = snapshot({"layer.h": LAYER, "main.cpp": USER}, "-DSCALE=1", compiler=compiler)
    report = engine.analyze(editing(request)).report
    assert parses == [True]
    assert len(report.kernels) == 3
    assert report == plainly(request)


HIDDEN = """
    struct Inner { ~Inner() {
    #pragma omp target
      ;
    } };
    struct Outer { Inner inner; };
    """
LEAKS = {
    "an open block": (
        "#pragma omp begin assumes ext_spmd_amenable\n",
        OPAQUE + "#pragma omp end assumes\n",
    ),
    "a file-wide assumption": ("#pragma omp assumes no_openmp\n", OPAQUE),
    "a requirement": ("#pragma omp requires unified_shared_memory\n", OPAQUE),
    "a kernel that only a destructor leads to": (HIDDEN, OPAQUE + "void f() { Outer outer; }\n"),
    "an error that clang puts off": (
        "inline int wide(int x) { long double y = x; return y * y; }\n",
        "static void opaque() { static volatile int x; x = wide(x); }\n",
    ),
}


@pytest.mark.parametrize("leak", LEAKS)
def test_what_a_preamble_would_lose_is_compiled_plainly(engine, snapshot, leak):
    header, rest = LEAKS[leak]
    source = '#include "own.h"\n' + rest + kernel("step", "opaque();", LOOP)
    request = snapshot({"own.h": header, "main.cpp": source})
    assert engine.analyze(editing(request)).report == plainly(request)


@pytest.fixture
def c_project(snapshot):
    header = "#pragma once\n" + OPAQUE + "#define WORK a[0] = 1\n" + on_device("int level;")
    source = '#include "own.h"\n' + kernel("step", "WORK;", LOOP) + '#include "own.h"\n'
    return snapshot({"own.h": header, "main.c": source})


def analyze(engine, request):
    """The verdict, and whether a preamble was built."""
    work = set()
    report = engine.analyze(request, Control(on_progress=lambda p: work.add(p.message))).report
    return verdicts(report).get("step"), "Precompiling headers" in work


def test_a_preamble_outlives_the_engine_and_follows_its_headers(engine, c_project, parses):
    header = c_project.root / "own.h"
    assert analyze(engine, editing(c_project)) == ("spmdized", True)
    os.utime(header, (1, 1))
    with Engine() as restarted:
        assert analyze(restarted, editing(c_project, 2)) == ("spmdized", False)
    assert parses == [True, True]

    changed = header.read_bytes().replace(b"a[0] = 1", b"opaque()")
    unsaved = replace(editing(c_project), buffers={header: changed})
    assert analyze(engine, unsaved) == ("generic/fallback", False)
    header.write_bytes(changed)
    assert analyze(engine, editing(c_project, 3)) == ("generic/fallback", True)
    assert parses[2:] == [False, True]


def test_an_error_in_the_edited_text_needs_no_plain_compile(engine, c_project, parses):
    request = editing(c_project)
    engine.analyze(request)
    broken = {path: text + b"int (;" for path, text in request.buffers.items()}
    [error] = engine.analyze(replace(request, buffers=broken)).report.findings
    assert (error.code, parses) == ("compile-error", [True, True])


def test_the_next_edit_does_not_stop_a_build(engine, c_project, monkeypatch):
    built, precompile = [], preamble.precompile
    monkeypatch.setattr(preamble, "precompile", lambda *a: built.append(a) or precompile(*a))
    cancel = threading.Event()
    stop = Control(cancel, lambda p: p.message == "Precompiling headers" and cancel.set())
    with pytest.raises(Cancelled):
        engine.analyze(editing(c_project), stop)
    assert analyze(engine, editing(c_project, 2))[0] == "spmdized"
    assert len(built) == 2, "one for the host, and one for the device"


def test_a_damaged_preamble_changes_nothing(c_project, tmp_path_factory, monkeypatch):
    cache = tmp_path_factory.mktemp("own-cache")
    monkeypatch.setenv("OMP_LSP_CACHE_DIR", str(cache))
    with Engine() as engine:
        engine.analyze(editing(c_project))
        host, device = sorted(cache.glob("preambles/*.pch"))
        for path in (host, device):
            path.write_bytes(path.read_bytes()[:1000])
        assert analyze(engine, editing(c_project, 2))[0] == "spmdized"
    assert not host.exists()


def test_the_least_recently_used_preambles_go_at_the_limit(tmp_path):
    for age, path in enumerate(sorted(write(tmp_path, dict.fromkeys("abcd", bytes(10))).iterdir())):
        os.utime(path, (9 - age, 9 - age))
    prune(tmp_path.iterdir(), limit=25)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]
