"""The fewest assumptions under which our analysis converts a kernel, for OMP121 and OMP132."""

import functools
from collections.abc import Callable, Sequence

from omp_lsp.analysis.fixpoint import Solution
from omp_lsp.facts import fact
from omp_lsp.facts.fact import Fact, Facts, Level, derived
from omp_lsp.facts.kernels import KERNELS, AnalyzedKernel
from omp_lsp.model import AMENABLE, Mode, Span
from omp_lsp.rules.remedies.attributes import Assume, Convert
from omp_lsp.rules.rule import Diagnoses

Suggested = Sequence[tuple[Assume, Span]]
"""Each assumption that a blocker's finding suggests, with the directive of its kernel."""


def conversion_remedies(blockers: Diagnoses) -> Fact[Callable[[Span], Convert | None]]:
    all_kernels = fact.each(KERNELS, Level.PROJECT)
    all_blockers = fact.each(blockers, Level.PROJECT)

    def remedies(facts: Facts) -> Callable[[Span], Convert | None]:
        kernels = [kernel for each in facts[all_kernels] for kernel in each]
        suggested = [
            (remedy, diagnosis.owners[0].span)
            for each in facts[all_blockers]
            for diagnosis in each
            for remedy in diagnosis.remedies
            if isinstance(remedy, Assume)
        ]
        return functools.cache(functools.partial(_conversion, kernels, suggested))

    return derived(remedies, all_kernels, all_blockers)


def _conversion(every: Sequence[AnalyzedKernel], suggested: Suggested, at: Span) -> Convert | None:
    generic = [k for k in every if k.kernel.span == at and k.kernel.mode is Mode.GENERIC]
    # Another kernel's blockers count too, where a helper that both call ties their modes.
    rivals: set[str] = set()
    for each in generic:
        helpers = [cause.node for cause in each.solution.causes(each.node)]
        for node in (*helpers, *each.solution.sequential(each.node).nodes):
            rivals.update(k.function.symbol for k in each.solution.rivals(each.node, node))
    tied = {at, *(each.kernel.span for each in every if each.kernel.symbol in rivals)}
    chosen = list({r.target.symbol: r for r, span in suggested if span in tied}.values())

    def converts(remedies: Sequence[Assume]) -> bool:
        supposed = {remedy.target.symbol: frozenset({AMENABLE}) for remedy in remedies}
        verdicts = (Solution(k.solution.world, supposed).verdict(k.node) for k in generic)
        return all(verdict.mode is not Mode.GENERIC for verdict in verdicts)

    if not chosen or not converts(chosen):
        return None
    own = {remedy for remedy, span in suggested if span == at}
    for remedy in [each for each in chosen if each not in own]:
        if converts(fewer := [each for each in chosen if each is not remedy]):
            chosen = fewer
    return Convert(at, tuple(chosen)) if chosen else None
