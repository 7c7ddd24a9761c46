"""How many threads LLVM's offload runtime starts in a team. The kernel's bound may be more."""

from omp_lsp.analysis.cost.hardware import multiprocessor
from omp_lsp.analysis.cost.occupancy import warps_with_registers

_NVIDIA_DEFAULT, _AMD_DEFAULT = 128, 256


def started_threads(
    arch: str, bound: int | None, registers: int | None, at_least: int | None = None
) -> int | None:
    """Returns the size of a team, or None where the bound is only known at run time.

    `at_least` is given where an attribute sets the bound and no clause asks for threads. The
    runtime then starts its default, or the attribute's least size if that is more.
    """
    if bound is None:
        return None
    is_nvidia, threads = arch.startswith("sm_"), bound
    if at_least is not None:
        threads = min(threads, max(at_least, _NVIDIA_DEFAULT if is_nvidia else _AMD_DEFAULT))
    # The CUDA plugin starts no more than the driver says that the kernel's registers allow.
    if is_nvidia and registers and (unit := multiprocessor(arch)):
        threads = min(threads, warps_with_registers(unit, registers) * unit.warp_size)
    return threads
