"""Pairs one function's kernels with those that it had, though no kernel has a name."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from omp_lsp.cli.baseline.entries import KernelKey
from omp_lsp.model import Kernel


class Regression(NamedTuple):
    kernel: Kernel
    was: KernelKey | None
    """None for a generic kernel that is new."""


def regressions(
    before: Sequence[KernelKey], now: Sequence[tuple[KernelKey, Kernel]]
) -> list[Regression]:
    """Kernels with the same directive pair first, then all that are left.

    Dearest first, each takes the cheapest former kernel that cost at least as much, so a kernel is
    reported only when no pairing excuses it. Order only breaks ties: the later one is reported.
    """
    unpaired = sorted(before, key=lambda key: key.cost)
    waiting = sorted(now, key=lambda pair: -pair[0].cost)
    found = []
    for same_directive, excusing in product((True, False), repeat=2):
        rest = []
        for key, kernel in waiting:
            alike = [
                old for old in unpaired if old.directive == key.directive or not same_directive
            ]
            fitting = [old for old in alike if old.cost >= key.cost] if excusing else alike[-1:]
            if not fitting:
                rest.append((key, kernel))
                continue
            unpaired.remove(fitting[0])
            if not excusing:
                found.append(Regression(kernel, fitting[0]))
        waiting = rest
    return found + [Regression(kernel, None) for key, kernel in waiting if key.cost]
