"""What goes wrong in a kernel when LLVM converts it to SPMD mode.

All threads then run the code that one thread ran. LLVM leaves each store to the first thread, and
puts a barrier after it. It puts none before the store, and it guards neither a `memcpy` nor the
stores of an SPMD-amenable callee. It does guard a callee's store to a thread's own stack, if it
cannot tell where that store goes.
"""

from omp_lsp.analysis import runtime
from omp_lsp.analysis.conversion.flow import Flow
from omp_lsp.analysis.conversion.hazard import Evidence, Hazard, HazardKind
from omp_lsp.analysis.conversion.races import Races
from omp_lsp.analysis.runtime import Role
from omp_lsp.ir.code import Code, Operation
from omp_lsp.ir.syntax import unquote

__all__ = ["Evidence", "Hazard", "HazardKind", "hazards"]

_CONDITION = 2
"""The argument of a parallel call that holds its `if`."""


def hazards(code: Code) -> list[Hazard]:
    """`code` is a converted kernel, with its callees inlined."""
    flow = Flow(code)
    operations = [operation for _, operation in flow.operations()]
    if any(each.name in code.not_inlined for each in operations):
        return [Hazard(HazardKind.UNSEEN, Evidence.POSSIBLE)]
    regions = [each for each in operations if runtime.role_of(each.name) is Role.PARALLEL]
    if not regions or code.has_one_thread:
        return []  # LLVM gives a kernel with no region one thread in each team.
    serial = (_serial(code, each) for each in regions if each.operands[_CONDITION] != "1")
    return list(dict.fromkeys((*serial, *Races(flow).hazards())))


def _serial(code: Code, call: Operation) -> Hazard:
    region = code.regions.get(unquote(call.operands[runtime.OUTLINED][1:]))
    evidence = Evidence.SURE if region and region.updates_in_place else Evidence.POSSIBLE
    return Hazard(HazardKind.SERIAL_REGION, evidence, call.frames)
