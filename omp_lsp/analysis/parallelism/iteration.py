"""One iteration of a loop: what it reads and writes, and what differs from the iteration before."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from omp_lsp.analysis.conversion.flow import Position
from omp_lsp.analysis.parallelism.values import Induction, SymbolicValues, is_pure
from omp_lsp.analysis.polynomial import Number, Symbol, constant_of, number_of, replaced, symbols_in
from omp_lsp.ir.code import SCOPE_START, Kind, NaturalLoop, Operation


class LoopAccess(NamedTuple):
    base: Symbol | None
    """The unknown that is its pointer. None for an address that is made from a number."""
    offset: Number
    """In it, a loop's counter stands for the number of the iteration, from 0."""
    size: int | None
    writes: bool
    position: Position
    atomic: bool = False


class Iteration:
    def __init__(self, values: SymbolicValues, loop: NaturalLoop, counter: Induction) -> None:
        self.values = values
        self.loop = loop
        self.counter = counter
        blocks = values.kernel.code.blocks
        self.operations = [
            ((label, index), operation)
            for label in values.flow.order
            if label in loop.blocks
            for index, operation in enumerate(blocks[label])
        ]
        self._inner = [
            (each, values.counters[each.header])
            for each in values.kernel.loops
            if each is not loop and each.header in loop.blocks and each.header in values.counters
        ]

    @cached_property
    def accesses(self) -> list[LoopAccess]:
        """Those to the iteration's own locals are left out."""
        scopes = (op.operands[-1] for _, op in self.operations if op.name == SCOPE_START)
        own = {self.values.base(self.values.of(address)) for address in scopes} - {None}
        found = (
            self._access(position, *each)
            for position, op in self.operations
            for each in self._touched(op)
        )
        return [access for access in found if access.base not in own]

    def _touched(self, operation: Operation) -> Iterator[tuple[str, int | None, bool, bool]]:
        kind, operands = operation.kind, operation.operands
        if kind in (Kind.LOAD, Kind.STORE, Kind.COPY):
            atomic = operation.name in ("atomicrmw", "cmpxchg")
            yield operands[0], operation.size, kind is not Kind.LOAD, atomic
        if kind is Kind.COPY:
            yield operands[1], operation.size, False, False
        if kind is Kind.CALL and is_pure(operation):
            pointers = (
                each for each in operands if self.values.base(self.values.of(each)) is not None
            )
            yield from ((each, None, True, False) for each in pointers)

    def _access(
        self, position: Position, address: str, size: int | None, writes: bool, atomic: bool
    ) -> LoopAccess:
        whole = self.counted(self.values.of(address), position[0])
        base = self.values.base(whole)
        offset = whole if base is None else whole - number_of(base)
        return LoopAccess(base, offset, size, writes, position, atomic)

    def counted(self, value: Number, block: str) -> Number:
        """A value in a block, with each counter around it as the number of its iteration."""
        for counter in (*reversed(self.counters_around(block)), self.counter):
            number = number_of(counter.unknown)
            value = replaced(value, counter.unknown, counter.start + counter.step * number)
        return value

    def counters_around(self, block: str) -> list[Induction]:
        """Of the inner loops, from the outermost. A first block also runs once past the end."""
        return [c for loop, c in self._inner if block in loop.blocks and block != loop.header]

    def varies(self, value: Number) -> bool:
        return not self.varying.isdisjoint(symbols_in(value))

    @cached_property
    def varying(self) -> set[Symbol]:
        """The unknowns that may differ between two iterations, or within one."""
        values = self.values
        stores = [
            (values.of(address), size)
            for _, operation in self.operations
            for address, size, writes, _ in self._touched(operation)
            if writes
        ]
        by_base: dict[Symbol | None, set[tuple[Number, int | None]]] = {}
        for address, size in stores:
            by_base.setdefault(values.base(address), set()).add((address, size))
        found: set[Symbol] = set()
        for symbol, unknown in values.unknowns.items():
            changes = unknown.is_fresh and unknown.block in self.loop.blocks
            if unknown.kind is Kind.LOAD:
                (address,) = unknown.operands
                rivals = by_base.get(values.base(address), ())
                changes = any(self._may_hit(unknown.name, address, *store) for store in rivals)
            if changes or not found.isdisjoint(unknown.inputs):
                found.add(symbol)
        return found

    def _may_hit(self, load: str, address: Number, target: Number, size: int | None) -> bool:
        definition, distance = self.values.flow.definition(load), constant_of(address - target)
        if distance is None or size is None or definition is None or definition.size is None:
            return True
        return -definition.size < distance < size

    def users(self, value: str, inside: bool = True) -> Iterator[tuple[Position, Operation]]:
        """The operations that use a value: those in the loop, or those outside it."""
        for position in self.values.users.get(value, ()):
            if (position[0] in self.loop.blocks) == inside:
                yield position, self.values.flow.at(position)

    def root(self, base: Symbol | None) -> Symbol | None:
        """The pointer that a chain of loads, which ends in `base`, starts from."""
        while base is not None and self.values.unknowns[base].kind is Kind.LOAD:
            block = self.values.unknowns[base].block
            base = self.values.base(self.counted(self.values.unknowns[base].operands[0], block))
        return base

    def is_local(self, base: Symbol | None) -> bool:
        """Whether each thread, or each team, has an object of its own behind a pointer."""
        if base is None:
            return False
        unknown = self.values.unknowns[base]
        in_team = unknown.name in self.values.kernel.code.team_variables
        return in_team or unknown.kind in (Kind.ALLOCA, Kind.CALL)
