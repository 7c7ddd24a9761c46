"""LLVM's successes, and its remarks that no edit removes. Shown only when `select` names them."""

import os
from collections.abc import Iterable, Iterator

from omp_lsp.ir import names
from omp_lsp.ir.summary import Frame
from omp_lsp.model import Finding, Mode, Placement, Severity, Span, StateMachine
from omp_lsp.rules.scope import KERNELS, Diagnosis, Examined, Rule, S, Scope

_VERDICTS = {
    (Mode.SPMDIZED, None): ("OMP120", f"{KERNELS} convert{S} from generic to SPMD mode"),
    (Mode.GENERIC, StateMachine.NONE): ("OMP130", f"{KERNELS} need{S} no state machine"),
    (Mode.GENERIC, StateMachine.CUSTOM): ("OMP131", f"{KERNELS} get{S} a custom state machine"),
}
_MOVES = {Placement.STACK: ("OMP110", "the stack"), Placement.SHARED: ("OMP111", "shared memory")}
RELAYED = frozenset(
    {"OMP100", "OMP101", "OMP102", "OMP140", "OMP150", "OMP160", "OMP170", "OMP190"}
)
"""These come from the remarks alone, so no pass may be skipped when one is wanted."""


def needs_every_pass(selected: Iterable[str]) -> bool:
    return not RELAYED.isdisjoint(selected)


def check(scope: Scope) -> Iterator[Diagnosis]:
    for examined in scope.kernels:
        kernel = examined.kernel
        for code, message, span, subject in _successes(examined):
            finding = Finding(
                code,
                Severity.INFO,
                message,
                span,
                subject=subject,
                function=names.unqualified(kernel.function),
                predicted=examined.predicted,
            )
            yield Diagnosis(finding, (), (kernel,))
    files = {path.name: path for unit in scope.sources.units for path in unit.files}
    for remark in scope.remarks:
        if remark.code in RELAYED and remark.line and remark.file in files:
            frame = Frame(os.fspath(files[remark.file]), remark.line, remark.column, "", 0)
            message = f"LLVM says: {remark.text}"
            yield Diagnosis(Finding(remark.code, Severity.HINT, message, scope.sources.call(frame)))


def _successes(examined: Examined) -> Iterator[tuple[str, str, Span, str]]:
    kernel = examined.kernel
    if verdict := _VERDICTS.get((kernel.mode, kernel.state_machine)):
        yield *verdict, kernel.span, ""
    for variable in kernel.variables:
        if move := _MOVES.get(variable.placement):
            what = f"`{variable.name}`" if variable.name else "a temporary"
            yield move[0], f"{what} moves to {move[1]}", variable.span, variable.name
    for query in kernel.queries:
        if query.value is not None:
            yield "OMP180", f"`{query.name}` folds to {query.value}", query.span, query.name


def _rule(code: str, title: str, meaning: str, example: str = "", flags: str = "") -> Rule:
    text = f"\n{meaning}\n\nIt is listed only with `--select {code}`.\n"
    if example:
        text += "\n## Example\n" + (f"With `-- {flags}`:\n\n" if flags else "")
        text += f"```c\n{example}```\n"
    return Rule(code, title, Severity.HINT if code in RELAYED else Severity.INFO, text)


def _kernel(declarations: str, *statements: str, region: str = "a[i] += x;") -> str:
    loop = f"#pragma omp parallel for\n    for (int i = 0; i < n; i++)\n      {region}\n"
    return (
        f"{declarations}void step(double *a, int n) {{\n"
        "#pragma omp target teams map(tofrom : a[0 : n])\n  {\n"
        + "".join(f"    {statement}\n" for statement in statements)
        + f"{loop if region else ''}  }}\n}}\n"
    )


_QUIET = "#pragma omp begin assumes no_openmp\ndouble sample(void);\n#pragma omp end assumes\n\n"
_FREE = "This is a success, and needs no fix."
RULES = (
    _rule(
        "OMP100",
        "A function may have unknown callers",
        "An externally visible function keeps its parallel regions from dispatch by ID.\n"
        "[OMP101](OMP101.md) reports the cases that an edit removes, with the cost and the fix.",
    ),
    _rule(
        "OMP102",
        "Several kernels reach a parallel region",
        "The region keeps its address, at the cost that [OMP101](OMP101.md) describes. A copy of\n"
        "the function for each kernel removes that, as does converting the kernels.",
    ),
    _rule(
        "OMP110",
        "A globalized variable moves to the stack",
        f"LLVM followed every use of a local's address, and no other thread gets it.\n{_FREE}",
        _kernel(
            "static void set(double *p) { *p = 2; }\n"
            "static double two(void) {\n  double t;\n  set(&t);\n  return t;\n}\n\n",
            region="a[i] *= two();",
        ),
    ),
    _rule(
        "OMP111",
        "A globalized variable moves to shared memory",
        "One thread makes the variable and others may read it, so it gets a fixed place in shared\n"
        f"memory. `firstprivate` on the region saves even that. {_FREE}",
        _kernel("", "double x = a[0];"),
    ),
    _rule(
        "OMP120",
        "A generic kernel converts to SPMD mode",
        f"All threads run the sequential code, and its writes are left to one of them.\n{_FREE}",
        _kernel("", "double x = a[0];"),
    ),
    _rule(
        "OMP130",
        "A generic kernel needs no state machine",
        f"The kernel reaches no parallel region, so its workers leave at once.\n{_FREE}",
        _kernel(_QUIET, "a[0] = sample();", region=""),
    ),
    _rule(
        "OMP131",
        "A generic kernel gets a custom state machine",
        "LLVM knows every parallel region of the kernel, and calls each directly. That is the\n"
        "best that a generic kernel can have; [OMP121](OMP121.md) says why it is generic.",
        _kernel(_QUIET, "double x = sample();"),
    ),
    _rule(
        "OMP140",
        "A function cannot be internalized",
        "Another definition may replace a weak function, so LLVM cannot use its body. Where that\n"
        "keeps a kernel generic, the call gets [OMP121](OMP121.md). Remove `weak`, or use\n"
        "device LTO.",
        _kernel("__attribute__((weak)) double gain(void) { return 2; }\n\n", "double x = gain();"),
        "-fno-offload-lto",
    ),
    _rule(
        "OMP150",
        "Parallel regions are merged",
        "With `-mllvm -openmp-opt-enable-merging`, LLVM joins neighbouring regions. It does so\n"
        f"for the host's runtime calls, so device code rarely shows it. {_FREE}",
    ),
    _rule(
        "OMP160",
        "A parallel region with no effect is removed",
        f"LLVM does this for the host's runtime calls, so device code rarely shows it.\n{_FREE}",
    ),
    _rule(
        "OMP170",
        "A repeated runtime call is removed",
        f"LLVM reuses the answer of an earlier call that cannot have changed.\n{_FREE}",
    ),
    _rule(
        "OMP180",
        "A query of the execution mode folds",
        "Every kernel that reaches the call has the same mode, so the answer is a constant. The\n"
        f"verbose report names the kernels that prevent a fold. {_FREE}",
        _kernel(
            "char __kmpc_is_spmd_exec_mode(void);\n\n", "double x = __kmpc_is_spmd_exec_mode();"
        ),
    ),
    _rule(
        "OMP190",
        "A redundant barrier is removed",
        "No memory that threads share is touched since the last barrier. LLVM reports it only\n"
        f"with `-mllvm -openmp-opt-verbose-remarks`. {_FREE}",
    ),
)
