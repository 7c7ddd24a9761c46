"""The hazards in the kernels that one run of LLVM's passes converted to SPMD mode."""

from collections.abc import Collection, Sequence

from omp_lsp.analysis.conversion import Evidence, Hazard, HazardKind, hazards
from omp_lsp.engine.run import Run
from omp_lsp.ir import bitcode
from omp_lsp.toolchain.workers import WorkerDied

Hazards = dict[str, tuple[Hazard, ...]]
"""By the kernel's symbol."""
UNSEEN = (Hazard(HazardKind.UNSEEN, Evidence.POSSIBLE),)


def find_hazards(
    run: Run, trace: bytes, kernels: Collection[str], callees: Sequence[bytes] = ()
) -> Hazards:
    """`callees` are the front end's IR of the other files that the kernels call."""
    if not kernels:
        return {}
    try:
        code = run.in_worker(bitcode.read_converted, trace, list(kernels), callees)
    except (bitcode.Unreadable, WorkerDied):
        code = {}
    return {each: tuple(hazards(code[each])) if each in code else UNSEEN for each in kernels}
