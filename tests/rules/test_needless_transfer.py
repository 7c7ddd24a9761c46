"""Copies that a program does not need. A real run judges the fixes that drop them."""

import pytest

from omp_lsp.model import Safety
from tests.mappings import judge

CODE = "needless-transfer"
START = """
    void *calloc(unsigned long, unsigned long); int printf(const char *, ...);
    #define NEW ((double *)calloc(100, sizeof(double)))
    #define EACH for (int i = 0; i < 100; i++)
"""
SOURCE = """
    static void show(double *y) { EACH printf("%g ", y[i]); }
    static void add(double *y, double *x) {
    #pragma omp target map(x[0 : 100], y[0 : 100])
      EACH y[i] += x[i];
    }
    int main(void) {
      double *x = NEW, *y = NEW, *t = NEW, *u = NEW, *part = NEW, *seen = NEW, *z = NEW;
      EACH x[i] = part[i] = i;
    #pragma omp target map(tofrom : x[0 : 100] /* input */, y[0 : 100], part[0 : 100])
    //                              ^^^^^^^^^^ copied back, though it has not changed
    //                                                      ^^^^^^^^^^ map it as `from`
      EACH { y[i] = x[i]; if (i % 2) part[i] = 0; }
    #pragma omp target map(from : t[0 : 100]) map(seen[0 : 100])
    //                            ^^^^^^^^^^ nothing reads that copy; map it as `alloc`
      EACH { t[i] = i; seen[i] += t[i]; }
      for (int step = 0; step < 5; step++) {
    #pragma omp target map(u[0 : 100]) map(seen[0 : 100])
    //                     ^^^^^^^^^^ is copied in every step
        EACH { u[i] += 1; seen[i] += u[i]; }
        printf("%g ", seen[step]);
      }
      for (int step = 0; step < 5; step++) {
    #pragma omp target map(to : part[0 : 100]) map(from : z[step : 1])
        { part[0] += 1; z[step] = part[0]; }
        printf("%g ", z[step]);
      }
    #pragma omp target data map(to : u[0 : 100]) map(seen[0 : 100])
      {
    #pragma omp target update to(u[0 : 100])
    //                           ^^^^^^^^^^ to the device, though it has not changed
    #pragma omp target
        EACH seen[i] += u[i];
      }
      add(z, u), add(z, z), show(z);
      show(x), show(y), show(u), show(part), show(seen);
    }
"""


@pytest.mark.parametrize("compiler", ["clang-16", "clang-22"])
def test_needless_copies(check, compiler):
    check(CODE, START + SOURCE, compiler=compiler)


def test_the_safe_fixes_keep_the_output_and_copy_less(check, engine, tmp_path):
    plan = engine.fix_all(check(CODE, START + SOURCE), unsafe=False)
    assert plan.analysis.report.findings == ()
    ((source, fixed),) = plan.texts.items()
    assert b"/* input */" in fixed
    status, printed, copied = judge.run(judge.build(source))
    source.write_bytes(fixed)
    after = judge.run(judge.build(source))
    assert (0, printed) == (status, printed) == after[:2]
    assert after[2] == copied - 12 * 800


UNREAD = """
    void fill(double *y) {
    #pragma omp target map(from : y[0 : 100])
    //                            ^^^^^^^^^^ nothing reads that copy
      EACH y[i] = i;
    }
"""


@pytest.mark.parametrize(
    ("files", "doubt"),
    [
        (
            {"main.c": "int main() { double *y = NEW; fill(y);\n#if A\nreturn *y;\n#endif\n}"},
            "other macros",
        ),
        (
            {
                "main.c": "int main(void) { fill(NEW); }",
                "other.c": "int main(void) { double *y = NEW; fill(y); return *y; }",
            },
            "other programs",
        ),
    ],
)
def test_a_copy_that_another_build_may_need_is_not_safe_to_drop(check, engine, files, doubt):
    start = START.replace("\n    ", "\n") + "void fill(double *);\n"
    files = {name: start + text for name, text in files.items()}
    analysis = check(CODE, {"fill.c": START + UNREAD, **files})
    (fix,) = engine.fixes(analysis, *analysis.report.findings)
    assert fix.safety is Safety.UNSAFE
    assert doubt in fix.title
