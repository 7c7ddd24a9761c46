"""The codes that are listed only when `select` names them."""

from collections.abc import Iterable, Iterator

from omp_lsp.rules import relayed, successes
from omp_lsp.rules.scope import Diagnosis, Scope

RULES = (*successes.RULES, *relayed.RULES)
RELAYED = relayed.ON_DEVICE | relayed.ON_HOST | {"OMP190"}


def needs_every_pass(selected: Iterable[str]) -> bool:
    """A code that comes from the remarks alone may come from a pass that no verdict needs."""
    return not RELAYED.isdisjoint(selected)


def check(scope: Scope) -> Iterator[Diagnosis]:
    yield from successes.check(scope)
    yield from relayed.check(scope)
