"""Tries a remedy's edits on an overlay, and says what they did."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from omp_lsp.engine import pipeline
from omp_lsp.engine.analysis import Analysis
from omp_lsp.engine.marks import marks_by_unit
from omp_lsp.engine.run import Run
from omp_lsp.model import (
    Control,
    Edit,
    Finding,
    Severity,
    Snapshot,
    UserError,
)
from omp_lsp.rules.declare_target import DeclareTarget
from omp_lsp.rules.remedies import Remedy
from omp_lsp.rules.sources import Sources
from omp_lsp.source.editing.rewrite import apply_edits
from omp_lsp.source.lexing.lexer import is_system_header

_MOST_DRAFTS = 6


@dataclass(frozen=True, slots=True)
class Trial:
    edits: tuple[Edit, ...]
    after: Analysis


def analyze_with(run: Run, analysis: Analysis, edits: Iterable[Edit]) -> Analysis | None:
    """None when the edits overlap. Raises `UserError` if a tool crashes or times out on them."""
    by_file: dict[Path, list[Edit]] = {}
    for edit in edits:
        by_file.setdefault(edit.span.path, []).append(edit)
    try:
        texts = {path: apply_edits(analysis.text(path), own) for path, own in by_file.items()}
    except ValueError:
        return None
    buffers = {**analysis.snapshot.buffers, **texts}
    after = analyze_quietly(run, replace(analysis.snapshot, buffers=buffers))
    known = {failure.message for failure in analysis.failures}
    for failure in after.failures:
        if failure.code == "toolchain" and failure.message not in known:
            raise UserError(f"a fix could not be tried: {failure.message}", failure.span)
    return after


def quiet_run(run: Run, snapshot: Snapshot) -> Run:
    """For other text, with no progress of its own."""
    return Run(run.shared, snapshot, Control(run.control.cancel, background=run.control.background))


def analyze_quietly(run: Run, snapshot: Snapshot) -> Analysis:
    return pipeline.analyze(quiet_run(run, snapshot))


def attempt(
    run: Run, analysis: Analysis, sources: Sources, finding: Finding, remedy: Remedy
) -> Trial | None:
    """The first draft that compiles, lands on the right symbols alone, and ends the finding."""
    drafts = dict.fromkeys(tuple(dict.fromkeys(draft)) for draft in remedy.drafts(sources) if draft)
    allowed = [edits for edits in drafts if not _touches_system_header(sources, edits)]
    for edits in allowed[:_MOST_DRAFTS]:
        after = analyze_with(run, analysis, edits)
        if after and is_sound(analysis, after, [remedy]) and _is_gone(analysis, after, finding):
            return Trial(edits, after)
    return None


def _touches_system_header(sources: Sources, edits: Iterable[Edit]) -> bool:
    """Those in system folders never get this far. These say so themselves."""
    return any(is_system_header(sources.text(edit.span.path).data) for edit in edits)


def is_sound(before: Analysis, after: Analysis, remedies: Sequence[Remedy]) -> bool:
    was, now = failed_units(before), failed_units(after)
    if not now <= was or len(after.failures) > len(before.failures):
        return False
    if now == was and _count(after, "false-assumption") > _count(before, "false-assumption"):
        return False
    if now == was and not _dead_ends(after) <= _dead_ends(before):
        return False
    promises = [promise for remedy in remedies for promise in remedy.promises]
    marks = marks_by_unit(after)
    # A definition that reaches the device brings the assumptions of its declarations along.
    was |= {remedy.home.path for remedy in remedies if isinstance(remedy, DeclareTarget)}
    gained = {mark for unit, mark in marks - marks_by_unit(before) if unit not in was}
    places = {(unit, mark.symbol, mark.assumption, mark.parameter) for unit, mark in marks}
    landed = all(
        (p.target.unit, p.target.symbol, p.assumption, p.parameter) in places for p in promises
    )
    return landed and all(
        any(mark.is_for(p) and mark.parameter == p.parameter for p in promises) for mark in gained
    )


def failed_units(analysis: Analysis) -> set[Path]:
    return {f.unit.source for image in analysis.images for f in image.failures if f.unit}


def _dead_ends(analysis: Analysis) -> set[tuple[object, ...]]:
    """The errors that leave no working binary, and that no fix answers."""
    return {
        identity(each.finding)
        for (code, _), each in analysis.diagnoses.items()
        if code in ("undefined-symbol", "compile-error", "miscompiled")
        and each.finding.severity is Severity.ERROR
        and not each.remedies
    }


def _count(analysis: Analysis, code: str) -> int:
    return sum(1 for each, _ in analysis.diagnoses if each == code)


def identity(finding: Finding) -> tuple[object, ...]:
    """What an edit elsewhere in the file leaves the same."""
    return finding.code, finding.span.path, finding.function, finding.subject


def _is_gone(before: Analysis, after: Analysis, finding: Finding) -> bool:
    def count(analysis: Analysis) -> int:
        return Counter(identity(d.finding) for d in analysis.diagnoses.values())[identity(finding)]

    # A file that stops compiling for another reason takes its findings with it, unfixed.
    respelled = finding.code == "ignored-assumption" and failed_units(before)
    return count(after) < count(before) and (not respelled or _compiles_further(before, after))


def _compiles_further(before: Analysis, after: Analysis) -> bool:
    def errors(analysis: Analysis) -> int:
        failures = (failure for image in analysis.images for failure in image.failures)
        return sum(len(getattr(failure.error, "error_places", ())) for failure in failures)

    return errors(after) <= errors(before)
