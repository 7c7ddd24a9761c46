"""How many of a kernel's teams fit on a multiprocessor at once, and what keeps out one more."""

from dataclasses import replace

from omp_lsp.analysis.cost.hardware import Multiprocessor, multiprocessor
from omp_lsp.model import Limiter, Resources

_QUARTERS = 4


def with_occupancy(resources: Resources, arch: str, threads: int | None) -> Resources:
    """The occupancy stays unknown unless the architecture is listed, and every figure is known."""
    resources = replace(resources, threads=threads)
    unit, registers, shared = multiprocessor(arch), resources.registers, resources.shared_bytes
    if not (unit and threads) or registers is None or shared is None:
        return resources
    if resources.warp_size not in (None, unit.warp_size):  # as with `-mwavefrontsize64`
        return resources
    warps = _steps(threads, unit.warp_size)
    # The first of several equal limits is named, and the team's size is the last to change.
    teams = {Limiter.WARPS: unit.warps // warps}
    if warps > 1 or not unit.lone_warps_are_free:
        teams[Limiter.TEAMS] = unit.teams
    if registers:
        teams[Limiter.REGISTERS] = warps_with_registers(unit, registers) // warps
    if unit.scalar_registers and resources.scalar_registers:
        in_quarter = unit.scalar_registers // resources.scalar_registers
        teams[Limiter.SCALAR_REGISTERS] = in_quarter * _QUARTERS // warps
    if taken := _rounded(shared + unit.reserved_shared_bytes, unit.shared_step):
        teams[Limiter.SHARED_MEMORY] = unit.shared_bytes // taken
    limiter = min(teams, key=teams.__getitem__)
    return replace(resources, occupancy=teams[limiter] * warps / unit.warps, limited_by=limiter)


def warps_with_registers(unit: Multiprocessor, registers: int) -> int:
    """Returns how many warps fit in the registers, if each thread has this many."""
    return unit.registers // _rounded(registers, unit.register_step) * _QUARTERS


def register_budget(arch: str, threads: int) -> int | None:
    """The most registers that a thread can have, if a team of that size is to start at all."""
    unit = multiprocessor(arch)
    if unit is None:
        return None
    in_quarter = _steps(_steps(threads, unit.warp_size), _QUARTERS)
    return unit.registers // in_quarter // unit.register_step * unit.register_step


def _steps(amount: int, step: int) -> int:
    return -(-amount // step)


def _rounded(amount: int, step: int) -> int:
    return _steps(amount, step) * step
