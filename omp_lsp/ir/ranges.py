"""The least and the greatest value that an integer may have, as a term over a function's inputs.

It reads only what is plain to see. Anything else, and any value that a loop changes, has no limit
but that of the comparisons which guard its use.
"""

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from omp_lsp.ir.code import Code, Kind, Operation
from omp_lsp.ir.guards import Guard, Guarded, Guards
from omp_lsp.model.patterns import lazy

_MOST_DEPTH = 24
_MOST_PARTS = 200
_LARGEST = 2**31
"""Casts count as no change, which holds only for numbers that every type of a counter can hold."""
_UPPER_HALF = str(-(2**32))
_INTEGER = lazy(r"-?\d+")
_EXTREME = lazy(r"(?:llvm\.[su]|__nv_u?(?:ll)?)(min|max)(?:\.\w+)?")


class Interval(NamedTuple):
    low: float = -math.inf
    high: float = math.inf


class Input(NamedTuple):
    """What a function is given: a parameter's value, or what is stored at an address."""

    name: str
    offset: int | None = None
    """From the pointer `name`. None for the value itself."""
    size: int | None = None


Distances = Mapping[tuple[Input, Input], Collection[int]]
"""How many bytes the second pointer lies behind the first, in any of the host's calls."""


class Asked(NamedTuple):
    """The inputs of one kernel that its loops depend on."""

    numbers: tuple[Input, ...]
    pointers: tuple[Input, ...]


class Given(NamedTuple):
    """What the host's code shows of them."""

    ranges: Mapping[Input, Interval]
    distances: Distances


class Operator(Enum):
    SUM = auto()
    PRODUCT = auto()
    QUOTIENT = auto()
    REMAINDER = auto()
    CHOICE = auto()
    MIN = auto()
    MAX = auto()


class Combination(NamedTuple):
    operator: Operator
    operands: "tuple[Term, ...]"


Term = Interval | Input | Combination
_OPERATORS = {"mul": Operator.PRODUCT, "sdiv": Operator.QUOTIENT, "udiv": Operator.QUOTIENT}
_OPERATORS |= {"srem": Operator.REMAINDER, "urem": Operator.REMAINDER}
_LIMITS = {
    "lt": [(Operator.MIN, -1)],
    "le": [(Operator.MIN, 0)],
    "gt": [(Operator.MAX, 1)],
    "ge": [(Operator.MAX, 0)],
    "eq": [(Operator.MIN, 0), (Operator.MAX, 0)],
}


def exactly(number: int) -> Interval:
    return Interval(number, number)


def hull(intervals: Iterable[Interval]) -> Interval:
    """The smallest that holds them all. With none, nothing is known."""
    lows, highs = list(zip(*intervals, strict=True)) or ([-math.inf], [math.inf])
    return Interval(min(lows), max(highs))


def evaluate(term: Term, given: Callable[[Input], Interval]) -> Interval:
    if isinstance(term, Interval):
        return term
    if isinstance(term, Input):
        return given(term)
    parts = [evaluate(operand, given) for operand in term.operands]
    lows, highs = [part.low for part in parts], [part.high for part in parts]
    if term.operator is Operator.CHOICE:
        return hull(parts)
    if term.operator is Operator.SUM:
        return Interval(sum(lows), sum(highs))
    if term.operator in (Operator.MIN, Operator.MAX):
        pick = min if term.operator is Operator.MIN else max
        return Interval(pick(lows), pick(highs))
    left, right = parts
    if term.operator is Operator.PRODUCT:
        return hull(Interval(*[a * b if a and b else 0] * 2) for a in left for b in right)
    if right.low < 1 or right.high == math.inf:
        return Interval()
    if term.operator is Operator.REMAINDER:
        return Interval(0 if left.low >= 0 else 1 - right.high, right.high - 1)
    quotients = (a if math.isinf(a) else int(a / b) for a in left for b in right)
    return hull(Interval(quotient, quotient) for quotient in quotients)


def inputs_of(term: Term) -> set[Input]:
    if isinstance(term, Combination):
        return {each for operand in term.operands for each in inputs_of(operand)}
    return {term} if isinstance(term, Input) else set()


def _is_cast(operation: Operation) -> bool:
    return operation.scales == (1,) and not operation.constant


class Terms:
    """Writes the values of one function as terms."""

    def __init__(self, code: Code) -> None:
        self._placed = [(label, op) for label, block in code.blocks.items() for op in block]
        self.definitions: Mapping[str, Operation] = {op.result: op for _, op in self._placed}
        self._blocks = {id(op): label for label, op in self._placed}
        self._guards = Guards(code, self.definitions)
        self._parts = 0

    def of(self, value: str | Input, block: str = "") -> Term:
        """With a `block`, it is limited by the comparisons that lead there."""
        self._parts = 0
        guards = self._guards.of_blocks.get(block, frozenset()) if block else frozenset()
        if isinstance(value, Input):
            return self._limited(value, value, (), guards)
        return self._term(value, (), guards)

    def block_of(self, operation: Operation) -> str:
        return self._blocks[id(operation)]

    @cached_property
    def stores(self) -> Mapping[tuple[str, int], list[Operation]]:
        """The function's writes, by their `address`."""
        found: dict[tuple[str, int], list[Operation]] = {}
        for _, operation in self._placed:
            if operation.kind in (Kind.STORE, Kind.COPY):
                found.setdefault(self.address(operation.operands[0]), []).append(operation)
        return found

    def address(self, pointer: str) -> tuple[str, int]:
        """The pointer that another lies at a constant distance from, and that distance."""
        offset = 0
        while (step := self.definitions.get(pointer)) and step.kind is Kind.SUM:
            indexes = list(zip(step.operands[1:], step.scales[1:], strict=True))
            if not all(_INTEGER.fullmatch(index) for index, _ in indexes):
                break
            offset += step.constant + sum(int(index) * scale for index, scale in indexes)
            pointer = step.operands[0]
        return pointer, offset

    def _term(self, value: str, users: tuple[str, ...], guards: Guarded) -> Term:
        if _INTEGER.fullmatch(value):
            return exactly(int(value)) if abs(int(value)) < _LARGEST else Interval()
        if value in ("undef", "poison"):  # the upper half of a small scalar's 64 bits
            return exactly(0)
        self._parts += 1
        if value in users or len(users) > _MOST_DEPTH or self._parts > _MOST_PARTS:
            return Interval()
        operation, users = self.definitions.get(value), (*users, value)
        if operation and _is_cast(operation):
            return self._term(operation.operands[0], users, guards)
        if operation is None:
            term: Term = Input(value)
        elif operation.kind in (Kind.PHI, Kind.SELECT):
            term = self._choice(operation, users, guards)
        else:
            term = self._result(operation, lambda operand: self._term(operand, users, guards))
        return self._limited(term, self._subject(value), users, guards)

    def _subject(self, value: str) -> Input:
        """What a comparison of a value tells of: the value before any cast, or its variable."""
        while (step := self.definitions.get(value)) and _is_cast(step):
            value = step.operands[0]
        if step and step.kind is Kind.LOAD:
            return Input(*self.address(step.operands[0]), step.size)
        return Input(value)

    def _limited(self, term: Term, subject: Input, users: tuple[str, ...], guards: Guarded) -> Term:
        for guard in sorted(each for each in guards if self._subject(each.value) == subject):
            if not self._is_outdated(guard, subject):
                other = self._term(guard.other, users, frozenset())
                for operator, margin in _LIMITS[guard.relation]:
                    limit = Combination(Operator.SUM, (other, exactly(margin)))
                    term = Combination(operator, (term, limit))
        return term

    def _is_outdated(self, guard: Guard, subject: Input) -> bool:
        """Whether the function assigns a variable after it has compared it."""
        place = None if subject.offset is None else (subject.name, subject.offset)
        blocks = map(self.block_of, self.stores.get(place, ()) if place else ())
        return any(guard in self._guards.of_blocks.get(block, ()) for block in blocks)

    def _choice(self, choice: Operation, users: tuple[str, ...], guards: Guarded) -> Term:
        operator, known = self._chooser(choice), self._guards
        if choice.kind is Kind.PHI:
            # A loop's earlier round gives no value under this round's comparisons.
            values, block = choice.operands, self.block_of(choice)
            ways = [
                known.of_blocks.get(label, frozenset()) | known.of_branch(label, block)
                for label in choice.labels
            ]
        else:
            values = choice.operands[1:]
            ways = [guards | known.of_condition(choice.operands[0], way) for way in (True, False)]
        if operator is not Operator.CHOICE:
            ways = [guards, guards]
        pairs = zip(values, ways, strict=True)
        return Combination(operator, tuple(self._term(value, users, way) for value, way in pairs))

    def _result(self, operation: Operation, term: Callable[[str], Term]) -> Term:
        kind, name, operands = operation.kind, operation.name, operation.operands
        if kind is Kind.LOAD:
            return Input(*self.address(operands[0]), operation.size)
        if kind is Kind.SUM:
            scaled = zip(map(term, operands), map(exactly, operation.scales), strict=True)
            products = (Combination(Operator.PRODUCT, pair) for pair in scaled)
            return Combination(Operator.SUM, (*products, exactly(operation.constant)))
        if extreme := _EXTREME.fullmatch(name):
            return Combination(Operator[extreme[1].upper()], tuple(map(term, operands)))
        if kind is not Kind.PURE:
            return Interval()
        if name in _OPERATORS:
            return Combination(_OPERATORS[name], tuple(map(term, operands)))
        if name == "and" and operands[1] == _UPPER_HALF:
            return exactly(0)
        if name == "and" and operands[1].isdigit():
            return Interval(0, int(operands[1]))
        if name == "or":
            # As clang packs a scalar. Of numbers that are not negative, the sum is no smaller.
            total = Combination(Operator.SUM, tuple(map(term, operands)))
            return Combination(Operator.CHOICE, (total, term(operands[1])))
        return Interval()

    def _chooser(self, choice: Operation) -> Operator:
        """`a < b ? a : b` is a minimum, whichever way it is written."""
        test = self.definitions.get(choice.operands[0]) if choice.kind is Kind.SELECT else None
        if not test or not re.fullmatch(r"icmp [su][lg][te]", test.name):
            return Operator.CHOICE
        if set(test.operands) != set(choice.operands[1:]):
            return Operator.CHOICE
        takes_less = (test.name[-2] == "l") == (test.operands[0] == choice.operands[1])
        return Operator.MIN if takes_less else Operator.MAX
