"""The least and the greatest value that an integer may have, as a term over a function's inputs.

It reads only what is plain to see. Anything else, and any value that a loop changes, has no limit.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from enum import Enum, auto
from typing import NamedTuple

from omp_lsp.ir.code import Code, Kind, Operation

_MOST_DEPTH = 24
_MOST_PARTS = 200
_LARGEST = 2**31
"""Casts count as no change, which holds only for numbers that every type of a counter can hold."""
_UPPER_HALF = str(-(2**32))
_INTEGER = re.compile(r"-?\d+")
_EXTREME = re.compile(r"(?:llvm\.[su]|__nv_u?(?:ll)?)(min|max)(?:\.\w+)?")


class Interval(NamedTuple):
    low: float = -math.inf
    high: float = math.inf


class Input(NamedTuple):
    """What a function is given: a parameter's value, or what is stored at an address."""

    name: str
    offset: int | None = None
    """From the pointer `name`. None for the value itself."""
    size: int | None = None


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


class Terms:
    """Writes the values of one function as terms."""

    def __init__(self, code: Code) -> None:
        operations = (operation for block in code.blocks.values() for operation in block)
        self.definitions: Mapping[str, Operation] = {op.result: op for op in operations}
        self._parts = 0

    def of(self, value: str) -> Term:
        self._parts = 0
        return self._term(value, ())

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

    def _term(self, value: str, users: tuple[str, ...]) -> Term:
        if _INTEGER.fullmatch(value):
            return exactly(int(value)) if abs(int(value)) < _LARGEST else Interval()
        if value in ("undef", "poison"):  # the upper half of a small scalar's 64 bits
            return exactly(0)
        self._parts += 1
        if value in users or len(users) > _MOST_DEPTH or self._parts > _MOST_PARTS:
            return Interval()
        operation = self.definitions.get(value)
        if operation is None:
            return Input(value)
        return self._result(operation, lambda operand: self._term(operand, (*users, value)))

    def _result(self, operation: Operation, term: Callable[[str], Term]) -> Term:
        kind, name, operands = operation.kind, operation.name, operation.operands
        if kind is Kind.LOAD:
            return Input(*self.address(operands[0]), operation.size)
        if kind is Kind.SUM:
            scaled = zip(map(term, operands), map(exactly, operation.scales), strict=True)
            products = (Combination(Operator.PRODUCT, pair) for pair in scaled)
            return Combination(Operator.SUM, (*products, exactly(operation.constant)))
        if kind in (Kind.PHI, Kind.SELECT):
            choices = operands[1:] if kind is Kind.SELECT else operands
            return Combination(self._chooser(operation), tuple(map(term, choices)))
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
