"""The verified fixes of one finding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import cast

from omp_lsp.analysis.fixpoint import Solution
from omp_lsp.engine import gains, safety, trial
from omp_lsp.engine.analysis import Analysis, key_of
from omp_lsp.engine.report import all_sources
from omp_lsp.engine.run import Run
from omp_lsp.engine.safety import Assessment
from omp_lsp.engine.surroundings import surroundings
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
from omp_lsp.rules.remedies import PROMISES, Assume, Remedy
from omp_lsp.rules.scope import listed
from omp_lsp.rules.sources import Sources
from omp_lsp.source.editing.rewrite import diff_edits

_MOST_NAMES = 4


def titled(action: str, gain: str, doubts: Sequence[str]) -> str:
    promise = f" (you promise that {listed(doubts)})" if doubts else ""
    return f"{action}: {gain}{promise}" if gain else f"{action}{promise}"


def sources_of(run: Run, analysis: Analysis) -> Sources:
    """The texts that were analyzed and those around them, with this run's compiler probe."""
    compiled = all_sources(run, analysis.images).units
    known = {unit.path for unit in compiled}
    around = surroundings(run, analysis)
    every = (*compiled, *(unit for unit in around.files.values() if unit.path not in known))
    seen = {path for unit in every for path in unit.files}
    unread = {path for unit in around.files.values() for path in unit.files} - seen
    texts, others = analysis.texts, (*around.other_sources, *sorted(unread))
    return Sources(texts.text, texts.resolve, dict.fromkeys(every), others)


@dataclass(frozen=True, slots=True)
class Verified:
    assessment: Assessment
    fix: Fix | None = None
    """None where it is refused, or no edit works."""
    after: Analysis | None = None


def verify(
    run: Run, analysis: Analysis, sources: Sources, finding: Finding, remedy: Remedy
) -> Verified:
    first = safety.before_trial(run, analysis, sources, remedy)
    tried = None if first.refusal else trial.attempt(run, analysis, sources, finding, remedy)
    if tried is None:
        return Verified(first)
    assessment = safety.combined((first, safety.after_trial(run, analysis, remedy, tried)))
    if assessment.refusal:
        return Verified(assessment)
    title = titled(remedy.action, gains.describe(analysis, tried.after, finding), assessment.doubts)
    fix = Fix(title, _safety(assessment.doubts), tried.edits, remedy.automatic)
    return Verified(assessment, fix, tried.after)


def _safety(doubts: Sequence[str]) -> Safety:
    return Safety.UNSAFE if doubts else Safety.SAFE


def fixes_for(run: Run, analysis: Analysis, finding: Finding) -> tuple[Fix, ...]:
    diagnosis = analysis.diagnoses.get(key_of(finding))
    if diagnosis is None:
        return ()
    sources = sources_of(run, analysis)
    found: list[Fix | None] = []
    for remedy in diagnosis.remedies:
        name = (remedy, trial.identity(finding), finding.kernels)
        if name not in analysis.verified:
            analysis.verified[name] = verify(run, analysis, sources, finding, remedy).fix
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
    if any(safety.before_trial(run, analysis, sources, each).refusal for each in remedies):
        return None
    current, steps, fix = analysis, list[Finding](), None
    doubted: list[str] = []
    doubts: list[str] = []
    for remedy in remedies:
        step = next((d for d in current.diagnoses.values() if remedy in d.remedies), None)
        if step is None:
            continue
        steps.append(step.rendered())
        verified = verify(run, current, sources_of(run, current), steps[-1], remedy)
        if verified.after is None:
            return None
        current, fix = verified.after, verified.fix
        doubted += [remedy.target.spoken] * (PROMISES[AMENABLE] in verified.assessment.doubts)
        doubts += (each for each in verified.assessment.doubts if each != PROMISES[AMENABLE])
    outcome = [new.mode for old, new in gains.pairs(analysis, current) if old.span == kernel]
    if not steps or not outcome or Mode.GENERIC in outcome:
        return None
    if len(steps) == 1:
        return fix
    doubts[:0] = [f"all threads may run {listed(list(dict.fromkeys(doubted)))}"] * bool(doubted)
    title = titled(
        f"Mark {_named([remedy.target.spoken for remedy in remedies])} SPMD-amenable",
        gains.describe(analysis, current, replace(steps[0], kernels=(kernel,))),
        list(dict.fromkeys(doubts)),
    )
    return Fix(title, _safety(doubts), changes(analysis, current))


def _named(functions: Sequence[str]) -> str:
    """Instantiations and overloads share a name."""
    unique = list(dict.fromkeys(functions))
    return listed(unique) if len(unique) <= _MOST_NAMES else f"{len(unique)} functions"


def changes(before: Analysis, after: Analysis) -> tuple[Edit, ...]:
    paths = sorted(after.snapshot.buffers)
    return tuple(e for p in paths for e in diff_edits(p, before.text(p), after.text(p)))
