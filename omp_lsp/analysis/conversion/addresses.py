"""Each value of a kernel as a sum of unknowns, so that two addresses can be compared."""

from collections.abc import Hashable, Iterable

from omp_lsp.analysis import runtime
from omp_lsp.analysis.conversion.flow import Flow, Position
from omp_lsp.analysis.conversion.objects import Object, Objects
from omp_lsp.analysis.polynomial import (
    Monomial,
    Number,
    Symbol,
    number_of,
    substituted,
    sum_of,
    symbols_in,
    terms_of,
)
from omp_lsp.analysis.runtime import Role
from omp_lsp.ir.code import Kind, Operation


class Addresses:
    def __init__(self, flow: Flow, objects: Objects) -> None:
        self._flow = flow
        self._objects = objects
        self._symbols: dict[Hashable, Symbol] = {}
        self._renewed_at: dict[Symbol, frozenset[Position]] = {}
        self._phis: dict[Symbol, Position] = {}
        self._sums: dict[str, Number] = {}
        self._writers: dict[Object, dict[str, list[int]]] = {}
        for position, operation in flow.operations():
            self._note_writer(position, operation)
        for position, operation in flow.operations():
            if operation.result:
                self._sums[operation.result] = self._evaluate(position, operation)

    def of(self, value: str) -> Number:
        if value.lstrip("-").isdigit():
            return int(value)
        return self._sums[value] if value in self._sums else self._unknown(value, ())

    def renewed_at(self, value: Number) -> frozenset[Position]:
        """The instructions past which the same sum may stand for another number."""
        return frozenset().union(*(self._renewed_at[symbol] for symbol in symbols_in(value)))

    def last_writes(self, read: Position, pointer: str) -> frozenset[Position]:
        """The writes that can be the last to touch what an instruction reads through a pointer."""
        targets = self._objects.accessed(pointer).items()
        return frozenset().union(*(self._last_writes(read, *each) for each in targets))

    def in_first_round(self, value: Number, label: str, but: Number) -> Number:
        """With the counters of the loops around a block at their start, but those in `but`."""
        flow, kept = self._flow, set(symbols_in(but))

        def at_start(symbol: Symbol) -> Number:
            position = self._phis.get(symbol)
            latches = flow.latches.get(position[0]) if position else None
            if position and latches and symbol not in kept:
                phi = flow.at(position)
                pairs = zip(phi.operands, phi.labels, strict=True)
                starts = [operand for operand, source in pairs if source not in latches]
                if len(starts) == 1 and flow.conditions(label) <= flow.conditions(position[0]):
                    return self.of(starts[0])
            return number_of(symbol)

        return substituted(value, at_start)

    def _unknown(self, name: Hashable, renewed_at: Iterable[Position]) -> Number:
        if name not in self._symbols:
            self._symbols[name] = Symbol()
            self._renewed_at[self._symbols[name]] = frozenset(renewed_at)
        return number_of(self._symbols[name])

    def _evaluate(self, position: Position, operation: Operation) -> Number:
        operands = [] if operation.kind is Kind.PHI else list(map(self.of, operation.operands))
        if operation.kind is Kind.SUM:
            terms = (each * scale for each, scale in zip(operands, operation.scales, strict=True))
            return sum_of((*terms, operation.constant))
        if operation.name == "mul" and operation.kind is Kind.PURE:
            product = terms_of(operands[0] * operands[1])
            return sum_of(self._linear(monomial) * factor for monomial, factor in product.items())
        if operation.kind is Kind.LOAD:
            return self._loaded(position, operation)
        is_query = operation.name.startswith("omp_get_") and operation.name != "omp_get_wtime"
        if operation.kind in (Kind.PURE, Kind.SELECT) or is_query:
            renewed = frozenset().union(*map(self.renewed_at, operands))
            return self._unknown((operation.name, tuple(operands)), renewed)
        value = self._unknown(position, [position])
        if operation.kind is Kind.PHI:
            self._phis[self._symbols[position]] = position
        return value

    def _linear(self, monomial: Monomial) -> Number:
        """The product of two unknowns is an unknown of its own, so that no degree can grow."""
        if len(monomial) < 2:
            return number_of(monomial[0]) if monomial else 1
        first, second = monomial
        return self._unknown(monomial, self._renewed_at[first] | self._renewed_at[second])

    def _note_writer(self, position: Position, operation: Operation) -> None:
        written: Iterable[Object] = ()
        if operation.kind in (Kind.STORE, Kind.COPY):
            written = self._objects.accessed(operation.operands[0])
        elif operation.kind is Kind.CALL and runtime.role_of(operation.name) is Role.PARALLEL:
            written = self._objects.written_by_region(operation)
        elif operation.kind is Kind.CALL and operation.touches_memory:
            written = self._objects.reached(operation.operands)
        for each in written:
            self._writers.setdefault(each, {}).setdefault(position[0], []).append(position[1])

    def _loaded(self, position: Position, load: Operation) -> Number:
        """Two loads of one address are equal if the same writes can be the last before each."""
        address, last = self.of(load.operands[0]), self.last_writes(position, load.operands[0])
        if len(last) == 1 and (only := next(iter(last))) != (self._flow.entry, -1):
            store = self._flow.at(only)
            is_known = store.operands[0] in self._sums or store.operands[0][0] == "@"
            fits = store.name == "store" and store.size == load.size and is_known
            if fits and self.of(store.operands[0]) == address:
                return self.of(store.operands[1])
        return self._unknown(("load", address, load.size, last), last | self.renewed_at(address))

    def _last_writes(self, load: Position, holder: Object, offset: int | None) -> set[Position]:
        """A guard counts as taken: the barrier behind it shows its stores to every thread."""
        flow, writers = self._flow, self._writers.get(holder, {})
        size = flow.at(load).size
        found: set[Position] = set()
        queue, seen = [load], set[str]()
        for label, end in queue if writers else ():
            for index in reversed(writers.get(label, ())):
                if index < end and not self._misses((label, index), holder, offset, size):
                    found.add((label, index))
                    break
            else:
                if label == flow.entry:
                    found.add((label, -1))
                before = [
                    each
                    for each in flow.predecessors[label]
                    if each not in seen and (each not in flow.guards or label not in flow.by_all)
                ]
                seen.update(before)
                queue += ((each, len(flow.code.blocks[each])) for each in before)
        return found

    def _misses(
        self, position: Position, holder: Object, offset: int | None, size: int | None
    ) -> bool:
        write = self._flow.at(position)
        if write.kind is Kind.CALL or offset is None or size is None or write.size is None:
            return False
        start = self._objects.accessed(write.operands[0])[holder]
        return start is not None and (start >= offset + size or offset >= start + write.size)
