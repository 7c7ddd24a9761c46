"""The verified fixes of one finding."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

from omp_lsp.analysis.fixpoint import Solution
from omp_lsp.engine import gains, trial
from omp_lsp.engine.analysis import Analysis, key_of
from omp_lsp.engine.bystanders import bystanders
from omp_lsp.engine.report import all_sources
from omp_lsp.engine.run import Run
from omp_lsp.engine.trial import Trial
from omp_lsp.model import (
    AMENABLE,
    Edit,
    Finding,
    Fix,
    Kernel,
    Mode,
    Safety,
    Span,
)
from omp_lsp.rules.remedies import Assume, Remedy
from omp_lsp.rules.scope import listed
from omp_lsp.rules.sources import SourceFile, Sources
from omp_lsp.source.rewrite import diff_edits

_MOST_NAMES = 4


def titled(action: str, gain: str, doubts: Sequence[str]) -> str:
    promise = f" (you promise that {listed(doubts)})" if doubts else ""
    return f"{action}: {gain}{promise}" if gain else f"{action}{promise}"


def sources_of(run: Run, analysis: Analysis) -> Sources:
    """The texts that were analyzed, with a compiler probe that belongs to this run."""
    if "bystanders" not in analysis.verified:
        analysis.verified["bystanders"] = bystanders(run, analysis)
    others = cast(tuple[SourceFile, ...], analysis.verified["bystanders"])
    units = (*all_sources(run, analysis.images).units, *others)
    return Sources(analysis.texts.text, analysis.texts.resolve, units)


def verify(
    run: Run, analysis: Analysis, sources: Sources, finding: Finding, remedy: Remedy
) -> tuple[Fix, Trial] | None:
    standing = trial.standing(analysis, sources, remedy)
    tried = trial.attempt(run, analysis, sources, finding, remedy) if standing.allowed else None
    if tried is None:
        return None
    gain = gains.describe(analysis, tried.after, finding)
    safety = Safety.UNSAFE if standing.doubts else Safety.SAFE
    title = titled(remedy.action, gain, standing.doubts)
    return Fix(title, safety, tried.edits, remedy.automatic), tried


def fixes_for(run: Run, analysis: Analysis, finding: Finding) -> tuple[Fix, ...]:
    diagnosis = analysis.diagnoses.get(key_of(finding))
    if diagnosis is None:
        return ()
    sources = sources_of(run, analysis)
    found: list[Fix | None] = []
    for remedy in diagnosis.remedies:
        name = (remedy, trial.identity(finding), finding.kernels)
        if name not in analysis.verified:
            verified = verify(run, analysis, sources, finding, remedy)
            analysis.verified[name] = verified[0] if verified else None
        found.append(cast(Fix | None, analysis.verified[name]))
    if finding.code in ("OMP121", "OMP132") and diagnosis.owners:
        kernel = diagnosis.owners[0].span
        if kernel not in analysis.verified:
            analysis.verified[kernel] = _convert(run, analysis, sources, kernel)
        found.insert(0, cast(Fix | None, analysis.verified[kernel]))
    unique = {fix.edits: fix for fix in found if fix}
    return tuple(sorted(unique.values(), key=lambda fix: fix.safety is not Safety.SAFE))


def _blocking(analysis: Analysis) -> Iterator[tuple[Assume, tuple[Kernel, ...]]]:
    for (code, _), diagnosis in analysis.diagnoses.items():
        for remedy in diagnosis.remedies if code == "OMP121" else ():
            if isinstance(remedy, Assume):
                yield remedy, diagnosis.owners


def smallest_set(analysis: Analysis, kernel: Span) -> list[Assume]:
    """The fewest assumptions under which our analysis converts a kernel; none if no set does."""
    examined = [
        each
        for part in analysis.examined
        for each in part.examination.scope.kernels
        if each.kernel.span == kernel and each.kernel.mode is Mode.GENERIC
    ]
    # Another kernel's blockers count too, where a helper that both call ties their modes.
    tied = {kernel}
    for each in examined:
        helpers = [cause.node for cause in each.solution.causes(each.node)]
        helpers += each.solution.sequential(each.node).nodes
        rivals = {
            k.function.symbol for node in helpers for k in each.solution.rivals(each.node, node)
        }
        tied.update(
            k.span for p in analysis.examined for k in p.examination.kernels if k.symbol in rivals
        )
    wanted = [r for r, owners in _blocking(analysis) if any(k.span in tied for k in owners)]
    chosen = list({remedy.target.symbol: remedy for remedy in wanted}.values())

    def converts(remedies: Sequence[Assume]) -> bool:
        supposed = {remedy.target.symbol: frozenset({AMENABLE}) for remedy in remedies}
        verdicts = (Solution(e.solution.world, supposed).verdict(e.node) for e in examined)
        return all(verdict.mode is not Mode.GENERIC for verdict in verdicts)

    if not converts(chosen):
        return []
    own = {
        remedy for remedy, owners in _blocking(analysis) if any(k.span == kernel for k in owners)
    }
    for remedy in [each for each in chosen if each not in own]:
        if converts(fewer := [each for each in chosen if each is not remedy]):
            chosen = fewer
    return chosen


def _convert(run: Run, analysis: Analysis, sources: Sources, kernel: Span) -> Fix | None:
    """One action for all that a kernel needs. Each step starts from the text of the last."""
    remedies = smallest_set(analysis, kernel)
    standings = [trial.standing(analysis, sources, remedy) for remedy in remedies]
    if not remedies or not all(standing.allowed for standing in standings):
        return None
    current, steps = analysis, list[Finding]()
    for remedy in remedies:
        step = next((d for d in current.diagnoses.values() if remedy in d.remedies), None)
        if step is None:
            continue
        steps.append(step.rendered())
        tried = trial.attempt(run, current, sources_of(run, current), step.finding, remedy)
        if tried is None:
            return None
        current = tried.after
    outcome = [new.mode for old, new in gains.pairs(analysis, current) if old.span == kernel]
    if not steps or not outcome or Mode.GENERIC in outcome:
        return None
    if len(steps) == 1:
        verified = verify(run, analysis, sources, steps[0], remedies[0])
        return verified[0] if verified else None
    doubted = [r.target.spoken for r, s in zip(remedies, standings, strict=True) if s.doubts]
    title = titled(
        f"Mark {_named([remedy.target.spoken for remedy in remedies])} SPMD-amenable",
        gains.describe(analysis, current, replace(steps[0], kernels=(kernel,))),
        [f"all threads may run {listed(list(dict.fromkeys(doubted)))}"] if doubted else (),
    )
    edits = changes(analysis, current)
    return Fix(title, Safety.UNSAFE if doubted else Safety.SAFE, edits)


def _named(functions: Sequence[str]) -> str:
    """Instantiations and overloads share a name."""
    unique = list(dict.fromkeys(functions))
    return listed(unique) if len(unique) <= _MOST_NAMES else f"{len(unique)} functions"


def changes(before: Analysis, after: Analysis) -> tuple[Edit, ...]:
    paths = sorted(after.snapshot.buffers)
    return tuple(e for p in paths for e in diff_edits(p, before.text(p), after.text(p)))
