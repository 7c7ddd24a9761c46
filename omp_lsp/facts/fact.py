"""What a fact is, and the three ways to make one from others: `derived`, `each` and a `Question`.

A `Fact` object is a typed key. The engine computes its value once for each unit, component or
program, and only if a rule that runs has declared it.
"""

import functools
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Any, Generic, TypeVar, cast

T = TypeVar("T", covariant=True)
V = TypeVar("V")
Q = TypeVar("Q", bound=Hashable)


class Level(IntEnum):
    """What a fact belongs to."""

    UNIT = auto()
    """One source file of a program, whether or not the build offloads it."""
    COMPONENT = auto()
    """Files of one program whose device code uses no other file's."""
    PROGRAM = auto()
    """One program, for one architecture."""
    PROJECT = auto()


@dataclass(frozen=True, eq=False)
class Fact(Generic[T]):
    """With no `needs`, it is one that the engine supplies."""

    name: str
    level: Level
    needs: tuple["Fact[Any]", ...] = ()
    derive: Callable[["Facts"], T] | None = None
    question: "Question[Any, Any] | None" = None
    is_late: bool = False
    """A program's fact that takes long and needs no link. An editor's first report lacks it."""


class Facts:
    """The values of the facts that a rule declared. Any other is a `KeyError`."""

    def __init__(self, values: Mapping[Fact[Any], object]) -> None:
        self._values = values

    def __getitem__(self, fact: Fact[V]) -> V:
        return cast(V, self._values[fact])


def derived(derive: Callable[[Facts], V], *needs: Fact[Any]) -> Fact[V]:
    """A pure function of other facts. They must be of one level, and `each` lifts a lower one."""
    (level,) = {fact.level for fact in needs}
    return Fact(derive.__qualname__, level, needs, derive)


def gathered(find: Callable[[Facts], Iterable[V]], *needs: Fact[Any]) -> Fact[tuple[V, ...]]:
    """As `derived`, for a function that yields its values."""
    return derived(functools.wraps(find)(lambda facts: tuple(find(facts))), *needs)


def each(fact: Fact[V], level: Level = Level.PROGRAM) -> Fact[tuple[V, ...]]:
    """The values that a fact has in all the parts of a program, or of the project."""
    return _lifted(fact, level)


@functools.cache
def _lifted(fact: Fact[Any], level: Level) -> Fact[tuple[Any, ...]]:
    return Fact(f"each {fact.name}", level, (fact,))


@dataclass(frozen=True, eq=False)
class Question(Generic[Q, V]):
    """What a tool can tell of any one subject, at a cost that rules out asking of all."""

    name: str

    def about(
        self, subjects: Callable[[Facts], Iterable[Q]], *needs: Fact[Any]
    ) -> Fact[Mapping[Q, V]]:
        """The answers for the subjects that a pure function picks from `needs`."""
        asked = gathered(subjects, *needs)
        return Fact(self.name, asked.level, (asked,), question=self)
