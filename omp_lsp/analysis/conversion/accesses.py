"""A kernel's reads and writes, and whether two of them touch the same bytes."""

from collections.abc import Iterator
from typing import NamedTuple

from omp_lsp.analysis import runtime
from omp_lsp.analysis.conversion.addresses import Addresses
from omp_lsp.analysis.conversion.flow import Flow, Position
from omp_lsp.analysis.conversion.hazard import Evidence
from omp_lsp.analysis.conversion.objects import Memory, Objects, Targets
from omp_lsp.analysis.polynomial import Number
from omp_lsp.analysis.runtime import Role
from omp_lsp.ir.code import Kind, Operation

UNSHARED = (Memory.PRIVATE, Memory.CONSTANT)
Renewals = frozenset[Position]
"""The instructions between two accesses that have moved the first one's address on."""


class MemoryAccess(NamedTuple):
    position: Position
    operation: Operation
    targets: Targets
    pointer: str
    """Empty for what a callee that cannot be seen may read."""
    writes: bool

    @property
    def is_shared(self) -> bool:
        return any(each.memory not in UNSHARED for each in self.targets)

    def may_meet(self, other: "MemoryAccess") -> bool:
        """By their objects, and their offsets where those are constants."""
        sizes = self.operation.size, other.operation.size
        return any(
            one != two or _ranges_meet(start, sizes[0], other_start, sizes[1])
            for one, start in self.targets.items()
            for two, other_start in other.targets.items()
            if one.may_be(two)
        )


def accesses_of(flow: Flow, objects: Objects) -> Iterator[MemoryAccess]:
    for position, operation in flow.operations():
        kind, operands = operation.kind, operation.operands
        if kind in (Kind.LOAD, Kind.COPY):
            source = operands[kind is Kind.COPY]
            yield MemoryAccess(position, operation, objects.accessed(source), source, writes=False)
        if kind in (Kind.STORE, Kind.COPY):
            target = operands[0]
            yield MemoryAccess(position, operation, objects.accessed(target), target, writes=True)
        if operation.touches_memory and runtime.role_of(operation.name) is Role.OTHER:
            yield MemoryAccess(position, operation, objects.accessed(""), "", writes=False)


def overlap(
    flow: Flow, addresses: Addresses, first: MemoryAccess, second: MemoryAccess, renewals: Renewals
) -> Evidence | None:
    """None where the two never touch the same byte."""
    if not first.may_meet(second):
        return None
    if not first.pointer or not second.pointer:
        return Evidence.POSSIBLE
    one, two = addresses.of(first.pointer), addresses.of(second.pointer)
    lengths = _length(addresses, first), _length(addresses, second)
    if not renewals and (_ends_before(one, lengths[0], two) or _ends_before(two, lengths[1], one)):
        return None
    here, there = first.position[0], second.position[0]
    one, two = addresses.in_first_round(one, here, two), addresses.in_first_round(two, there, one)
    meet = renewals.isdisjoint(addresses.renewed_at(one)) and (
        _covers(one, lengths[0], two) or _covers(two, lengths[1], one)
    )
    whole = _fills_variable(flow, first, second) or _fills_variable(flow, second, first)
    before, after = flow.conditions(here), flow.conditions(there)
    both_run = before <= after or after <= before
    only_shared = all(each.memory not in UNSHARED for each in first.targets)
    return Evidence.SURE if (meet or whole) and both_run and only_shared else Evidence.POSSIBLE


def _length(addresses: Addresses, access: MemoryAccess) -> Number:
    size = access.operation.size
    return addresses.of(access.operation.operands[2]) if size is None else size


def _ends_before(start: Number, length: Number, other: Number) -> bool:
    gap = other - start - length
    return isinstance(gap, int) and gap >= 0


def _covers(start: Number, length: Number, other: Number) -> bool:
    """A length that is no constant is taken to reach any constant distance."""
    distance = other - start
    if isinstance(distance, int):
        return distance >= 0 and (not isinstance(length, int) or distance < length)
    gap = distance - length
    return isinstance(gap, int) and gap < 0


def _fills_variable(flow: Flow, whole: MemoryAccess, part: MemoryAccess) -> bool:
    if len(whole.targets) != 1 or whole.targets.keys() != part.targets.keys():
        return False
    size = flow.code.team_variables.get(next(iter(whole.targets)).name)
    return size is not None and size == whole.operation.size


def _ranges_meet(
    start: int | None, size: int | None, other: int | None, length: int | None
) -> bool:
    """None is any offset, or any length."""
    if start is None or other is None:
        return True
    return (size is None or other < start + size) and (length is None or start < other + length)
