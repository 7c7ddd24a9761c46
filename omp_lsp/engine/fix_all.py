"""Applies fixes on an overlay, one at a time, until none is left."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from omp_lsp.engine import fixes, safety, trial
from omp_lsp.engine.analysis import Analysis, key_of
from omp_lsp.engine.run import Run
from omp_lsp.engine.safety import Assessment
from omp_lsp.model import Edit, Finding, Fix
from omp_lsp.rules.remedies import Remedy

_ORDER = (
    "undefined-symbol",
    "false-assumption",
    "ignored-assumption",
    "OMP121",
    "OMP112",
    "OMP113",
    "OMP133",
    "OMP101",
)
"""Definitions and the audit first, since the rest depends on them; then a kernel's conversion,
which leaves no fallback to remove."""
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
    refused: tuple[str, ...] = ()
    """Each fix that a finding suggests but that would break the program, with the reason."""


def _candidates(analysis: Analysis) -> Iterator[tuple[Finding, Remedy]]:
    findings = [finding for finding in analysis.report.findings if finding.code in _ORDER]
    for finding in sorted(findings, key=lambda finding: _ORDER.index(finding.code)):
        for remedy in analysis.diagnoses[key_of(finding)].remedies:
            if remedy.automatic:
                yield finding, remedy


def fix_all(run: Run, analysis: Analysis, unsafe: bool) -> FixPlan:
    current, applied = analysis, list[Fix]()
    tried: dict[object, Assessment] = {}
    withheld: set[object] = set()
    refused: dict[str, None] = {}
    for _ in range(_MOST_ROUNDS):
        sources, withheld, refused = fixes.sources_of(run, current), set(), {}
        # A promise is the user's to make only once all that bears on it can be seen.
        takes_doubts = unsafe and not current.report.failed
        for finding, remedy in _candidates(current):
            name = (remedy.identity, trial.identity(finding))
            assessment = tried.get(name) or safety.before_trial(run, current, sources, remedy)
            is_open = not assessment.refusal and (takes_doubts or not assessment.doubts)
            if is_open and name not in tried:
                run.control.progress("Trying fixes", len(applied), 0)
                verified = fixes.verify(run, current, sources, finding, remedy)
                assessment = verified.assessment
                if verified.fix and verified.after and (takes_doubts or not assessment.doubts):
                    applied.append(verified.fix)
                    current = verified.after
                    break
                tried[name] = assessment
            if assessment.refusal:
                refused[f"{remedy.action}, because {assessment.refusal}"] = None
            elif assessment.doubts and not takes_doubts:
                withheld.add(frozenset(p.target.name for p in remedy.promises) or name)
        else:
            break
    edits = fixes.changes(analysis, current)
    texts = {edit.span.path: current.text(edit.span.path) for edit in edits}
    return FixPlan(texts, edits, tuple(applied), len(withheld), current, tuple(refused))
