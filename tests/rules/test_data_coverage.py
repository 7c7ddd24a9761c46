"""The data checks answer in full for ordinary code, and say so where they stop short."""

# ruff: noqa: E501
import json

import pytest

from omp_lsp.analysis.data import program
from omp_lsp.analysis.data.tracing import library
from omp_lsp.engine.run import Run
from omp_lsp.engine.supply import data
from omp_lsp.model import Settings, Snapshot
from tests.support.tools import check_json, need, write

CODES = ("lost-result", "stale-data", "section-bounds", "data-race")
START = """
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    #define NEW(n) ((double *)calloc(n, sizeof(double)))
    #define EACH(n) for (int i = 0; i < (n); i++)
"""


@pytest.fixture
def reports(monkeypatch):
    """Collects each report of the data checks, which then run in this process."""
    collected = []

    def in_process(run, function, *arguments):
        result = function(*arguments)
        if function is data.check_data:
            collected.append(result)
        return result

    monkeypatch.setattr(Run, "in_worker_long", in_process)
    return collected


def gaps(report):
    """The reasons of each kernel, in the order of the source."""
    launches = sorted(report.launches, key=lambda launch: launch.directive.line)
    return [(launch.unfollowed, launch.untried) for launch in launches]


def hashing(rounds, step):
    lines = "\n".join([f"      {step}"] * rounds)
    return f"""
    static unsigned mix(unsigned h, unsigned k) {{
{lines}
      return h;
    }}
    int main(int argc, char **argv) {{
      static unsigned out[4096];
      unsigned n = mix(argc, 7), hits = 0;
    #pragma omp target teams distribute parallel for map(out, hits)
      EACH(n) {{
        unsigned h = mix(i, argc);
        out[i] = h + out[h % 4096];
        hits += h;
    //  ^^^^ data-race: `hits`
      }}
      return out[n];
    }}
"""


@pytest.mark.parametrize(
    ("rounds", "step"),
    [
        (3000, "h = (h >> 1) ^ k;"),
        (60, "h += k; k = (k << 5) | (k >> 27); k ^= h;"),
        (100, "h = (h * h) ^ k;"),
        (100, "h = (h / 3 + h / 5) / 7;"),
    ],
)
def test_long_arithmetic_gets_an_answer(check, rounds, step):
    check("data-race", START + hashing(rounds, step))


def test_lengths_that_are_quotients_and_aliases_of_aliases(check):
    source = """
    struct Log { int lines = 0; ~Log(); };
    struct Notes : Log { ~Notes(); };
    struct Hints : Notes { ~Hints(); };
    Hints hints;
    Log::~Log() { printf("%d", lines); }
    Notes::~Notes() {}
    Hints::~Hints() {}
    int main(int rows, char **) {
      double *w = NEW(rows), *part = NEW(4 * rows);
    #pragma omp target teams distribute parallel for map(to : w[0 : rows], part[0 : 4 * rows])
    //                                                                     ^^^^^^^^^^^^^^^^^^ lost-result: `part`
      EACH(4 * rows)
        for (int k = i % 4; k <= i / 4; k++)
          for (int m = 0; m < i / 4; m++) part[i] += w[k] * w[m];
      EACH(4 * rows) printf("%f", part[i]);
    }
    """
    check(CODES, START + source, name="main.cpp")


TWO_SIDES = """
    #ifdef __CUDA_ARCH__
    #define UNUSED 32
    #endif
    #ifdef __NVPTX__
    #define STRIDE 1
    #define SIDE(host, device) device
    #else
    #define STRIDE 0
    #define SIDE(host, device) host
    #endif
    #pragma omp declare target
    int on_gpu(int i) { return i; }
    #pragma omp declare variant(on_gpu) match(device = {kind(gpu)})
    int place(int i) { return 0; }
    static double *pick(double *host, double *device) { return SIDE(host, device); }
    static double twice(double x) { return 2 * x; }
    #pragma omp end declare target
    int main(int device_type, char **argv) {
      double *y = NEW(100), *a = NEW(100), *b = NEW(100), *c = NEW(100), sum = 0, all = 0;
    #pragma omp target teams distribute parallel for map(to : y[0 : 100]) map(sum) reduction(+ : all)
    //                                                        ^^^^^^^^^^ lost-result: `y`
      EACH(100) {
        y[i] = twice(y[i]) + device_type;
        all += y[i];
        sum += y[i];
    //  ^^^ data-race: `sum`
      }
    #pragma omp target teams distribute parallel for map(a[0 : 100])
      EACH(100) a[i * STRIDE] += 1;
    #pragma omp target teams distribute parallel for map(b[0 : 100])
      EACH(100) b[place(i)] += 1;
    #pragma omp target teams distribute parallel for map(c[0 : 100])
      EACH(100) {
    #ifdef __NVPTX__
    #pragma omp atomic
    #endif
        c[0] += 1;
      }
    #pragma omp target teams distribute parallel for map(a[0 : 100])
      EACH(100) for (int j = 0; j < 100; j++) a[SIDE(j, i)] += 1;
      struct { double *host, *device; } both = {a, NULL};
    #pragma omp target map(to : both)
      EACH(100) both.SIDE(host, device)[i] = 1;
    #pragma omp target is_device_ptr(b)
      EACH(100) pick(c, b)[i] = 1;
      return y[3];
    }
"""


@pytest.mark.parametrize(
    ("compiler", "name", "arch"),
    [
        ("clang-16", "main.c", "sm_80"),
        ("clang-19", "main.cpp", "sm_80"),
        ("clang-22", "main.c", "sm_80"),
    ],
)
def test_only_kernels_that_differ_on_the_device_are_passed_over(
    check, reports, compiler, name, arch
):
    check(CODES, START + TWO_SIDES, compiler=compiler, name=name, arch=arch)
    same, *different = gaps(reports[0])
    assert same == ((), ())
    assert len(different) == 6
    assert all("whose code differs on the device" in why[0] for both in different for why in both)


def test_an_input_may_be_scratch_unless_all_else_is_an_unread_scalar(check, reports):
    source = """
    int main(int n, char **argv) {
      double *x = NEW(n), *y = NEW(n), *z = NEW(n), *w = NEW(n), *out = NEW(n), used = 0, unused = 0;
    #pragma omp target teams distribute parallel for map(to : x[0 : n]) reduction(+ : used)
      EACH(n) { x[i] -= 1; used += x[i]; }
    #pragma omp target teams distribute parallel for map(to : y[0 : n]) reduction(+ : unused)
    //                                                        ^^^^^^^^ lost-result: `y`
      EACH(n) { y[i] -= 1; unused += y[i]; }
    #pragma omp target teams distribute parallel for map(to : z[0 : n]) map(from : out[0 : n])
      EACH(n) { z[i] -= 1; out[i] = z[i]; }
    #pragma omp target teams distribute parallel for map(to : w[0 : n], z[0 : n]) map(from : out[0 : n])
      EACH(n) { w[i] -= z[i]; out[i] = w[i]; }
      return used + x[0] + y[0];
    }
    """
    check(CODES, START + source)
    reasons = [
        [why.partition(" is only scratch")[0] for why in each] for each, _ in gaps(reports[0])
    ]
    assert reasons == [["whether `x[0:n]`"], [], ["whether `z[0:n]`"], []]


def test_a_flush_orders_threads_only_with_a_loop_that_waits(check):
    source = """
    void counted(int n, int *total) {
    #pragma omp target teams distribute parallel for
      EACH(n) {
        __sync_synchronize();
        __asm__ volatile("" ::: "memory");
        total[0] += i;
    //  ^^^^^ data-race: `total`
    #pragma omp flush
      }
    }
    void chained(int n, volatile int *ready, double *a) {
    #pragma omp target parallel for schedule(static, 1)
      EACH(n) {
        while (!ready[i]) {}
    #pragma omp flush
        a[i + 1] = a[i];
    #pragma omp flush
        ready[i + 1] = 1;
      }
    }
    void impatient(int n, volatile int *ready, double *a) {
    #pragma omp target parallel for schedule(static, 1)
      EACH(n) {
        for (long t = 0; t < 100000000000; t++) if (ready[i]) break;
    #pragma omp flush
        a[i + 1] = a[i];
    #pragma omp flush
        ready[i + 1] = 1;
      }
    }
    """
    check(CODES, START + source)


@pytest.mark.parametrize(("name", "level"), [("main.c", 2), ("main.cpp", 3)])
def test_fortified_calls_hide_nothing(check, reports, name, level):
    source = """
    int main(int n, char **argv) {
      double *a = NEW(n), *b = NEW(n);
      char text[32];
      memset(a, 0, n * sizeof *a);
      bzero(b, n * sizeof *b);
      if (fread(b, sizeof *b, n, stdin) != n) return 1;
      memcpy(a, b, n * sizeof *a);
      memmove(b, a, n * sizeof *a);
      bcopy(b, a, n * sizeof *a);
      mempcpy(mempcpy(a, b, sizeof *a), b, sizeof *a);
      snprintf(text, sizeof text, "%p", (void *)a);
    #pragma omp target teams distribute parallel for map(to : a[0 : n], b[0 : n])
    //                                                        ^^^^^^^^ lost-result: `a`
      EACH(n) a[i] += b[i];
      fwrite_unlocked(a, sizeof *a, n, stdout);
    }
    """
    check(CODES, START + source, f"-D_FORTIFY_SOURCE={level}", "-D_GNU_SOURCE", name=name)
    assert gaps(reports[0]) == [((), ())]


def test_a_main_that_is_built_without_openmp_is_followed(tmp_path):
    files = {
        "main.c": START
        + "    void bump(double *, int);\n    int main(void) { double *y = NEW(99); bump(y, 99); return y[3]; }",
        "bump.c": """
            void bump(double *y, int n) {
            #pragma omp target teams distribute parallel for map(to : y[0 : n])
              for (int i = 0; i < n; i++) y[i] += 1;
            }
        """,
    }
    flags = {"main.c": "", "bump.c": "-fopenmp --offload-arch=sm_80"}
    commands = [
        {
            "directory": str(tmp_path),
            "file": name,
            "command": f"{need('clang-19')} -O2 {more} -c {name}",
        }
        for name, more in flags.items()
    ]
    report = check_json(
        write(tmp_path, {**files, "compile_commands.json": json.dumps(commands)}), "--no-fixes"
    )
    assert [finding["code"] for finding in report["diagnostics"]] == ["lost-result"]


LIMITS = """
    void save(double *);
    static void step(double *u, int t) {
    #pragma omp target teams distribute parallel for map(u[0 : 100])
      EACH(100) u[i] += t;
    }
    void uncalled(double *y) {
    #pragma omp target map(y[0 : 100])
      EACH(100) y[i] = 0;
    }
    int main(int n, char **argv) {
      double *u = NEW(100), *v = NEW(100), *bins = NEW(100), *rows[9];
      for (int t = 0; t < n; t++) step(u, t);
      save(u);
    #pragma omp target map(to : v[0 : 100])
      EACH(100) v[i] = 1;
      save(v);
    #pragma omp target teams distribute parallel for map(bins[0 : 100])
      EACH(50) bins[(int)bins[50 + i]] += 1;
    #pragma omp target map(rows)
      EACH(9) rows[i][0] = 1;
    }
"""


def test_each_kernel_names_what_was_left_out(check, reports):
    check(CODES, START + LIMITS)
    table = ("the memory behind an array of pointers",)
    assert gaps(reports[0]) == [
        ((), ()),
        (("where `y[0:100]` is present", "the callers of `uncalled`"), ()),
        (("what becomes of `v[0:100]` after the kernel",), ()),
        ((), ("addresses that depend on data or on the thread",)),
        (table, table),
    ]


def test_the_limits_of_the_replay_and_of_the_samples_are_named(check, reports):
    writes = " ".join(f"many[{2 * place}] = 1;" for place in range(13))
    source = f"""
    #include <omp.h>
    int main(int n, char **argv) {{
      double *many = NEW(100), *a = NEW(100);
    #pragma omp target map(many[0 : 100])
      {{ {writes} }}
    #pragma omp target parallel for map(a[0 : 100])
      EACH(100) if (omp_get_thread_num() == 0) a[0] += i;
    #pragma omp target parallel for map(a[0 : 100])
      for (int k = 0; k < 100; k++) EACH(n) EACH(n) EACH(n) EACH(n) EACH(n) a[k] += i;
    #pragma omp target teams distribute parallel for collapse(2) map(a[0 : 100])
      for (int k = 0; k < 10; k++) EACH(10) if (k < n && a[10 * k + i] > 0) a[10 * k + i] = 0;
    }}
    """
    check(CODES, START + source)
    assert gaps(reports[0]) == [
        (("what becomes of `many[0:100]` after the kernel",), ()),
        ((), ("accesses under a test of the thread, or of an unknown value",)),
        ((), ("a nest of more than 4 loops",)),
        ((), ()),
    ]


POSSIBLE_RACES = """
    #define ALL _Pragma("omp target teams distribute parallel for") EACH(900)
    static void shift(double *to, double *from) {
      ALL to[i] = from[i];
    //    ^^ data-race: `to`
    }
    int main(void) {
      static double a[9000], b[9000];
      static int length[900];
      ALL for (int k = 0; k < length[i]; k++) a[i + k] += 1;
      ALL for (int k = 0; k < 8; k++) { if (b[k] < 0) break; a[i + k] += 1; }
      ALL if (i > 500 && i < 600) a[0] += 1;
    #pragma omp target teams
      {
    #pragma omp distribute parallel for
        EACH(900) a[i] = i;
    #pragma omp distribute parallel for
        EACH(900) b[i] = a[899 - i];
      }
    #pragma omp target parallel
      {
    #pragma omp for nowait
        EACH(900) a[i] = i;
    #pragma omp for
        EACH(900) b[i] = a[899 - i];
      }
      ALL for (int k = 0; k < length[i]; k++) a[i] += b[k];
      ALL for (int k = 0; k < 8; k++) { if (b[k] < 0) break; a[8 * i + k] += 1; }
      ALL if (i > 500 && i < 600) a[i] += 1;
      ALL if (i == 700) a[0] += 1;
    #pragma omp target teams
      {
    #pragma omp distribute parallel for
        EACH(900) a[i] = b[899 - i];
    #pragma omp distribute parallel for
        EACH(900) a[i] += b[i];
      }
    #pragma omp target parallel
      {
    #pragma omp for
        EACH(900) a[i] = i;
    #pragma omp for
        EACH(900) b[i] = a[899 - i];
      }
    #pragma omp target data map(a)
      { shift(a, a); shift(a, a + 2000); shift(a, a + 1); }
    }
"""


def test_a_possible_race_is_named_and_its_right_neighbour_is_checked(check, reports):
    check(CODES, START + POSSIBLE_RACES)
    tests = ("the tests that decide whether two iterations touch one element",)
    loops = ("two loops that share an array with no barrier between them",)
    assert [untried for _, untried in gaps(reports[0])] == [
        (),
        *[tests] * 3,
        *[loops] * 2,
        *[()] * 6,
    ]


DOUBTS = """
    struct Sheet { double **rows; };
    static void bump(double *y) {
    #pragma omp target map(to : y[0 : 100])
      EACH(100) y[i] += 1;
    }
    static int positive(int x) { if (x < 0) throw x; return x; }
    int main(int n, char **) {
      double *a = NEW(100), *b = NEW(100), *c = NEW(100), *y = NEW(100), sum = 0;
    #pragma omp target enter data map(to : a[0 : 100], b[0 : 100], c[0 : 100])
      if (fread(a, 8, 100, stdin) < 100) return 1;
      fread(b, 8, 100, stdin);
      size_t got = fread(c, 8, 100, stdin);
    #pragma omp target update to(c[0 : 100])
      if (got != 100) abort();
    #pragma omp target map(sum)
      EACH(100) sum += a[i] + b[i] + c[i];
    //                 ^ stale-data: `a`
      Sheet s = {(double **)calloc(100, 8)};
    #pragma omp target map(alloc : s.rows[0 : 100]) map(sum)
      EACH(100) sum += s.rows[i] != 0;
    #pragma omp target teams distribute parallel for map(y[0 : 100])
      EACH(100) y[i] = positive(i - n);
      bump(NEW(100));
      try { positive(n); } catch (int) { bump(y); }
      return sum + y[0];
    }
"""


def test_reads_and_launches_that_cannot_be_judged_are_named(check, reports):
    check(CODES, START + DOUBTS, "-w", name="main.cpp")
    caught, read, table, throws = gaps(reports[0])
    assert caught == (("the `catch` in `main`",), ())
    assert read == (("whether `fread` has changed `b` on the host since it was copied in",), ())
    assert "the table of pointers `s.rows[0:100]`" in table[0][0]
    assert throws == ((), ())


TWO_ROOTS = """
    static double part(int n) {
      double *y = NEW(n);
    #pragma omp target map(to : y[0 : n])
    //                          ^^^^^^^^ lost-result: `y`
      EACH(n) y[i] = 1;
      return y[0];
    }
    static int draw(void) { return rand(); }
    int main(int n, char **argv) { return part(n) + draw(); }
"""


def test_a_caller_that_is_too_long_is_named(check, reports, monkeypatch):
    monkeypatch.setattr(program, "MOST_INSTRUCTIONS", 1000)
    monkeypatch.setattr(program, "MORE_FOR_EACH_LINE", 0)
    check(CODES, START + TWO_ROOTS.replace("return part", "n += rand(); " * 2000 + "return part"))
    assert gaps(reports[0]) == [(("`main`, which passes the limit of instructions",), ())]


@pytest.mark.parametrize("stage", ["tracing", "races"])
def test_a_crash_costs_one_function_and_is_not_cached(
    tmp_path, reports, monkeypatch, engine, stage
):
    def failing_call(machine, context, call=library.call):
        return 1 // 0 if context.name == "rand" else call(machine, context)

    if stage == "tracing":
        monkeypatch.setattr(library, "call", failing_call)
    else:
        monkeypatch.setattr(program, "races_in", lambda step: 1 // 0)
    folder = write(tmp_path.resolve(), {"main.c": START + TWO_ROOTS})
    for _ in range(2):
        analysis = engine.analyze(
            Snapshot((folder,), folder, Settings(need("clang-19"), ("sm_80",), select=CODES))
        )
        assert "lost-result" in [finding.code for finding in analysis.report.findings]
    first, _ = reports
    (crash,) = first.crashes
    reason = (f"`{crash.function}`, where the check failed",)
    assert crash.function == ("draw" if stage == "tracing" else "part")
    assert "ZeroDivisionError" in crash.error
    assert "Traceback" in crash.traceback
    assert gaps(first) == [(reason, ()) if stage == "tracing" else ((), reason)]
