"""Each value of a flat kernel as a polynomial, and the counter of each of its loops."""

import re
from collections import defaultdict
from typing import NamedTuple

from omp_lsp.analysis import runtime
from omp_lsp.analysis.conversion.flow import Flow, Position
from omp_lsp.analysis.polynomial import (
    Number,
    Symbol,
    constant_of,
    divided,
    number_of,
    replaced,
    sum_of,
    symbols_in,
    terms_of,
)
from omp_lsp.analysis.runtime import Role
from omp_lsp.ir.code import FlatKernel, Kind, NaturalLoop, Operation
from omp_lsp.model.patterns import lazy

_MOST_TERMS = 24
_MOST_FACTORS = 6
_INTEGER = lazy(r"-?\d+")
_UPPER_BOUND = {"static": 5, "dispatch": 4}
"""The argument in which the runtime learns a loop's last iteration: an address, or a value."""


class Unknown(NamedTuple):
    """A value that is no polynomial of others."""

    name: str
    """The first value of the IR that it stands for."""
    kind: Kind | None
    """None for a parameter, a global or a constant."""
    block: str
    operands: tuple[Number, ...]
    """All that it depends on, memory aside. For a load, its address."""
    is_pointer: bool
    is_fresh: bool = False
    """It may differ each time that its block runs, whatever its operands are."""

    @property
    def inputs(self) -> list[Symbol]:
        return [symbol for operand in self.operands for symbol in symbols_in(operand)]


class Induction(NamedTuple):
    """A loop's induction variable, which is `start + step * k` in iteration k."""

    unknown: Symbol
    start: Number
    step: Number
    bound: Number
    trips: Number | None
    distance: Number | None = None
    """How far the counter has to go."""


def is_pure(call: Operation) -> bool:
    """Whether a call's result depends on its arguments alone. It may write through a pointer."""
    role = runtime.role_of(call.name)
    if role is Role.INTRINSIC:
        return not call.touches_memory and not call.name.startswith("llvm.nvvm.read")
    return role is Role.MATH or runtime.is_arithmetic(call.name)


class SymbolicValues:
    """Casts between integers count as no change, and two loads from one address as one value."""

    def __init__(self, kernel: FlatKernel) -> None:
        self.kernel = kernel
        self.flow = Flow(kernel.code)
        self.unknowns: dict[Symbol, Unknown] = {}
        self.users: dict[str, list[Position]] = defaultdict(list)
        self._symbols: dict[object, Symbol] = {}
        self._values: dict[str, Number] = {}
        for position, operation in self.flow.operations():
            for operand in operation.operands:
                self.users[operand].append(position)
            if operation.result:
                self._values[operation.result] = self._evaluate(position[0], operation)
        found = ((loop.header, self._counter(loop)) for loop in kernel.loops)
        self.counters = {header: counter for header, counter in found if counter}
        """By the loop's first block. None for a loop whose end no counter decides."""

    def of(self, value: str) -> Number:
        if value not in self._values:
            if _INTEGER.fullmatch(value):
                return int(value)
            if value in ("undef", "poison"):  # the upper half of a small scalar's 64 bits
                return 0
            pointer = value.startswith("@") or value in self.kernel.code.pointer_parameters
            self._values[value] = self._unknown(value, Unknown(value, None, "", (), pointer))
        return self._values[value]

    def base(self, address: Number) -> Symbol | None:
        """The pointer that an address is an offset from."""
        terms = terms_of(address).items()
        alone = (term[0] for term, factor in terms if len(term) == 1 and factor == 1)
        pointers = [each for each in alone if self.unknowns[each].is_pointer]
        return pointers[0] if len(pointers) == 1 else None

    def _unknown(self, key: object, unknown: Unknown) -> Number:
        if key not in self._symbols:
            self._symbols[key] = Symbol()
            self.unknowns[self._symbols[key]] = unknown
        return number_of(self._symbols[key])

    def _evaluate(self, block: str, operation: Operation) -> Number:
        kind, name = operation.kind, operation.result
        if kind is Kind.PHI and block not in self.flow.latches:
            incoming = {self.of(value) for value in operation.operands}
            if len(incoming) == 1:
                return incoming.pop()
        if kind in (Kind.PHI, Kind.ALLOCA, Kind.STORE) or (
            kind is Kind.CALL and not is_pure(operation)
        ):
            fresh = kind is not Kind.ALLOCA
            return self._unknown(name, Unknown(name, kind, block, (), operation.is_pointer, fresh))
        operands = tuple(map(self.of, operation.operands))
        result = self._arithmetic(block, operation, operands)
        if (
            result is None
            or len(terms_of(result)) > _MOST_TERMS
            or any(len(m) > _MOST_FACTORS for m in terms_of(result))
        ):
            return self._function_of(block, operation, operands)
        return result

    def _function_of(
        self, block: str, operation: Operation, operands: tuple[Number, ...]
    ) -> Number:
        key = (
            operation.kind,
            operation.name,
            operands,
            operation.scales,
            operation.constant,
            operation.size,
        )
        return self._unknown(
            key, Unknown(operation.result, operation.kind, block, operands, operation.is_pointer)
        )

    def _arithmetic(
        self, block: str, operation: Operation, operands: tuple[Number, ...]
    ) -> Number | None:
        if operation.kind is Kind.SUM:
            terms = (each * scale for each, scale in zip(operands, operation.scales, strict=True))
            return sum_of((*terms, operation.constant))
        if operation.kind is not Kind.PURE or len(operands) != 2:
            return None
        name, (left, right) = operation.name, operands
        if name == "mul":
            return left * right
        if name in ("or", "and") and not (left and right):
            return left + right if name == "or" else 0
        if name == "and" and right == -(2**32) and ".insert.mask" in operation.result:
            return 0  # the same upper half, as clang packs a scalar for a region
        if name in ("sdiv", "udiv") and right == 1:
            return left
        if name in ("srem", "urem"):
            quotient = self._function_of(block, operation._replace(name=f"{name[0]}div"), operands)
            return left - quotient * right
        return None

    def _counter(self, loop: NaturalLoop) -> Induction | None:
        branch = self.kernel.code.blocks[loop.header][-1]
        test = self.flow.definition(branch.operands[0]) if branch.operands else None
        stays = [label in loop.blocks for label in branch.labels]
        if test is None or not test.name.startswith("icmp") or stays != [True, False]:
            return None
        gap = self.of(test.operands[1]) - self.of(test.operands[0])
        for phi in self.kernel.code.blocks[loop.header]:
            own = self.of(phi.result) if phi.kind is Kind.PHI else 0
            if set(symbols_in(own)).isdisjoint(symbols_in(gap)):
                continue
            (unknown,) = set(symbols_in(own))
            incoming = list(zip(phi.labels, map(self.of, phi.operands), strict=True))
            starts = {value for label, value in incoming if label not in loop.blocks}
            steps = {value - own for label, value in incoming if label in loop.blocks}
            if len(starts) != 1 or len(steps) != 1:
                return None
            start, step, (factor, bound) = starts.pop(), steps.pop(), divided(gap, unknown)
            if factor not in (1, -1) or not step or unknown in symbols_in(step):
                return None
            if not self._steps_once(phi, loop):
                return None
            if loop.workshare:
                return Induction(unknown, 0, step, 0, self._handed_out(loop))
            closing = constant_of(step * factor * -1)
            if not _leads_to_the_end(test.name, closing or 0):
                return None
            distance = _distance(test.name, replaced(gap, unknown, start), closing or 0)
            return Induction(unknown, start, step, bound, _trips(distance, closing or 0), distance)
        return None

    def _steps_once(self, phi: Operation, loop: NaturalLoop) -> bool:
        """A directive goes by the `for`'s own step, and misses one that the body makes."""

        def uncast(value: str) -> str:
            while (
                (cast := self.flow.definition(value)) and cast.scales == (1,) and not cast.constant
            ):
                value = cast.operands[0]
            return value

        latest = (
            v for v, label in zip(phi.operands, phi.labels, strict=True) if label in loop.blocks
        )
        steps = (self.flow.definition(uncast(value)) for value in latest)
        return all(step and phi.result in map(uncast, step.operands) for step in steps)

    def _handed_out(self, loop: NaturalLoop) -> Number | None:
        """The iterations of a directive's loop, in all teams and threads together."""
        stored: dict[Number, Number] = {}
        trips = None
        for operation in self.kernel.code.blocks[loop.setup]:
            if operation.kind is Kind.STORE:
                stored[self.of(operation.operands[0])] = self.of(operation.operands[1])
            elif found := re.fullmatch(r"__kmpc_\w*(static|dispatch)_init_\w+", operation.name):
                given = self.of(operation.operands[_UPPER_BOUND[found[1]]])
                last = stored.get(given) if found[1] == "static" else given
                trips = None if last is None else last + 1
        return trips


def _leads_to_the_end(test: str, closing: int) -> bool:
    """A counter that moves away from its bound ends its loop only by wrapping around."""
    if test.endswith(("lt", "le")):
        return closing >= 0
    return closing <= 0 if test.endswith(("gt", "ge")) else test.endswith("ne")


def _distance(test: str, gap: Number, closing: int) -> Number | None:
    """`gap` is the test's right side less its left at the start, and shrinks by `closing`."""
    if not closing:
        return None
    return (gap if closing > 0 else gap * -1) + test.endswith(("le", "ge"))


def _trips(distance: Number | None, step: int) -> Number | None:
    if isinstance(distance, int):
        return max(0, -(-distance // abs(step)))
    return distance if abs(step) == 1 else None
