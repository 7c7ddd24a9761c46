"""Keeps the facts of one unit, component, program or project, and computes each once."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from omp_lsp.engine.run import Run
from omp_lsp.facts.fact import Fact, Facts, Level, Question
from omp_lsp.ir.graph import closure

T = TypeVar("T")
Q = TypeVar("Q", bound=Hashable)
Method = TypeVar("Method", bound=Callable[..., object])

_SUPPLIERS: dict[object, Callable[..., object]] = {}


def supplies(what: Fact[Any] | Question[Any, Any]) -> Callable[[Method], Method]:
    """Marks the method of a store that computes a fact, or answers a question, in a run."""

    def register(method: Method) -> Method:
        _SUPPLIERS[what] = method
        return method

    return register


def with_needs(facts: Iterable[Fact[Any]]) -> dict[Fact[Any], None]:
    return closure(facts, lambda fact: fact.needs)


@dataclass(frozen=True, eq=False)
class FactStore:
    """It can outlive the run that made it, so each call names the run to work in."""

    known: dict[Hashable, object] = field(default_factory=dict, kw_only=True)

    def get(self, run: Run, fact: Fact[T]) -> T:
        """Raises `UserError` if a tool fails."""
        if fact not in self.known:
            self.known[fact] = self._compute(run, fact)
        return cast(T, self.known[fact])

    def ask(self, run: Run, question: Question[Q, T], subject: Q) -> T:
        if (question, subject) not in self.known:
            self.known[question, subject] = _SUPPLIERS[question](self, run, subject)
        return cast(T, self.known[question, subject])

    def parts(self, level: Level) -> Sequence["FactStore"]:
        """The stores of a lower level that this one is made of."""
        return ()

    def _compute(self, run: Run, fact: Fact[Any]) -> object:
        if fact.derive:
            return fact.derive(Facts({need: self.get(run, need) for need in fact.needs}))
        if not fact.needs:
            return _SUPPLIERS[fact](self, run)
        (need,) = fact.needs
        if question := fact.question:
            return {subject: self.ask(run, question, subject) for subject in self.get(run, need)}
        parts = self.parts(need.level)
        if need.level is Level.UNIT:  # These are the ones that start compilers.
            return tuple(run.all("Reading the host's code", parts, lambda p: p.get(run, need)))
        return tuple(part.get(run, need) for part in parts)
