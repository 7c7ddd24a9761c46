"""Whether a write of one iteration can touch what another iteration reads or writes."""

from collections import Counter
from collections.abc import Mapping
from enum import IntEnum, auto
from typing import NamedTuple

from omp_lsp.analysis.parallelism.iteration import Iteration, LoopAccess
from omp_lsp.analysis.polynomial import (
    Monomial,
    Number,
    Symbol,
    constant_of,
    divided,
    leading_coefficient,
    lone_symbol,
    symbols_in,
    terms_of,
    terms_where,
)

_MANY_TO_ONE = ("sdiv", "udiv", "srem", "urem", "lshr", "ashr", "and")


class Dependence(IntEnum):
    """What is known of a dependence between a loop's iterations."""

    NONE = auto()
    """There is proven to be none."""
    UNKNOWN = auto()
    """Nothing speaks for one, and nothing rules it out."""
    LIKELY = auto()
    """It reads an array that it writes, where the data decide, or seems to write a place twice."""
    SEEN = auto()


class _Footprint(NamedTuple):
    """An offset as `fixed + stride * k`, plus a multiple of each inner loop's iteration."""

    stride: Number
    fixed: Number
    inner: Mapping[Symbol, Number]
    trips: Mapping[Symbol, Number | None]
    size: int


def overlap(iteration: Iteration, write: LoopAccess, other: LoopAccess) -> Dependence:
    """The two have one base, which all iterations share. `other` may be `write` itself."""
    doubt = Dependence.UNKNOWN if other.writes else Dependence.LIKELY
    one, two = _footprint(iteration, write), _footprint(iteration, other)
    if one is None or two is None:
        steps = iteration.counter.unknown in symbols_in(write.offset)
        if not steps and not iteration.varies(write.offset):
            return Dependence.SEEN
        if _repeats_itself(iteration, write):
            return Dependence.LIKELY
        steps = steps and not _wraps_around(iteration, write)
        return Dependence.UNKNOWN if steps and write.offset == other.offset else doubt
    gap = two.fixed - one.fixed
    distance = constant_of(gap)
    if not one.stride:
        apart = distance is not None and not -two.size < distance < one.size
        return (
            Dependence.NONE
            if apart and not (two.stride or one.inner or two.inner)
            else Dependence.SEEN
        )
    if one.stride != two.stride:
        is_plain = all(isinstance(each, int) for each in (one.stride, two.stride, gap))
        return Dependence.LIKELY if is_plain else doubt
    if _within_stride(one, two) or _within_stride(*_modulo_all_iterations(iteration, one, two)):
        return Dependence.NONE
    stride = constant_of(one.stride)
    if stride and distance is not None and not (one.inner or two.inner):
        meet = any(iterations_apart(abs(stride), distance, one.size, two.size))
        return Dependence.SEEN if meet else Dependence.NONE
    if any(each in (one.stride, one.stride * -1) for each in one.inner.values()):
        return Dependence.SEEN
    if _runs_into_next_row(one):
        return Dependence.LIKELY
    same_row = stride is None and set(symbols_in(one.stride)).isdisjoint(symbols_in(gap))
    return Dependence.UNKNOWN if one.inner == two.inner and (distance == 0 or same_row) else doubt


def _repeats_itself(iteration: Iteration, write: LoopAccess) -> bool:
    """Whether the offset follows the counter only as `i / 2`, `i >> 1`, `i & 7` or `i % 8` does."""
    values, counter = iteration.values, iteration.counter.unknown
    varying = set(symbols_in(write.offset)) & iteration.varying
    inner = {each.unknown for each in iteration.counters_around(write.position[0])}
    functions = [values.unknowns[symbol] for symbol in varying - inner - {counter}]
    definition = values.flow.definition(functions[0].name) if len(functions) == 1 else None
    if definition is None or definition.name not in _MANY_TO_ONE:
        return False
    operand, constant = functions[0].operands
    if set(symbols_in(operand)) & iteration.varying != {counter}:
        return False
    if counter not in varying and definition.name != "and":
        return True
    # A remainder or a mask is one to one for as long as the counter stays below it.
    period, trips = constant_of(constant), constant_of(iteration.counter.trips)
    wraps = counter not in varying or _wraps_around(iteration, write)
    return (
        wraps
        and period is not None
        and (trips is None or trips > period + (counter not in varying))
    )


def _runs_into_next_row(footprint: _Footprint) -> bool:
    """Whether an inner loop is seen to reach where the next iteration starts, as in `4 * i + j`."""
    stride = constant_of(footprint.stride)
    for counter, factor in footprint.inner.items():
        step, trips = constant_of(factor), constant_of(footprint.trips[counter])
        if stride and step and trips and stride % step == 0 and abs(stride // step) < trips:
            return True
    return False


def _wraps_around(iteration: Iteration, access: LoopAccess) -> bool:
    """Whether the offset follows the counter only as `i % n` does, which is `i - i / n * n`."""
    values, counter = iteration.values, iteration.counter.unknown
    stride = divided(access.offset, counter)[0]
    for symbol in symbols_in(access.offset):
        definition = values.flow.definition(values.unknowns[symbol].name)
        if definition and definition.name in ("sdiv", "udiv", "srem", "urem"):
            dividend, divisor = values.unknowns[symbol].operands
            pace = divided(iteration.counted(dividend, access.position[0]), counter)[0]
            if not divided(access.offset, symbol)[0] * pace + stride * divisor:
                return True
    return False


def _footprint(iteration: Iteration, access: LoopAccess) -> _Footprint | None:
    stride, rest = divided(access.offset, iteration.counter.unknown)
    inner, trips = {}, {}
    for counter in iteration.counters_around(access.position[0]):
        factor, rest = divided(rest, counter.unknown)
        if factor:
            inner[counter.unknown] = factor
            count = counter.trips and iteration.counted(counter.trips, access.position[0])
            steady = (
                count is not None
                and not iteration.varies(count)
                and not iteration.varies(counter.bound)
            )
            trips[counter.unknown] = count if steady else None
    if access.size is None or any(map(iteration.varies, (stride, rest, *inner.values()))):
        return None
    return _Footprint(stride, rest, inner, trips, access.size)


def _extent(footprint: _Footprint) -> tuple[Number, Number] | None:
    """The first byte that one iteration touches, and the one after its last."""
    low, high = footprint.fixed, footprint.fixed + footprint.size
    # The access runs only if each loop around it does, so their trip counts are positive.
    positive = {lone_symbol(trips) for trips in footprint.trips.values() if trips}
    for counter, factor in footprint.inner.items():
        trips = footprint.trips[counter]
        if trips is None or len(terms_of(factor)) != 1 or not set(symbols_in(factor)) <= positive:
            return None
        span = factor * (trips - 1)
        low, high = (low, high + span) if leading_coefficient(factor) > 0 else (low + span, high)
    return low, high


def _within_stride(one: _Footprint, two: _Footprint) -> bool:
    """Whether both stay inside a window that is no wider than the step to the next iteration."""
    first, second = _extent(one), _extent(two)
    if first is None or second is None:
        return False
    widths = (first[1] - first[0], first[1] - second[0], second[1] - first[0])
    return any(
        all(isinstance(slack := stride - width, int) and slack >= 0 for width in widths)
        for stride in (one.stride, one.stride * -1)
    )


def _modulo_all_iterations(
    iteration: Iteration, one: _Footprint, two: _Footprint
) -> tuple[_Footprint, _Footprint]:
    """A column of a matrix: a step as long as the whole loop's leaves the iterations apart."""
    period = terms_of(one.stride * (iteration.counter.trips or 0))
    if len(period) != 1:
        return one, two
    ((unknowns, coefficient),) = period.items()

    def remains(monomial: Monomial, factor: int) -> bool:
        return bool(factor % coefficient or Counter(unknowns) - Counter(monomial))

    def reduced(footprint: _Footprint) -> _Footprint:
        inner = {c: terms_where(factor, remains) for c, factor in footprint.inner.items()}
        return footprint._replace(
            fixed=terms_where(footprint.fixed, remains), inner={c: f for c, f in inner.items() if f}
        )

    return reduced(one), reduced(two)


def iterations_apart(stride: int, distance: int, size: int, other_size: int) -> range:
    """The multiples of the stride that move the second range onto the first."""
    first = (-other_size - distance) // stride + 1
    last = (size - distance - 1) // stride
    return range(first, last + 1)
