"""Polynomials with integer coefficients, over numbered unknowns."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

Monomial = tuple[int, ...]
"""Its unknowns in order, each as often as its power."""


@dataclass(frozen=True, slots=True)
class Polynomial:
    terms: tuple[tuple[Monomial, int], ...] = ()
    """In order, and with no coefficient of zero, so that equal polynomials compare equal."""

    @classmethod
    def of(cls, terms: Iterable[tuple[Monomial, int]]) -> "Polynomial":
        sums: Counter[Monomial] = Counter()
        for monomial, coefficient in terms:
            sums[monomial] += coefficient
        return cls(tuple(sorted(term for term in sums.items() if term[1])))

    @classmethod
    def number(cls, value: int) -> "Polynomial":
        return cls((((), value),) if value else ())

    @classmethod
    def unknown(cls, number: int) -> "Polynomial":
        return cls((((number,), 1),))

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __add__(self, other: "Polynomial | int") -> "Polynomial":
        return Polynomial.of((*self.terms, *_polynomial(other).terms))

    def __sub__(self, other: "Polynomial | int") -> "Polynomial":
        return self + _polynomial(other) * -1

    def __mul__(self, other: "Polynomial | int") -> "Polynomial":
        return Polynomial.of(
            (tuple(sorted(left + right)), a * b)
            for left, a in self.terms
            for right, b in _polynomial(other).terms
        )

    @property
    def constant(self) -> int | None:
        """Its value, if it has no unknown."""
        return None if self.unknowns else sum(coefficient for _, coefficient in self.terms)

    @property
    def unknowns(self) -> frozenset[int]:
        return frozenset(unknown for monomial, _ in self.terms for unknown in monomial)

    def where(self, keep: Callable[[Monomial, int], bool]) -> "Polynomial":
        return Polynomial(tuple(term for term in self.terms if keep(*term)))

    def divided(self, unknown: int) -> tuple["Polynomial", "Polynomial"]:
        """The quotient by one unknown, and the terms that lack it."""
        quotient = (
            (monomial[: monomial.index(unknown)] + monomial[monomial.index(unknown) + 1 :], factor)
            for monomial, factor in self.terms
            if unknown in monomial
        )
        return Polynomial.of(quotient), self.where(lambda monomial, _: unknown not in monomial)

    def substituted(self, unknown: int, value: "Polynomial") -> "Polynomial":
        if unknown not in self.unknowns:
            return self
        quotient, rest = self.divided(unknown)
        return quotient.substituted(unknown, value) * value + rest


def _polynomial(value: Polynomial | int) -> Polynomial:
    return Polynomial.number(value) if isinstance(value, int) else value
