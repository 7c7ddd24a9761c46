"""Tries a few iterations of a shared loop, to learn which addresses an access has in each.

Each unknown gets a large number of its own, so two addresses agree only where they do for all.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from omp_lsp.analysis.data.tracing.arithmetic import EVALUATED
from omp_lsp.analysis.data.tracing.trace import LoopRun, Team, TracedAccess
from omp_lsp.analysis.data.values.pointers import Condition
from omp_lsp.analysis.polynomial import (
    FROM_DATA,
    FROM_THREAD,
    Formula,
    Number,
    Symbol,
    born_at,
    evaluated,
    symbols_in,
    taint_of,
)
from omp_lsp.ir.graph import closure

_FIRST_SAMPLE = 100_003
_NEAR = 8
"""A loop of unknown length is taken to have this many iterations."""
_DEEPEST = 4
"""Loops with as many others inside them are tried in their first iteration alone."""
UNKNOWN_ADDRESS = "addresses that depend on data or on the thread"


class Instance(NamedTuple):
    place: tuple[int, ...]
    """The iteration of each loop around the shared one, then the address."""
    chunk: int
    """Two different chunks may run at once."""
    value: int | None
    is_guarded: bool
    """Data decides whether it happens."""


class _Unevaluable(Exception):
    pass


class Sampler:
    """For the accesses of one shared loop."""

    def __init__(
        self,
        team: Team,
        loop: LoopRun,
        bounds: Mapping[Symbol, int] | None = None,
        is_bold: bool = False,
    ) -> None:
        """With `bounds`, an unknown that the source limits gets its greatest value.

        A bold one lets each access happen that may: under a test of data, further on in a loop
        that data ends, or under tests that no tried iteration meets.
        """
        self._team, self._loop, self._bounds, self._is_bold = team, loop, bounds, is_bold
        self.is_unsure = False
        """A bold one may find more than this one has."""
        self._is_forced = False
        self._small: set[Symbol] = set()
        self._definitions: dict[Symbol, Number] = {}
        self._counters: dict[Symbol, int] = {}
        self._values: dict[Symbol, int] = {}
        """Of the symbols that have been evaluated since a counter last changed."""
        self._divisors: set[int] = set()

    def instances(self, accesses: Sequence[TracedAccess]) -> list[list[Instance]]:
        """For each access. Empty for one whose address depends on data or on the thread."""
        for access in accesses if self._bounds is not None else ():
            self._keep_loops_running(access)
        count = self._sampled(self._loop.count)
        tried = {0, 1, 2, count - 2, count - 1}
        starts = [self.first_addresses(each) for each in accesses]
        distances = set(self._divisors)
        for first, second in filter(None, starts):
            for other, _ in filter(None, starts):
                if second != first and (other - first) % (second - first) == 0:
                    distances.add((other - first) // (second - first))
        is_known = isinstance(self._loop.count, int)
        for distance in distances:
            # Of a collapsed loop, a divisor of the count is the length of a row.
            if distance > 0 and (is_known or distance <= _NEAR or count % distance == 0):
                tried |= {distance, distance + 1}
        numbers = sorted(each for each in tried if 0 <= each < count)
        return [
            self._reached(access, numbers) if start else []
            for access, start in zip(accesses, starts, strict=True)
        ]

    def limits(self, access: TracedAccess) -> Iterator[str]:
        """Why its instances may lack one that races."""
        if self.first_addresses(access) is None:
            yield UNKNOWN_ADDRESS
        if any(loop is not self._loop for loop in self._loops(access)[:-_DEEPEST]):
            yield f"a nest of more than {_DEEPEST} loops"
        for condition in access.conditions:
            if born_at(condition.number) >= self._team.start:
                try:
                    self._value(condition.number)
                except _Unevaluable:
                    if not _is_up_to_data(condition.number):
                        yield "accesses under a test of the thread, or of an unknown value"

    def _keep_loops_running(self, access: TracedAccess) -> None:
        """A loop from `lo` to a bounded `hi` would be empty, were `lo` as large as the others."""
        self.first_addresses(access)
        for loop in self._loops(access):
            count = self._sampled(loop.count)
            parts = closure(symbols_in(loop.count or 0), _operands) if count < 2 else ()
            for symbol in parts:
                if symbol.born < self._team.start and symbol not in self._small:
                    self._small.add(symbol)
                    self._values.clear()
                    if symbol.operation or self._sampled(loop.count) <= count:
                        self._small.remove(symbol)
                        self._values.clear()
                    count = self._sampled(loop.count)

    def _reached(self, access: TracedAccess, numbers: Sequence[int]) -> list[Instance]:
        self._is_forced = False
        found = list(self._of(access, self._loops(access), numbers, (), False))
        self.is_unsure |= not found or any(each.is_guarded for each in found)
        if not found and self._is_bold and not any(map(self._names_iteration, access.conditions)):
            self._is_forced = True
            found = list(self._of(access, self._loops(access), numbers, (), False))
        return found

    def _names_iteration(self, condition: Condition) -> bool:
        """As `i == 700` does."""
        varying = [each for each in symbols_in(condition.number) if each.born > self._team.start]
        is_counter = any(each in self._definitions for each in varying)
        is_plain = not any(each.operation for each in varying)
        return condition.is_zero_test and condition.holds and is_counter and is_plain

    def _loops(self, access: TracedAccess) -> list[LoopRun]:
        inside = access.nest[access.nest.index(self._team) :]
        loops = [level for level in inside if isinstance(level, LoopRun)]
        for loop in loops:
            self._definitions |= loop.inductions
        return loops

    def first_addresses(self, access: TracedAccess) -> tuple[int, int] | None:
        """In the first two iterations of the shared loop."""
        self._counters = {loop.counter: 0 for loop in self._loops(access)}
        self._values.clear()
        try:
            first = self._value(access.pointer.offset)
            self._advance(self._loop, 1)
            return first, self._value(access.pointer.offset)
        except _Unevaluable:
            return None

    def _of(
        self,
        access: TracedAccess,
        loops: Sequence[LoopRun],
        numbers: Sequence[int],
        outer: tuple[int, ...],
        is_guarded: bool,
    ) -> Iterator[Instance]:
        if not loops:
            yield from self._instance(access, outer, is_guarded)
            return
        loop, tried = loops[0], numbers
        if loop is not self._loop:
            count = self._count(loop, access)
            is_guarded |= count is None and access.moment > loop.tested_at
            last = (count or 0) - 1 if isinstance(loop.count, int) and not loop.may_break else 0
            wanted = {0} if len(loops) > _DEEPEST or loop.may_break else {0, 1, last}
            is_cut = count is None or loop.may_break
            self.is_unsure |= is_cut
            if is_cut and self._is_bold and len(loops) <= _DEEPEST:
                count = _NEAR if count is None else count
                wanted = {*range(_NEAR if len(loops) == 1 else 2), count - 1}
            tried = sorted(each for each in wanted if 0 <= each < (1 if count is None else count))
        for number in tried:
            self._advance(loop, number)
            place = (*outer, number) if loop.start < self._loop.start else outer
            yield from self._of(access, loops[1:], numbers, place, is_guarded)

    def _count(self, loop: LoopRun, access: TracedAccess) -> int | None:
        try:
            count = None if loop.count is None else self._value(loop.count)
        except _Unevaluable:
            return None
        return count if count is None else count + (access.moment < loop.tested_at)

    def _instance(
        self, access: TracedAccess, outer: tuple[int, ...], is_guarded: bool
    ) -> Iterator[Instance]:
        for condition in access.conditions:
            if born_at(condition.number) < self._team.start:
                continue
            try:
                if not condition.is_met_by(self._value(condition.number)) and not self._is_forced:
                    return
            except _Unevaluable:
                if not _is_up_to_data(condition.number):
                    return
                # Only one iteration can have the number that some data names.
                is_counter = not self._definitions.keys().isdisjoint(symbols_in(condition.number))
                if is_counter and condition.is_zero_test and condition.holds:
                    return
                is_guarded = True
        try:
            address = self._value(access.pointer.offset)
        except _Unevaluable:
            return
        length = max(self._sampled(self._loop.chunks[self._team]), 1)
        chunk = self._counters[self._loop.counter] // length
        yield Instance(
            (*outer, address), chunk, self._stored(access), is_guarded and not self._is_bold
        )

    def _stored(self, access: TracedAccess) -> int | None:
        try:
            return self._value(access.value) if isinstance(access.value, int | Formula) else None
        except _Unevaluable:
            return None

    def _sampled(self, number: Number | None) -> int:
        """Of a count that is the same for all threads, whatever it is made of."""
        try:
            return _FIRST_SAMPLE if number is None else self._value(number)
        except _Unevaluable:
            return _FIRST_SAMPLE

    def _value(self, number: Number) -> int:
        return number if isinstance(number, int) else evaluated(number, self._symbol)

    def _advance(self, loop: LoopRun, iteration: int) -> None:
        self._counters[loop.counter] = iteration
        self._values.clear()

    def _symbol(self, symbol: Symbol) -> int:
        if symbol not in self._values:
            self._values[symbol] = self._evaluate(symbol)
        return self._values[symbol]

    def _evaluate(self, symbol: Symbol) -> int:
        if symbol in self._counters:
            return self._counters[symbol]
        if symbol in self._definitions:
            return self._value(self._definitions[symbol])
        if symbol in self._small:
            return 1
        if self._bounds is not None and symbol.born < self._team.start:
            most = self._bounds.get(symbol, symbol.most)
            if most is not None:
                return most
        if symbol.operation in EVALUATED:
            left, right = map(self._value, symbol.operands)
            if symbol.operation == "div" and not right:
                raise _Unevaluable
            if symbol.born > self._loop.start and symbol.operation in ("div", "and"):
                self._divisors.add(right + (symbol.operation == "and"))
            return EVALUATED[symbol.operation](left, right)
        if symbol.born > self._team.start:
            raise _Unevaluable
        # Later unknowns get greater numbers, so that a range from `begin` to `end` is not empty.
        return _sample(symbol.serial - self._team.start)


def _operands(symbol: Symbol) -> list[Symbol]:
    return [part for operand in symbol.operands for part in symbols_in(operand)]


def _sample(age: int) -> int:
    """Grows with its argument, in a way that no short formula follows."""
    rank = max(age + (1 << 24), 0)
    return _FIRST_SAMPLE + rank * 1009 + pow(rank, 5, 997)


def _is_up_to_data(number: Number) -> bool:
    return taint_of(number) & (FROM_THREAD | FROM_DATA) == FROM_DATA
