"""unsafe-conversion: a write that is wrong in a kernel as LLVM converted it to SPMD mode."""

import re
from collections.abc import Iterator

from omp_lsp.analysis.conversion import Cause, Evidence, Hazard
from omp_lsp.model import Finding, Related, Severity
from omp_lsp.rules import chains
from omp_lsp.rules.scope import KERNELS, Diagnosis, Rule, Scope

PAGE = """
LLVM has converted the kernel to SPMD mode, so all threads of a team run the code that the source
gives to one. It leaves each store to the first thread and puts a barrier after it. That is not
enough in five cases:

- Every thread runs a `memcpy`, `memmove` or `memset`, and so a struct's assignment or an array's
  initializer. It is reported where it races with another access to the same place.
- No barrier stands before the store. If all threads read a place and the first then stores to it,
  a slower warp reads the new value. `a[0] += 1` alone is harmless, as only the first thread's
  result is used.
- An SPMD-amenable callee updates its caller's variable, which LLVM has moved to shared memory.
- A callee stores to a local of its caller, or to a struct that it got by value, and LLVM cannot
  tell that the place is on the stack. Then only the first thread's copy changes. Make that store
  without the call, or copy the parameter to a local.
- A parallel region has an `if` clause. Where that is false, the runtime has every thread run the
  whole region. It is reported if the region updates an array in place, or has a reduction. Use
  `num_threads(condition ? n : 1)` instead.

omp-lsp reads the IR just after the conversion. It takes two mapped pointers to be distinct, and
reports only accesses whose addresses it can show to be the same.

## Cost
Wrong results or a hang, on some runs and not on others. The source is a correct program.

## Example
```c
void stamp(int *a, int *counter, int n) {
#pragma omp target teams num_teams(1) map(from : a[0 : n]) map(tofrom : counter[0 : 1])
  {
    int id = *counter + 1;
    *counter = id;
#pragma omp parallel for firstprivate(id)
    for (int i = 0; i < n; i++)
      a[i] = id;
  }
}
```

## Fix
Put the write in a parallel region of one thread, which has a barrier on each side. Or keep all
the file's kernels generic, with `-mllvm -openmp-opt-disable-spmdization`.

```c
void stamp(int *a, int *counter, int n) {
#pragma omp target teams num_teams(1) map(from : a[0 : n]) map(tofrom : counter[0 : 1])
  {
    int id = *counter + 1;
#pragma omp parallel num_threads(1) firstprivate(id)
    *counter = id;
#pragma omp parallel for firstprivate(id)
    for (int i = 0; i < n; i++)
      a[i] = id;
  }
}
```
"""
_CURE = "make this write in a `parallel num_threads(1)` region"
_CURES = {
    Cause.OWN_COPY: "write to a local of the same function, and not through a parameter",
    Cause.SERIAL_REGION: "choose the threads with `num_threads` instead",
}


def consequence(hazard: Hazard) -> str:
    """What a hazard's write does once the kernel is SPMD."""
    moved = re.fullmatch(r"([A-Za-z_]\w*?)\d*_shared(?:\.?\d+)?", hazard.variable)
    place = f"`{moved[1]}`" if moved else "memory that they share"
    if hazard.cause is Cause.COPY:
        return f"all threads copy into {place}"
    if hazard.cause is Cause.SERIAL_REGION:
        return "all threads run the whole region whenever its `if` is false"
    if hazard.cause is Cause.OWN_COPY:
        return "only one thread changes its copy of a variable that all of them read"
    if hazard.cause is Cause.SHARED_VARIABLE:
        return f"all threads write to {f'the one copy of {place}' if moved else place}"
    return f"one thread stores to {place if moved else 'a place'} that others have yet to read"


def check(scope: Scope) -> Iterator[Diagnosis]:
    for examined in scope.kernels:
        for hazard in examined.hazards:
            if hazard.evidence is not Evidence.SURE:
                continue
            write, other = (
                chains.follow(scope.sources, (), f) for f in (hazard.write, hazard.other)
            )
            span = scope.sources.call(write.frame, write.through) if write else examined.kernel.span
            if write and hazard.cause is Cause.SERIAL_REGION:
                span = scope.sources.directive(write.frame)
            related = chains.from_kernel(examined.kernel, write.calls if write else ())
            if other and (place := scope.sources.call(other.frame, other.through)) != span:
                what = "read" if hazard.other_reads else "write"
                related += (Related(place, f"the {what} that it conflicts with"),)
            message = (
                f"LLVM converts {KERNELS} to SPMD mode, and then {consequence(hazard)}, "
                f"so results can be wrong; {_CURES.get(hazard.cause, _CURE)}"
            )
            holder = chains.holder(write.frame, examined.kernel) if write else ""
            finding = Finding(
                RULE.code,
                Severity.WARNING,
                message,
                span,
                related,
                subject=hazard.cause.name.lower().replace("_", " "),
                function=holder or examined.kernel.function,
            )
            yield Diagnosis(finding, owners=(examined.kernel,))


RULE = Rule("unsafe-conversion", "Converting the kernel broke it", Severity.WARNING, PAGE, check)
