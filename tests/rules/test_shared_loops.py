"""Which loops get a fix, which of those fixes are safe, and which loops the host shows short."""

import pytest

from omp_lsp.model import Safety, Settings, Snapshot
from tests.rules.test_idle_threads import QUICK
from tests.support.tools import need, write

HEAD = """
#define KEEP(variable, value) variable = (value)
typedef struct { int a, b; } Pair;
static inline void put(int *place, int value) { *place = value; }
"""
LOCALS = "int i, j = 1, t = 0; Pair pair = {1, 2};"
EACH = "for (int i = 0; i < n; i++)"
IN_PART = "{ KEEP(pair.a, i); y[i] = pair.a + pair.b; }"
SAFE, NONE = "safe", "no fix"

# The directive, its loop, and the outcome or some words of an unsafe fix's title.
LOOPS = [
    ("target", f"{EACH} y[i] *= 2;", SAFE),
    ("target", "for (i = n - 1; i >= 0; i -= 2) y[i] = i;", SAFE),
    ("target", "for (int i = 0; i != n; ++i) { int t = i * m; y[i] = t; }", SAFE),
    ("target", "for (int i = 0; i < n / 2; i++) y[i] = 1;", SAFE),
    ("target", "for (long i = 0; i < n; i++) { int k = i; y[k] = 1; }", SAFE),
    ("target parallel for", f"{EACH} for (int k = 0; k < m; k++) y[i * m + k] = k;", SAFE),
    ("target", f"{EACH} {{ t = i; y[i] = t; }}", "private(t)"),
    ("target", f"{EACH} {{ KEEP(t, i); y[i] = t; }}", "private(t)"),
    ("target", f"{EACH} {{ put(&t, i); y[i] = t; }}", "private(t)"),
    ("target map(t)", f"{EACH} {{ t = i; y[i] = t; }}", "lastprivate(t)"),
    ("target private(t)", f"{EACH} {{ KEEP(t, i); y[i] = t; }}", "leaves in `t`"),
    ("target private(t)", f"#pragma omp simd\n{EACH} {{ t = i; y[i] = t; }}", "simd private(t)"),
    ("target firstprivate(pair)", f"{EACH} {IN_PART}", "`pair`"),
    ("target", "for (int i = 0; i < n / m; i++) y[i] = 1;", "the loop's bounds"),
    ("target", f"{EACH} y[(unsigned char)i] = i;", "may touch one element"),
    ("target", f"{EACH} {{ short k = i; y[k] = i; }}", "may touch one element"),
    ("target", "for (unsigned char i = n; i != m; i++) y[i] = 1;", "does not wrap"),
    ("target defaultmap(firstprivate)", f"{EACH} y[i] = pair.a;", "`pair`"),
    ("target teams firstprivate(pair)", f"#pragma omp distribute\n{EACH} {IN_PART}", NONE),
    ("target", "for (int i = 0; i != n; i += 2) y[i] = 1;", NONE),
    ("target", "for (int i = 0; i + 1 < n; i++) y[i] = 1;", NONE),
    ("target", "for (int i = j++; i < n; i++) y[i] = 1;", NONE),
    ("target", "for (i = j; i < n; i++) for (j = 0; j < m; j++) y[i * m + j] = 1;", NONE),
    ("target", f"#pragma GCC ivdep\n{EACH} y[i] = 1;", NONE),
    ("target simd safelen(4)", f"{EACH} y[i] = 1;", NONE),
]


@pytest.fixture(scope="module")
def analyze(engine, tmp_path_factory):
    def run(text, flags=QUICK):
        folder = write(tmp_path_factory.mktemp("loops").resolve(), {"main.c": text})
        settings = Settings(need("clang-19"), ("sm_80",), flags, select=("idle-threads",))
        analysis = engine.analyze(Snapshot((folder,), folder, settings))
        assert not analysis.report.failed, analysis.failures
        return analysis

    return run


@pytest.fixture(scope="module")
def offered(engine, analyze):
    functions = (
        f"void k{number}(int *y, int n, int m) {{\n{LOCALS}\n"
        f"#pragma omp {directive} map(y[0 : n * m])\n{loop}\n}}\n"
        for number, (directive, loop, _) in enumerate(LOOPS)
    )
    analysis = analyze(HEAD + "".join(functions))
    fixes = engine.fixes_of(analysis, analysis.report.findings)
    return {finding.function: own for finding, own in fixes.items()}


@pytest.mark.parametrize("number", range(len(LOOPS)), ids=[" ".join(e[:2]) for e in LOOPS])
def test_a_fix_is_safe_only_in_the_closed_class(offered, number):
    fixes, expected = offered.get(f"k{number}", ()), LOOPS[number][2]
    if expected == NONE:
        assert not fixes
        return
    (fix,) = fixes
    assert fix.safety is (Safety.SAFE if expected == SAFE else Safety.UNSAFE), fix.title
    assert expected == SAFE or expected in fix.title


ONE_HELPER = f"""
{HEAD}
void in_order(int *y, int n) {{
#pragma omp target map(y[0 : n])
  {EACH} put(y + i + 1, y[i]);
}}
void calling(int *y, int n) {{
#pragma omp target map(y[0 : n])
  {EACH} put(y + i, i);
}}
void apart(int *y, int n) {{
#pragma omp target map(y[0 : n])
  {EACH} y[i] = i;
}}
"""


def test_only_the_fix_that_turns_another_kernel_generic_says_so(engine, analyze):
    analysis = analyze(ONE_HELPER, ())
    fixes = engine.fixes_of(analysis, analysis.report.findings)
    said = {each.function: "`in_order` turns generic" in fix.title for each, [fix] in fixes.items()}
    assert said == {"calling": True, "apart": False}


KERNEL = "\n#pragma omp target map(y[0 : n])\nfor (int i = 0; i < n; i++) y[i] = 1;\n"
LENGTHS = f"""
int y[1000];
void change(int *);
static void local(void) {{ int n = 3; {KERNEL} }}
static void passed(int n) {{ {KERNEL} }}
static void chosen(int c) {{ int n = c ? 2 : 3; {KERNEL} }}
static void once_long(int n) {{ {KERNEL} }}
static void unknown(int n) {{ {KERNEL} }}
static void changed(void) {{ int n = 3; change(&n); {KERNEL} }}
static void grows(int c) {{ for (int n = 1; n < c; n *= 2) {{ {KERNEL} }} }}
int main(int argc, char **argv) {{
  local(), passed(3), passed(8), chosen(argc);
  once_long(3), once_long(1000), unknown(argc), changed(), grows(argc);
}}
"""


def test_a_loop_is_short_only_if_each_value_of_the_host_makes_it_so(analyze):
    reported = {finding.function for finding in analyze(LENGTHS).report.findings}
    assert reported == {"once_long", "unknown", "changed", "grows"}
