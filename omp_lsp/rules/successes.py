"""What LLVM did for a kernel, read from the kernel's record."""

from collections.abc import Iterator

from omp_lsp.ir import names
from omp_lsp.model import Finding, Kernel, Mode, Placement, Severity, Span, StateMachine
from omp_lsp.rules.pages import QUIET, kernel, listing, page
from omp_lsp.rules.scope import KERNELS, Diagnosis, Rule, S, Scope

_VERDICTS = {
    (Mode.SPMDIZED, None): ("OMP120", f"{KERNELS} convert{S} from generic to SPMD mode"),
    (Mode.GENERIC, StateMachine.NONE): ("OMP130", f"{KERNELS} need{S} no state machine"),
    (Mode.GENERIC, StateMachine.CUSTOM): ("OMP131", f"{KERNELS} get{S} a custom state machine"),
}
_MOVES = {Placement.STACK: ("OMP110", "the stack"), Placement.SHARED: ("OMP111", "shared memory")}


def check(scope: Scope) -> Iterator[Diagnosis]:
    for examined in scope.kernels:
        record = examined.kernel
        for code, message, span, subject in _successes(record):
            finding = Finding(
                code,
                Severity.INFO,
                message,
                span,
                subject=subject,
                function=names.unqualified(record.function),
                predicted=examined.predicted,
            )
            yield Diagnosis(finding, (), (record,))


def _successes(record: Kernel) -> Iterator[tuple[str, str, Span, str]]:
    if verdict := _VERDICTS.get((record.mode, record.state_machine)):
        yield *verdict, record.span, ""
    for variable in record.variables:
        if move := _MOVES.get(variable.placement):
            what = f"`{variable.name}`" if variable.name else "a temporary"
            yield move[0], f"{what} moves to {move[1]}", variable.span, variable.name
    for query in record.queries:
        if query.value is not None:
            yield "OMP180", f"`{query.name}` folds to {query.value}", query.span, query.name


def _rule(code: str, title: str, meaning: str, *, cost: str, example: str, fix: str) -> Rule:
    text = page(code, meaning, cost=cost, example=listing(example), fix=fix)
    return Rule(code, title, Severity.INFO, text)


_AMENABLE = QUIET.replace("no_openmp", "ext_spmd_amenable")
_QUERY = "char __kmpc_is_spmd_exec_mode(void);\n\n"
RULES = (
    _rule(
        "OMP110",
        "A globalized variable moves to the stack",
        "LLVM followed every use of a local's address, and no other thread gets it.",
        cost="None. The variable is spared the allocation that [OMP112](OMP112.md) describes.",
        example="static void set(double *p) { *p = 2; }\n"
        "static double two(void) {\n  double t;\n  set(&t);\n  return t;\n}\n\n"
        + kernel(loop="a[i] *= two();"),
        fix=listing(
            "static double two(void) { return 2; }\n\n" + kernel(loop="a[i] *= two();"),
            "None is needed. A local that is neither shared nor pointed to is never globalized.",
        ),
    ),
    _rule(
        "OMP111",
        "A globalized variable moves to shared memory",
        "One thread makes the variable and others may read it, so it gets a fixed place in shared\n"
        "memory.",
        cost="Each team holds the variable's bytes for the whole kernel. Large ones limit how\n"
        "many teams fit on a multiprocessor.",
        example=kernel("double x = 1.0 / n;"),
        fix=listing(
            kernel("double x = 1.0 / n;", clauses="firstprivate(a, n, x)"),
            "None is needed. `firstprivate` saves the space of what the region only reads.",
        ),
    ),
    _rule(
        "OMP120",
        "A generic kernel converts to SPMD mode",
        "All threads run the sequential code, and its writes are left to one of them.",
        cost="Each run of such writes stands between barriers. `--verbose` lists them.",
        example=kernel("double x = 1.0 / n;"),
        fix=listing(
            kernel(loop="a[i] += 1.0 / n;"),
            "None is needed. With no sequential code the kernel is SPMD as written, so no later\n"
            "change to a callee can keep it generic.",
        ),
    ),
    _rule(
        "OMP130",
        "A generic kernel needs no state machine",
        "The kernel reaches no parallel region, so its workers leave at once.",
        cost="Little, since no worker waits. One thread of each team does all the work.",
        example=QUIET + kernel("a[0] = sample();", loop=""),
        fix=listing(
            _AMENABLE + kernel("a[0] = sample();", loop=""),
            "None is needed. The kernel converts once its [OMP121](OMP121.md) is fixed.",
        ),
    ),
    _rule(
        "OMP131",
        "A generic kernel gets a custom state machine",
        "LLVM knows every parallel region of the kernel, and calls each directly. That is the\n"
        "best that a generic kernel with a region can have.",
        cost="That of generic mode, in [OMP121](OMP121.md), but no indirect call.",
        example=QUIET + kernel("double x = sample();"),
        fix=listing(
            _AMENABLE + kernel("double x = sample();"),
            "Remove the cause that the kernel's [OMP121](OMP121.md) names. Here every thread may\n"
            "call `sample`.",
        ),
    ),
    _rule(
        "OMP180",
        "A query of the execution mode folds",
        "Every kernel that reaches the call has the same mode, so the answer is a constant.\n"
        "`--verbose` names the kernels that prevent a fold.",
        cost="None. A query that does not fold is a load, and keeps the code for both answers.",
        example=_QUERY + kernel("double x = __kmpc_is_spmd_exec_mode() ? 1 : 2;"),
        fix=listing(
            kernel("double x = 1;"),
            "None is needed. Only LLVM's runtime has the query, so portable code avoids it.",
        ),
    ),
)
