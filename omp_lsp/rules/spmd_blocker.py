"""OMP121: what keeps a kernel generic."""

from collections.abc import Iterator

from omp_lsp.analysis.effects import Reason
from omp_lsp.analysis.runtime import Role
from omp_lsp.ir import names
from omp_lsp.model import AMENABLE, Finding, Mode, Proof, Severity, StateMachine
from omp_lsp.rules import causes, chains, undefined_symbol
from omp_lsp.rules.causes import Placed
from omp_lsp.rules.remedies import Remedy
from omp_lsp.rules.scope import KERNELS, Diagnosis, Examined, Rule, S, Scope, listed

PAGE = """
A kernel in generic mode runs its sequential code on one thread while the others wait. LLVM
converts it to SPMD mode unless that code holds something which all threads cannot safely run.
This finding stands on each such thing.

## Cost
A generic kernel keeps an extra warp and a state machine, and passes two barriers for every
parallel region. With no parallel region that costs little, and the finding is only a note.

## Example
```c
double damping(int step);

void relax(double *u, int n, int step) {
#pragma omp target teams map(tofrom : u[0 : n])
  {
    double d = damping(step);
#pragma omp parallel for firstprivate(d)
    for (int i = 0; i < n; i++)
      u[i] *= d;
  }
}
```

## Fix
Let LLVM see the definition, or promise that every thread may run the function. The promise is
clang's own, not standard OpenMP, and a false one gives wrong results.

```c
#pragma omp begin assumes ext_spmd_amenable
double damping(int step);
#pragma omp end assumes

void relax(double *u, int n, int step) {
#pragma omp target teams map(tofrom : u[0 : n])
  {
    double d = damping(step);
#pragma omp parallel for firstprivate(d)
    for (int i = 0; i < n; i++)
      u[i] *= d;
  }
}
```

## Other causes
| Cause | What to do |
| --- | --- |
| A callee in another file, without device LTO | Build with `-foffload-lto`, or take the fix |
| An indirect or virtual call | Call the function by name |
| Allocation, I/O, `assert` | Move it out of the kernel, or into a parallel region |
| A task, `masked`, `omp_set_num_threads` | Remove it: one thread of the team runs this code |
| `critical` or a lock | Use `atomic` or a reduction for what the teams share |
| A loop schedule that is not plain `static` | Use `static`, or put the loop in a `parallel` |
| A write in a helper that a parallel region or a generic kernel also calls | Give each a copy |
"""
_EFFECT = f"so {KERNELS} stay{S} generic"
_MOVE = "move the call into a parallel region or out of the kernel"
_FIXED = {
    Reason.INDIRECT: (
        "has a target that LLVM cannot see",
        f"call the function by name, or {_MOVE}",
    ),
    Reason.VIRTUAL: (
        "has a target that LLVM cannot see",
        f"make the method or its class `final`, or {_MOVE}",
    ),
    Reason.ASSEMBLY: (
        "may have any side effect",
        "move it into a parallel region, or into a function that is marked SPMD-amenable",
    ),
    Reason.TASK: (
        "cannot run in SPMD mode",
        "remove the directive, since the device runs a task at once anyway",
    ),
    Reason.WORKSHARING: (
        "cannot run in SPMD mode outside a parallel region",
        "use `schedule(static)`, or make it a `parallel for`",
    ),
}
_LIBRARY = {
    Role.ALLOCATION: (
        "manages memory (a job for one thread)",
        "allocate on the host and map the buffer, or use an array of fixed size",
    ),
    Role.INPUT_OUTPUT: ("does I/O (a job for one thread)", _MOVE),
    Role.MATH: ("is in a library that was not found", "install ROCm's device libraries"),
    Role.ABORT: (
        "reports a failure and stops",
        f"define `NDEBUG` if it is an assertion, or {_MOVE}",
    ),
}


def check(scope: Scope) -> Iterator[Diagnosis]:
    for examined in filter(causes.is_generic, scope.kernels):
        idle = examined.kernel.state_machine is StateMachine.NONE
        severity = Severity.INFO if idle else Severity.WARNING
        effect = _EFFECT + (" (at little cost, with no parallel region)" if idle else "")
        placed = causes.placed_causes(scope, examined, RULE.code)
        for each in placed:
            if not causes.is_in_broken_file(each):
                fault, advice, remedies = _explain(each)
                message = f"{each.subject} {fault}, {effect}; {advice}"
                finding = each.finding(RULE.code, severity, message)
                yield Diagnosis(finding, remedies, (examined.kernel,))
        if not placed:
            yield _unexplained(examined, severity)


def _explain(placed: Placed) -> tuple[str, str, tuple[Remedy, ...]]:
    reason = placed.cause.reason
    if reason in _FIXED:
        return *_FIXED[reason], ()
    if placed.missing and not placed.missing.through:
        return "has no device definition", undefined_symbol.advice(placed.missing), ()
    if placed.role in _LIBRARY:
        return *_LIBRARY[placed.role], ()
    if reason is Reason.RUNTIME:
        advice = "remove it, or move it into a parallel region"
        if placed.role is Role.LOCK or "critical" in placed.symbol:
            advice = "one thread of each team runs this code, so use `atomic` or a reduction"
        elif placed.symbol == "omp_set_num_threads":
            advice = "put a `num_threads` clause on the parallel region instead"
        return "is not known to be safe in SPMD mode", advice, ()
    if placed.cause.call is None:
        return *_explain_write(placed), ()
    return _explain_call(placed)


def _explain_call(placed: Placed) -> tuple[str, str, tuple[Remedy, ...]]:
    scope, offer = placed.scope, placed.offer(AMENABLE)
    definition = scope.world.find(placed.symbol, placed.module)
    if placed.cause.reason is Reason.WEAK:
        fault = "is weak, and another definition may replace it"
        first = "build with `-foffload-lto`" if offer.obstacle else "remove `weak`"
    elif placed.cause.reason is Reason.ALIAS:
        fault, first = "is an alias, which LLVM does not look through", "call the function itself"
    elif definition:
        file = scope.sources.units[definition.module].path.name
        fault, first = f"is defined in `{file}`, out of LLVM's sight without device LTO", ""
    else:
        fault, first = "has no device definition", "define it under `declare target`"
    if definition and scope.whole.verdict(placed.examined.source).mode is not Mode.GENERIC:
        first = "build with `-foffload-lto`, which alone would convert the kernel"
    if offer.remedy and offer.answer.proof is Proof.PROVEN:
        steps = [
            ", or ".join(filter(None, ("mark it SPMD-amenable (its body allows that)", first)))
        ]
    elif offer.remedy:
        steps = [
            ", or ".join(filter(None, (first, "mark it SPMD-amenable if all threads may run it")))
        ]
    elif "name" in offer.obstacle:
        by_hand = "mark it SPMD-amenable by hand if all threads may run it"
        steps = [first, f"{by_hand} ({offer.obstacle})"]
    elif offer.obstacle:
        advice = _MOVE if definition else "move the call out of the kernel"
        steps = [first if definition else "", f"{advice} ({offer.obstacle})"]
    elif definition:
        steps = [f"it {offer.answer.reason}, so do not mark it SPMD-amenable", first or _MOVE]
    else:
        steps = [_MOVE]
    return fault, "; ".join(filter(None, steps)), (offer.remedy,) if offer.remedy else ()


def _explain_write(placed: Placed) -> tuple[str, str]:
    cause, examined = placed.cause, placed.examined
    helper = f"`{names.untemplated(cause.node.function.name)}`"
    if names.is_generated(cause.node.function.symbol):
        helper = f"`{chains.holder(placed.trail.frame, examined.kernel)}`"
    fault = "cannot be left to one thread, because"
    if cause.reason is Reason.SHARED_WITH_REGION:
        return (
            f"{fault} a parallel region calls {helper} too",
            f"give the sequential code and the region each a copy of {helper}",
        )
    if cause.reason is Reason.UNKNOWN_CALLER:
        return (
            f"{fault} {helper} may have callers that LLVM cannot see",
            f"give the kernel a `static` copy of {helper} that nothing else uses",
        )
    rivals = examined.solution.rivals(examined.node, cause.node)
    others = list(dict.fromkeys(f"`{names.untemplated(k.function.name)}`" for k in rivals))[:3]
    return (
        f"{fault} the generic kernel in {listed(others)} calls {helper} too",
        f"convert that kernel, or give each kernel a copy of {helper}",
    )


def _unexplained(examined: Examined, severity: Severity) -> Diagnosis:
    kernel = examined.kernel
    message = (
        f"{KERNELS} stay{S} generic, and omp-lsp found no cause in your code; "
        + causes.relayed(examined, RULE.code)
    )
    finding = Finding(
        RULE.code,
        severity,
        message,
        kernel.span,
        subject="unexplained",
        function=names.unqualified(kernel.function),
        predicted=examined.predicted,
    )
    return Diagnosis(finding, (), (kernel,))


RULE = Rule("OMP121", "Something keeps a kernel in generic mode", Severity.WARNING, PAGE, check)
