"""The codes that are listed only when `select` names them."""

from collections.abc import Iterable, Iterator

from omp_lsp.rules import relayed, successes
from omp_lsp.rules.scope import Diagnosis, Scope

RULES = (*successes.RULES, *relayed.RULES)


def needs_every_pass(selected: Iterable[str]) -> bool:
    """A relayed remark on device code may come from a pass that no verdict needs."""
    return not relayed.ON_DEVICE.isdisjoint(selected)


def check(scope: Scope) -> Iterator[Diagnosis]:
    yield from successes.check(scope)
    yield from relayed.check(scope)
