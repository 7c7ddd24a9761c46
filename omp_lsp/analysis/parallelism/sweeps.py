"""The dependences that appear once the host shows that two pointers lead into one array."""

from collections.abc import Collection
from typing import NamedTuple

from omp_lsp.analysis.parallelism.iteration import Iteration
from omp_lsp.analysis.parallelism.overlap import Dependence, iterations_apart
from omp_lsp.analysis.polynomial import Number, constant_of, divided, terms_where
from omp_lsp.ir.ranges import Distances, Input, Terms

_NEAR = 64
"""Pointers that are further apart, in elements, may well lead to two rows or two members."""


class Sweep(NamedTuple):
    """How a loop's access moves behind one of the pointers that its kernel is given."""

    pointer: Input
    writes: bool
    size: int
    start: int
    """The constant part of its offset."""
    shape: int
    """Equal for the accesses of a loop whose offsets differ only in `start`."""
    stride: int | None
    is_plain: bool
    """Nothing but the loop's own counter moves it."""


def sweeps_of(iteration: Iteration, terms: Terms) -> frozenset[Sweep]:
    """Empty unless the loop writes through one such pointer, and uses another."""
    shapes: dict[Number, int] = {}
    found = set()
    for access in iteration.accesses:
        if access.base is None or access.size is None or access.atomic:
            continue
        pointer = terms.of(iteration.values.unknowns[access.base].name)
        if isinstance(pointer, Input) and not iteration.is_local(access.base):
            moving = terms_where(access.offset, lambda symbols, _: bool(symbols))
            stride, rest = divided(moving, iteration.counter.unknown)
            start = constant_of(access.offset - moving) or 0
            shape = shapes.setdefault(moving, len(shapes))
            pace = constant_of(stride), not iteration.varies(rest)
            found.add(Sweep(pointer, access.writes, access.size, start, shape, *pace))
    has_rivals = len({each.pointer for each in found}) > 1 and any(each.writes for each in found)
    return frozenset(found if has_rivals else ())


def dependence_between(
    sweeps: Collection[Sweep], distances: Distances, most_trips: int | None
) -> Dependence:
    found = (
        _dependence(write, other, distance, most_trips or _NEAR)
        for write in sweeps
        if write.writes and distances
        for other in sweeps
        for distance in distances.get((write.pointer, other.pointer), ())
    )
    return max(found, default=Dependence.NONE)


def _dependence(write: Sweep, other: Sweep, distance: int, trips: int) -> Dependence:
    gap, is_alike = distance + other.start - write.start, write.shape == other.shape
    if is_alike and write.stride:
        steps = iterations_apart(abs(write.stride), gap, write.size, other.size)
        if any(0 < abs(each) < trips for each in steps):
            return Dependence.SEEN
        if write.is_plain:
            return Dependence.NONE
    if other.writes or (is_alike and not gap) or abs(gap) > _NEAR * write.size:
        return Dependence.NONE
    return Dependence.LIKELY
