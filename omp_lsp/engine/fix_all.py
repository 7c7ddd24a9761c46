"""Applies fixes on an overlay, one at a time, until none is left."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from omp_lsp.engine import fixes, trial
from omp_lsp.engine.analysis import Analysis, key_of
from omp_lsp.engine.run import Run
from omp_lsp.model import Edit, Finding, Fix
from omp_lsp.rules.remedies import Remedy

_ORDER = (
    "false-assumption",
    "ignored-assumption",
    "OMP121",
    "OMP112",
    "OMP113",
    "OMP133",
    "OMP101",
)
"""The audit first, since the rest depends on it; a converted kernel has no fallback to remove."""
_MOST_ROUNDS = 1000


@dataclass(frozen=True, slots=True)
class FixPlan:
    texts: Mapping[Path, bytes]
    """The new content of each file that changes."""
    edits: tuple[Edit, ...]
    """The same changes, against the text that was analyzed."""
    applied: tuple[Fix, ...]
    """The edits of each refer to the text that the one before it left."""
    withheld: int
    """How many findings have only fixes that are unsafe."""
    analysis: Analysis
    """Of the fixed text."""


def _candidates(analysis: Analysis) -> Iterator[tuple[Finding, Remedy]]:
    findings = [finding for finding in analysis.report.findings if finding.code in _ORDER]
    for finding in sorted(findings, key=lambda finding: _ORDER.index(finding.code)):
        for remedy in analysis.diagnoses[key_of(finding)].remedies:
            if remedy.automatic:
                yield finding, remedy


def fix_all(run: Run, analysis: Analysis, unsafe: bool) -> FixPlan:
    current, applied = analysis, list[Fix]()
    failed: set[object] = set()
    withheld: set[object] = set()
    for _ in range(_MOST_ROUNDS):
        sources, withheld = fixes.sources_of(run, current), set()
        for finding, remedy in _candidates(current):
            name = (remedy.identity, trial.identity(finding))
            standing = trial.standing(current, sources, remedy)
            if name in failed or not standing.allowed:
                continue
            if standing.doubts and not unsafe:
                withheld.add(frozenset(p.target.name for p in remedy.promises) or name)
                continue
            run.control.progress("Trying fixes", len(applied), 0)
            if verified := fixes.verify(run, current, sources, finding, remedy):
                applied.append(verified[0])
                current = verified[1].after
                break
            failed.add(name)
        else:
            break
    edits = fixes.changes(analysis, current)
    texts = {edit.span.path: current.text(edit.span.path) for edit in edits}
    return FixPlan(texts, edits, tuple(applied), len(withheld), current)
