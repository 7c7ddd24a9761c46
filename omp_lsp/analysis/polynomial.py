"""Integers that never overflow, as polynomials over the values that we do not know.

Only the data checks mark a symbol with its taint, its age and its bounds as a size.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import count
from math import gcd, prod

FROM_DATA = 1
"""It depends on the contents of memory."""
FROM_THREAD = 2
"""It depends on which thread asks, or on what other threads have done so far."""
MAY_BE_ZERO = 4
"""It is one of several values, of which one is zero."""
HOST_DEVICE = 8
"""It is the number of the host as a device."""

_SMALLEST_SIZE = 2
_serials = count(1)


def tick() -> int:
    """The next moment. Symbols, buffers and accesses are ordered by these."""
    return next(_serials)


class Symbol:
    """An unknown value. One that is a pure function of others keeps its operation and operands."""

    __slots__ = (
        "born",
        "depth",
        "is_size",
        "least",
        "most",
        "operands",
        "operation",
        "serial",
        "taint",
    )

    def __init__(
        self,
        taint: int = 0,
        born: int | None = None,
        operation: str = "",
        operands: "tuple[Number, ...]" = (),
    ) -> None:
        self.serial = tick()
        self.born = self.serial if born is None else born
        """It has one value in all iterations of a loop that starts later."""
        self.taint = taint
        self.operation = operation
        self.operands = operands
        self.depth: int = depth_of(operands) if operands else 1
        self.is_size = False
        """It is a factor of a length or of a trip count, which we take to be at least `least`."""
        self.least = _SMALLEST_SIZE
        self.most: int | None = None
        """Its greatest value, if the source shows one that holds on every path."""

    def __lt__(self, other: "Symbol") -> bool:
        return self.serial < other.serial

    def __repr__(self) -> str:
        return f"s{self.serial}"


Monomial = tuple[Symbol, ...]


class Formula:
    """A polynomial with at least one symbol: arithmetic gives an `int` where none is left."""

    __slots__ = ("terms",)

    def __init__(self, terms: Mapping[Monomial, int]) -> None:
        self.terms = terms

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formula) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(frozenset(self.terms.items()))

    def __repr__(self) -> str:
        return " + ".join("*".join(map(str, (c, *m))) for m, c in self.terms.items())

    def __add__(self, other: "Number") -> "Number":
        terms = dict(self.terms)
        for monomial, coefficient in terms_of(other).items():
            terms[monomial] = terms.get(monomial, 0) + coefficient
        return _number(terms)

    def __mul__(self, other: "Number") -> "Number":
        if isinstance(other, int):
            return Formula({m: c * other for m, c in self.terms.items()}) if other else 0
        terms: dict[Monomial, int] = {}
        for left, a in self.terms.items():
            for right, b in other.terms.items():
                monomial = tuple(sorted(left + right))
                terms[monomial] = terms.get(monomial, 0) + a * b
        return _number(terms)

    def __sub__(self, other: "Number") -> "Number":
        return self + other * -1

    def __rsub__(self, other: int) -> "Number":
        return self * -1 + other

    __radd__ = __add__
    __rmul__ = __mul__


Number = int | Formula


def _number(terms: dict[Monomial, int]) -> Number:
    if 0 in terms.values():
        terms = {monomial: c for monomial, c in terms.items() if c}
    return Formula(terms) if any(terms) else terms.get((), 0)


def number_of(symbol: Symbol) -> Formula:
    return Formula({(symbol,): 1})


def unknown(taint: int = 0, born: int | None = None) -> Formula:
    return Formula({(Symbol(taint, born),): 1})


def terms_of(number: Number) -> Mapping[Monomial, int]:
    return number.terms if isinstance(number, Formula) else {(): number} if number else {}


def constant_of(number: Number | None) -> int | None:
    return number if isinstance(number, int) else None


def terms_where(number: Number, keep: Callable[[Monomial, int], bool]) -> Number:
    return _number({m: c for m, c in terms_of(number).items() if keep(m, c)})


def sum_of(numbers: Iterable[Number]) -> Number:
    """As `sum`, which would copy all the terms so far at each step."""
    terms: dict[Monomial, int] = {}
    for number in numbers:
        for monomial, coefficient in terms_of(number).items():
            terms[monomial] = terms.get(monomial, 0) + coefficient
    return _number(terms)


def symbols_in(number: Number) -> Iterator[Symbol]:
    if isinstance(number, Formula):
        for monomial in number.terms:
            yield from monomial


def lone_symbol(number: Number) -> Symbol | None:
    """The symbol that the number is, if it is nothing more."""
    if isinstance(number, Formula) and len(number.terms) == 1:
        ((monomial, coefficient),) = number.terms.items()
        if coefficient == 1 and len(monomial) == 1:
            return monomial[0]
    return None


def depth_of(operands: Iterable[Number]) -> int:
    """How deeply an operation on these nests. Factors add up, as the digits of their values do."""
    monomials = (monomial for operand in operands for monomial in terms_of(operand))
    return 1 + max((sum(symbol.depth for symbol in each) for each in monomials), default=0)


def born_at(number: Number) -> int:
    return max((symbol.born for symbol in symbols_in(number)), default=0)


def taint_of(number: Number) -> int:
    taint = 0
    for symbol in symbols_in(number):
        taint |= symbol.taint
    return taint


def substituted(number: Number, value_of: Callable[[Symbol], Number]) -> Number:
    total: Number = 0
    for monomial, coefficient in terms_of(number).items():
        term: Number = coefficient
        for symbol in monomial:
            term = term * value_of(symbol)
        total = total + term
    return total


def replaced(number: Number, symbol: Symbol, value: Number) -> Number:
    if symbol not in symbols_in(number):
        return number
    quotient, rest = divided(number, symbol)
    return replaced(quotient, symbol, value) * value + rest


def evaluated(number: Number, value_of: Callable[[Symbol], int]) -> int:
    return sum(c * prod(map(value_of, monomial)) for monomial, c in terms_of(number).items())


def divided(number: Number, symbol: Symbol) -> tuple[Number, Number]:
    """The quotient by a symbol, and the terms that lack it."""
    quotient: dict[Monomial, int] = {}
    rest: dict[Monomial, int] = {}
    for monomial, coefficient in terms_of(number).items():
        if symbol in monomial:
            at = monomial.index(symbol)
            quotient[monomial[:at] + monomial[at + 1 :]] = coefficient
        else:
            rest[monomial] = coefficient
    return _number(quotient), _number(rest)


def linear_in(number: Number, symbol: Symbol) -> tuple[Number, Number] | None:
    """The `a` and `b` of `a * symbol + b`. None if the symbol has a higher power."""
    factor, rest = divided(number, symbol)
    return None if symbol in symbols_in(factor) else (factor, rest)


def exact_quotient(dividend: Number, divisor: Number) -> Number | None:
    """None unless the division leaves nothing, whatever the symbols are."""
    if divisor == 0:
        return None
    leading, factor = _leading_term(divisor)
    quotient: Number = 0
    while dividend != 0:
        monomial, coefficient = _leading_term(dividend)
        left = list(monomial)
        for symbol in leading:
            if symbol not in left:
                return None
            left.remove(symbol)
        if coefficient % factor:
            return None
        term = _number({tuple(left): coefficient // factor})
        quotient, dividend = quotient + term, dividend - term * divisor
    return quotient


def _leading_term(number: Number) -> tuple[Monomial, int]:
    return max(terms_of(number).items(), key=lambda term: (len(term[0]), term[0][::-1]))


def leading_coefficient(number: Number) -> int:
    return _leading_term(number)[1]


def period_of(number: Number) -> tuple[int, int]:
    """A modulus and a remainder that it has for all symbols. The modulus of a constant is 0."""
    terms = terms_of(number)
    return gcd(*(c for monomial, c in terms.items() if monomial)), terms.get((), 0)


def note_size(number: Number) -> None:
    """Notes a length or a trip count. Only of `a * n * m + b` does that tell of each symbol."""
    varying = [term for term in terms_of(number).items() if term[0]]
    if len(varying) == 1 and varying[0][1] > 0:
        for symbol in varying[0][0]:
            symbol.is_size = True


def at_most(left: Number, right: Number) -> bool:
    """Whether `left <= right` for all sizes from their least up, and whatever other symbols are."""
    difference = right - left
    if isinstance(difference, int):
        return difference >= 0
    return all(map(_is_never_negative, _without_quotient(difference)))


def less(left: Number, right: Number) -> bool:
    return at_most(left + 1, right)


def _is_never_negative(number: Number) -> bool:
    if not all(symbol.is_size for symbol in symbols_in(number)):
        return False
    shifted = substituted(number, lambda symbol: number_of(symbol) + symbol.least)
    return min(terms_of(shifted).values(), default=0) >= 0


def _without_quotient(number: Number) -> list[Number]:
    """Where it has both `n` and `n / c`: the number at the least and the greatest remainder."""
    present = set(symbols_in(number))
    for quotient in sorted(present):
        if quotient.operation == "div" and isinstance(divisor := quotient.operands[1], int):
            whole = lone_symbol(quotient.operands[0])
            parts = linear_in(number, whole) if whole in present and divisor > 0 else None
            if whole and parts:
                quotient.is_size |= whole.is_size
                multiple = number_of(quotient) * divisor
                return [parts[0] * (multiple + rest) + parts[1] for rest in (0, divisor - 1)]
    return [number]
