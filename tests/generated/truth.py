"""What the generator knows about a piece of code, from the way that it was built."""

from dataclasses import dataclass, replace
from enum import Enum


class Promise(Enum):
    """Each value is the word that all spellings of the promise share."""

    AMENABLE = "spmd_amenable"
    NO_OPENMP = "no_openmp"
    NO_PARALLELISM = "no_parallelism"
    NOESCAPE = "noescape"


@dataclass(frozen=True)
class Harm:
    """One reason why a promise is false or hazardous."""

    promise: Promise
    cause: tuple[str, ...]
    """The harmful ingredient, then those that hide it, from the inside out."""


@dataclass(frozen=True)
class Truth:
    ingredients: frozenset[str] = frozenset()
    harms: tuple[Harm, ...] = ()
    debatable: frozenset[Promise] = frozenset()
    """Promises that a prover may give or withhold, with no blame either way."""

    def __or__(self, other):
        return Truth(
            self.ingredients | other.ingredients,
            self.harms + other.harms,
            self.debatable | other.debatable,
        )

    def through(self, name):
        """The truth of the same code inside the ingredient `name`, which changes no promise."""
        harms = tuple(replace(harm, cause=(*harm.cause, name)) for harm in self.harms)
        return Truth(self.ingredients | {name}, harms, self.debatable)

    def causes(self, promise):
        return [harm.cause for harm in self.harms if harm.promise is promise]

    def keeps(self, promise):
        return not self.causes(promise) and promise not in self.debatable


def ingredient(name, breaks=(), debatable=()):
    harms = tuple(Harm(promise, (name,)) for promise in breaks)
    return Truth(frozenset([name]), harms, frozenset(debatable))
