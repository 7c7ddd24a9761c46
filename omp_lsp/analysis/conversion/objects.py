"""Which objects each pointer of a kernel may point into. Two mapped pointers never meet."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from omp_lsp.analysis import runtime
from omp_lsp.analysis.conversion.flow import Flow
from omp_lsp.ir.body import ALLOCATE
from omp_lsp.ir.code import Kind, Operation
from omp_lsp.ir.graph import closure
from omp_lsp.ir.syntax import unquote

_MOST_INDIRECTIONS = 4
_POINTER_SIZE = 8


class Memory(Enum):
    PRIVATE = auto()
    """Each thread has its own."""
    TEAM = auto()
    """A local of which the team has one copy."""
    DEVICE = auto()
    """A global, or what the kernel was given."""
    CONSTANT = auto()
    UNKNOWN = auto()


class Object(NamedTuple):
    memory: Memory
    name: str
    fields: tuple[int | None, ...] = ()
    """For what a mapped object points to: the offset of each pointer on the way there."""

    def may_be(self, other: "Object") -> bool:
        if Memory.UNKNOWN in (self.memory, other.memory):
            return not {self.memory, other.memory} & {Memory.PRIVATE, Memory.CONSTANT}
        if self.name != other.name or len(self.fields) != len(other.fields):
            return False
        pairs = zip(self.fields, other.fields, strict=True)
        return all(one == two or one is None or two is None for one, two in pairs)

    @property
    def is_variable(self) -> bool:
        return self.memory in (Memory.PRIVATE, Memory.TEAM)


Targets = dict[Object, int | None]
"""Each with the offset into it, where that is a constant."""
_ANYWHERE: Targets = {Object(Memory.UNKNOWN, ""): None}


class Objects:
    """Blind to the order of instructions, so it errs towards more objects."""

    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._targets: defaultdict[str, Targets] = defaultdict(dict)
        self._held: defaultdict[Object, dict[int | None, Targets]] = defaultdict(dict)
        self._copies: defaultdict[Object, set[tuple[Object, int | None]]] = defaultdict(set)
        """What was copied into an object, with the distance from its offsets to the source's."""
        self._changed = True
        while self._changed:
            self._changed = False
            for (label, _), operation in flow.operations():
                self._visit(operation, label in flow.by_all)

    def of(self, value: str) -> Targets:
        """Empty for a value that is no pointer."""
        code = self._flow.code
        if value in code.team_variables:
            return {Object(Memory.TEAM, value): 0}
        if value in code.constants:
            return {Object(Memory.CONSTANT, value): 0}
        if value in code.pointer_parameters or value.startswith("@"):
            return {Object(Memory.DEVICE, value): 0}
        return self._targets.get(value, {})

    def accessed(self, address: str) -> Targets:
        return self.of(address) or _ANYWHERE

    def reached(self, pointers: Iterable[str]) -> list[Object]:
        """What a callee can get to from these arguments, through the kernel's own variables."""
        given = (each for pointer in pointers for each in self.of(pointer))
        return list(closure(given, self._pointed_from))

    def written_by_region(self, call: Operation) -> list[Object]:
        """The variables that a parallel region shares and may change, and what they point to."""
        outlined = unquote(call.operands[runtime.OUTLINED][1:])
        region = self._flow.code.regions.get(outlined)
        only_read = region.only_read if region else frozenset()
        written: list[Object] = []
        for captures in self.of(call.operands[runtime.WRAPPER + 1]):
            for offset, variables in self._held.get(captures, {}).items():
                # The region's first two parameters are its thread's numbers.
                is_read = offset is not None and offset // _POINTER_SIZE + 2 in only_read
                for each in variables:
                    written += self._pointed_from(each) if is_read else [each]
        return list(closure(written, self._pointed_from))

    def _pointed_from(self, holder: Object) -> Iterator[Object]:
        for targets in self._held.get(holder, {}).values():
            yield from targets

    def _visit(self, operation: Operation, by_all: bool) -> None:
        kind, result, operands = operation[:3]
        if kind is Kind.ALLOCA or operation.name == ALLOCATE:
            private = kind is Kind.ALLOCA or by_all
            self._add(result, {Object(Memory.PRIVATE if private else Memory.TEAM, result): 0})
        elif kind is Kind.SUM:
            self._visit_sum(operation)
        elif kind is Kind.LOAD:
            for holder, offset in list(self.of(operands[0]).items()):
                self._load(operation, holder, offset)
        elif kind is Kind.STORE and self.of(operands[1]):
            for holder, offset in self.accessed(operands[0]).items():
                self._merge(self._held[holder].setdefault(offset, {}), self.of(operands[1]))
        elif kind is Kind.COPY:
            self._visit_copy(operands[0], operands[1])
        elif kind in (Kind.PHI, Kind.SELECT):
            for operand in operands:
                self._add(result, self.of(operand))
        elif kind is Kind.PURE and "cmp" not in operation.name:
            for operand in operands:
                self._add(result, dict.fromkeys(self.of(operand)))
        elif kind is Kind.CALL and operation.is_pointer:
            self._add(result, _ANYWHERE)

    def _visit_sum(self, operation: Operation) -> None:
        terms = list(zip(operation.operands, operation.scales, strict=True))
        numbers = [int(value) * scale for value, scale in terms if value.lstrip("-").isdigit()]
        shift = operation.constant + sum(numbers) if len(numbers) == len(terms) - 1 else None
        for value, scale in terms[: 1 if operation.is_pointer else None]:
            targets = self.of(value) if scale == 1 else {}
            self._add(operation.result, {o: _plus(offset, shift) for o, offset in targets.items()})

    def _visit_copy(self, destination: str, source: str) -> None:
        for holder, start in self.accessed(destination).items():
            for origin, offset in self.accessed(source).items():
                copy = origin, _plus(offset, None if start is None else -start)
                self._changed |= copy not in self._copies[holder]
                self._copies[holder].add(copy)

    def _load(self, load: Operation, holder: Object, offset: int | None) -> None:
        places = {holder: offset}
        for each in closure([holder], lambda o: (origin for origin, _ in self._copies.get(o, ()))):
            for origin, distance in self._copies.get(each, ()):
                at = _plus(places[each], distance)
                places[origin] = at if places.get(origin, at) == at else None
        for each, at in places.items():
            for stored_at, targets in list(self._held.get(each, {}).items()):
                if at is None or stored_at in (at, None):
                    self._add(load.result, targets)
            if load.is_pointer and not each.is_variable:
                known = each.memory is Memory.DEVICE and len(each.fields) < _MOST_INDIRECTIONS
                pointee = each._replace(fields=(*each.fields, at))
                self._add(load.result, {pointee: 0} if known else _ANYWHERE)

    def _add(self, value: str, targets: Targets) -> None:
        if targets:
            self._merge(self._targets[value], targets)

    def _merge(self, known: Targets, targets: Targets) -> None:
        for each, offset in list(targets.items()):
            if each not in known or known[each] not in (offset, None):
                known[each] = None if each in known else offset
                self._changed = True


def _plus(one: int | None, other: int | None) -> int | None:
    return None if one is None or other is None else one + other
