"""Keeps the facts of one unit, component, program or project, and computes each once."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from omp_lsp.engine.run import Run
from omp_lsp.engine.setbacks import Setbacks
from omp_lsp.facts.fact import Fact, Facts, Level, Question
from omp_lsp.ir.graph import closure
from omp_lsp.model import Cancelled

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
    failed: dict[Fact[Any], Exception] = field(default_factory=dict, kw_only=True)
    """Why a fact could not be computed, so that those which need it do not each try again."""
    spoiled_by: set[Setbacks] = field(default_factory=set, kw_only=True)
    """Those of the runs that left it with a failed fact or an incomplete one."""

    def get(self, run: Run, fact: Fact[T]) -> T:
        """Raises `UserError` if a tool fails."""
        if fact in self.failed and run.setbacks in self.spoiled_by:
            raise self.failed[fact]
        try:
            return cast(T, self._remember(run, fact, lambda: self._compute(run, fact)))
        except Cancelled:
            raise
        except Exception as error:
            self.failed[fact] = error
            self.spoiled_by.add(run.setbacks)
            raise

    def peek(self, fact: Fact[T]) -> T | None:
        """None if the fact was not asked for, or could not be computed."""
        return cast(T | None, self.known.get(fact))

    def ask(self, run: Run, question: Question[Q, T], subject: Q) -> T:
        supply = _SUPPLIERS[question]
        return cast(T, self._remember(run, (question, subject), lambda: supply(self, run, subject)))

    def serves(self, run: Run) -> bool:
        """False if an earlier run had a setback in it, which a new store must try again."""
        return self.spoiled_by <= {run.setbacks}

    def parts(self, level: Level) -> Sequence["FactStore"]:
        """The stores of a lower level that this one is made of."""
        return ()

    def _remember(self, run: Run, name: Hashable, compute: Callable[[], object]) -> object:
        if name not in self.known:
            before, value = run.setbacks.count, compute()
            if run.setbacks.count > before:
                self.spoiled_by.add(run.setbacks)
            self.known[name] = value
        return self.known[name]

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
