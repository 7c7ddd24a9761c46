"""OMP110 to OMP180: what LLVM did for a kernel, read from the kernel's record."""

from collections.abc import Iterator

from omp_lsp.facts.fact import Facts, gathered
from omp_lsp.facts.kernels import KERNELS
from omp_lsp.model import Kernel, Mode, Placement, Severity, Span, StateMachine
from omp_lsp.rules.diagnosis import THE_KERNELS, Diagnosis, S
from omp_lsp.rules.rule import Rule

_VERDICTS = {
    (Mode.SPMDIZED, None): ("OMP120", f"convert{S} from generic to SPMD mode"),
    (Mode.GENERIC, StateMachine.NONE): ("OMP130", f"need{S} no state machine"),
    (Mode.GENERIC, StateMachine.CUSTOM): ("OMP131", f"get{S} a custom state machine"),
}
_MOVES = {Placement.STACK: ("OMP110", "the stack"), Placement.SHARED: ("OMP111", "shared memory")}


def _successes(record: Kernel) -> Iterator[tuple[str, str, Span, str]]:
    if verdict := _VERDICTS.get((record.mode, record.state_machine)):
        yield verdict[0], f"{THE_KERNELS} {verdict[1]}", record.span, ""
    for variable in record.variables:
        if move := _MOVES.get(variable.placement):
            yield move[0], f"{variable.spoken} moves to {move[1]}", variable.span, variable.name
    for query in record.queries:
        if query.value is not None:
            yield "OMP180", f"`{query.name}` folds to {query.value}", query.span, query.name


def _rule(code: str) -> Rule:
    def check(facts: Facts) -> Iterator[Diagnosis]:
        for analyzed in facts[KERNELS]:
            for own, message, span, subject in _successes(analyzed.kernel):
                if own == code:
                    yield rule.on_kernel(analyzed, message, span=span, subject=subject)

    rule = Rule(code, Severity.INFO, on_request=gathered(check, KERNELS))
    return rule


RULES = [_rule(code) for code in ("OMP110", "OMP111", "OMP120", "OMP130", "OMP131", "OMP180")]
