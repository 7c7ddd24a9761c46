"""OMP132 and OMP133: a state machine with a fallback, and the calls that force it."""

from collections.abc import Iterator

from omp_lsp.analysis.effects import Reason
from omp_lsp.analysis.runtime import Role
from omp_lsp.ir import names
from omp_lsp.model import (
    NO_OPENMP,
    NO_PARALLELISM,
    Finding,
    Proof,
    Related,
    Severity,
    StateMachine,
)
from omp_lsp.rules import causes, undefined_symbol
from omp_lsp.rules.causes import Placed
from omp_lsp.rules.remedies import Remedy
from omp_lsp.rules.scope import KERNELS, Diagnosis, Examined, Rule, S, Scope, listed

_EXAMPLE = """
## Cost
The fallback is an indirect call. The kernel must then reserve registers and stack for any
function whose address is taken, which lowers occupancy.

## Example
```c
void checkpoint(int step);

void halve(float *v, int n, int step) {
#pragma omp target teams map(tofrom : v[0 : n])
  {
    checkpoint(step);
#pragma omp parallel for
    for (int i = 0; i < n; i++)
      v[i] /= 2;
  }
}
```

## Fix
Promise that the function uses no OpenMP (`no_openmp`), or that it opens no parallel region
(`no_parallelism`). Both are standard OpenMP. The kernel stays generic and loses its fallback; a
fix for [OMP121](OMP121.md) removes the state machine altogether.

```c
#pragma omp begin assumes no_openmp
void checkpoint(int step);
#pragma omp end assumes

void halve(float *v, int n, int step) {
#pragma omp target teams map(tofrom : v[0 : n])
  {
    checkpoint(step);
#pragma omp parallel for
    for (int i = 0; i < n; i++)
      v[i] /= 2;
  }
}
```
"""
KERNEL_PAGE = f"""
The workers of a generic kernel wait in a state machine, which calls each known parallel region
directly. This kernel may reach a region that LLVM does not know, so its machine has a fallback.
Each call to blame gets [OMP133](OMP133.md).
{_EXAMPLE}"""
CALL_PAGE = f"""
LLVM cannot see what this call does, so it must allow for a parallel region inside it. That gives
the kernel's state machine a fallback ([OMP132](OMP132.md)). Tasks count as such calls too.
{_EXAMPLE}"""


def _with_fallback(scope: Scope) -> Iterator[tuple[Examined, list[Placed]]]:
    for examined in scope.kernels:
        if examined.kernel.state_machine is StateMachine.FALLBACK:
            placed = causes.placed_causes(scope, examined, "OMP133")
            real = [each for each in placed if not causes.is_in_broken_file(each)]
            if real or not placed:
                yield examined, real


def check_kernels(scope: Scope) -> Iterator[Diagnosis]:
    for examined, placed in _with_fallback(scope):
        kernel = examined.kernel
        blamed = list(dict.fromkeys(_blamed(each) for each in placed))
        if len(blamed) > 3:
            blamed[2:] = [f"{len(blamed) - 2} more"]
        why = f"because LLVM cannot rule out a parallel region in {listed(blamed)}; fix each OMP133"
        if not placed:
            why = f"and omp-lsp found no cause in your code; {causes.relayed(examined, 'OMP133')}"
        finding = Finding(
            KERNEL.code,
            Severity.WARNING,
            f"{KERNELS} need{S} a state machine with a fallback, which costs registers, {why}",
            kernel.span,
            tuple(Related(each.span, f"{_blamed(each)} forces the fallback") for each in placed),
            subject="fallback",
            function=names.unqualified(kernel.function),
            predicted=examined.predicted,
        )
        yield Diagnosis(finding, (), (kernel,))


def _blamed(placed: Placed) -> str:
    return f"`{placed.trail.through}`" if placed.trail.through else placed.subject


def check_calls(scope: Scope) -> Iterator[Diagnosis]:
    for examined, placed in _with_fallback(scope):
        for each in placed:
            advice, remedies = _advise(each)
            effect = f"so {KERNELS} need{S} a fallback"
            fault = "may hide a parallel region"
            if each.role is not Role.OTHER or each.cause.reason is Reason.ASSEMBLY:
                fault = "counts for LLVM as an unknown parallel region"
            message = f"{each.subject} {fault}, {effect}; {advice}"
            finding = each.finding(CALL.code, Severity.WARNING, message)
            yield Diagnosis(finding, remedies, (examined.kernel,))


def _advise(placed: Placed) -> tuple[str, tuple[Remedy, ...]]:
    if placed.cause.reason is Reason.TASK:
        return "remove the directive", ()
    if placed.missing:
        return undefined_symbol.advice(placed.missing), ()
    if placed.callee is None or placed.role is not Role.OTHER:
        return "move it into a parallel region or out of the kernel", ()
    offers = {name: placed.offer(name) for name in (NO_OPENMP, NO_PARALLELISM)}
    remedies = tuple(offer.remedy for offer in offers.values() if offer.remedy)
    if remedies:
        name = remedies[0].assumption
        if offers[name].answer.proof is Proof.PROVEN:
            return f"mark it `{name}`, which its body bears out", remedies
        return f"mark it `{name}` if that is true", remedies
    last = offers[NO_PARALLELISM]
    if last.answer.proof is Proof.REFUTED:
        return f"it really {last.answer.reason}, so let LLVM see it with `-foffload-lto`", ()
    obstacle = f" ({last.obstacle})" if last.obstacle else ""
    return f"move the call into a parallel region or out of the kernel{obstacle}", ()


KERNEL = Rule(
    "OMP132",
    "A kernel's state machine has a fallback",
    Severity.WARNING,
    KERNEL_PAGE,
    check_kernels,
)
CALL = Rule("OMP133", "A call may hide a parallel region", Severity.WARNING, CALL_PAGE, check_calls)
