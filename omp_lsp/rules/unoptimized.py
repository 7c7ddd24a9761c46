"""unoptimized: a kernel that is generic only because LLVM was told not to try."""

from collections.abc import Iterator

from omp_lsp.ir import names
from omp_lsp.model import Finding, Mode, Severity
from omp_lsp.rules.scope import KERNELS, Diagnosis, Rule, S, Scope

_CODE = """```c
void scale(double *a, int n) {
#pragma omp target teams map(tofrom : a[0 : n])
  {
    double f = 1.0 / n;
#pragma omp parallel for firstprivate(f)
    for (int i = 0; i < n; i++)
      a[i] *= f;
  }
}
```"""
PAGE = f"""
At `-O0`, or with `-mllvm -openmp-opt-disable`, LLVM converts no kernel and makes no remark. A
build with no `-O` flag is at `-O0`, as is CMake's with no build type.

## Cost
The kernel runs in generic mode with the runtime's own state machine, and every local whose
address is taken stays globalized. Its real blockers, if any, go unreported.

## Example
With `-- -O0`:

{_CODE}

## Fix
With `-- -O2`:

{_CODE}
"""


def check(scope: Scope) -> Iterator[Diagnosis]:
    for examined in scope.kernels:
        kernel, flag = examined.kernel, examined.disabled_by
        if flag and kernel.mode is Mode.GENERIC:
            advice = "build with `-O2`" if flag == "-O0" else "remove that flag"
            finding = Finding(
                RULE.code,
                Severity.WARNING,
                f"with `{flag}` LLVM does not try to convert kernels, so {KERNELS} stay{S} "
                f"generic; {advice}",
                kernel.span,
                subject="unoptimized",
                function=names.unqualified(kernel.function),
            )
            yield Diagnosis(finding, (), (kernel,))


RULE = Rule("unoptimized", "The build does not optimize kernels", Severity.WARNING, PAGE, check)
