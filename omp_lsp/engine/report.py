"""Merges what every program and architecture found into one report."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from omp_lsp.engine.analysis import Analysis, Examined, FindingKey, key_of
from omp_lsp.engine.examine import member_file, source_file
from omp_lsp.engine.inputs import is_system
from omp_lsp.engine.programs import Failure, Image
from omp_lsp.engine.run import Run
from omp_lsp.model import (
    AssumptionRecord,
    DeviceFunction,
    Finding,
    Kernel,
    Project,
    Proof,
    Related,
    Report,
    Severity,
    Span,
    UserError,
)
from omp_lsp.rules import ignored_assumption, no_kernels, undefined_symbol
from omp_lsp.rules.scope import Diagnosis, listed
from omp_lsp.rules.sources import SourceFile, Sources
from omp_lsp.source.editing.suppression import suppressed
from omp_lsp.source.lexing.tokens import token_span
from omp_lsp.toolchain.errors import CompileError

_SEVERITIES = list(Severity)
_PROOFS = [Proof.REFUTED, Proof.UNKNOWN, Proof.PROVEN]
_MORE_KERNELS = 8
_MOST_NAMES = 4
_ON_CALLS = ("OMP121", "OMP133")


def failure_finding(run: Run, error: UserError, span: Span | None = None) -> Finding:
    span = span or error.span or Span.point(run.snapshot.root)
    related = error.related if isinstance(error, CompileError) else ()
    if isinstance(error, CompileError):
        span = token_span(run.texts.text(span.path), span.path, span.line, span.column)
    return Finding(error.code, Severity.ERROR, error.message, span, related)


def failed_analysis(run: Run, error: UserError) -> Analysis:
    findings = (failure_finding(run, error),)
    report = Report(findings=findings, failed=True)
    return Analysis(run.snapshot, report, run.texts, failures=findings)


def failure_findings(run: Run, images: Sequence[Image]) -> list[Finding]:
    """One for each place, whatever the number of programs and architectures that met it."""
    found: dict[object, list[Failure]] = {}
    for failure in (failure for image in images for failure in image.failures):
        placed = isinstance(failure.error, CompileError)
        found.setdefault(
            failure.span if placed else (failure.span, failure.error.message), []
        ).append(failure)
    archs = {image.arch for image in images}
    findings = []
    for same in found.values():
        own = sorted({failure.arch for failure in same})
        finding = failure_finding(run, same[0].error, same[0].span)
        findings.append(replace(finding, archs=() if archs == set(own) else tuple(own)))
    return findings


def failed_unit(run: Run, failure: Failure) -> SourceFile | None:
    job, error = failure.job, failure.error
    if job is None or not isinstance(error, CompileError):
        return None
    named = (*error.dependencies, *(str(span.path) for span in error.error_places))
    own = (run.texts.resolve(path) for path in named if not is_system(run, job, path))
    return source_file(run, job, tuple(dict.fromkeys((job.unit.source, *own))))


def all_sources(run: Run, images: Sequence[Image]) -> Sources:
    units = [member_file(run, member) for image in images for member in image.members]
    units += filter(None, (failed_unit(run, f) for image in images for f in image.failures))
    return Sources(run.texts.text, run.texts.resolve, units)


def assemble(
    run: Run,
    project: Project,
    images: Sequence[Image],
    examined: Sequence[Examined],
    notes: tuple[str, ...],
    provisional: bool,
) -> Analysis:
    failures = failure_findings(run, images)
    failures += [finding for each in examined for finding in each.examination.failures]
    failures += [finding for finding in project.findings if finding.severity is Severity.ERROR]
    kernels = [kernel for each in examined for kernel in each.examination.kernels]
    found = [(each.image.arch, d) for each in examined for d in each.examination.diagnoses]
    found += [("", diagnosis) for image in images for diagnosis in image.on_host]
    found += [("", Diagnosis(f)) for f in project.findings if f.severity is not Severity.ERROR]
    broken = [
        (f, unit) for image in images for f in image.failures if (unit := failed_unit(run, f))
    ]
    try:
        found += _rejected_spellings(run, broken)
    except UserError as error:
        failures.append(failure_finding(run, error))
    if not kernels and not failures and not any(d.finding.code == "no-kernels" for _, d in found):
        found += [("", diagnosis) for diagnosis in no_kernels.check(all_sources(run, images))]
    diagnoses = _merge(found, {image.arch for image in images})
    is_shown = _shown(project, images)
    findings = [
        finding
        for finding in map(Diagnosis.rendered, diagnoses.values())
        if _is_wanted(run, finding)
        and any(is_shown(s.path) for s in (finding.span, *finding.kernels))
    ]
    findings = _without_repeating_notes(findings)
    report = Report(
        tuple(sorted((k for k in kernels if is_shown(k.span.path)), key=_kernel_order)),
        tuple(sorted(dict.fromkeys((*failures, *findings)), key=_finding_order)),
        (*project.notes, *notes, *_unseen_libraries(examined)),
        bool(failures),
        provisional,
        _merge_functions(f for each in examined for f in each.examination.functions),
        _merge_assumptions(a for each in examined for a in each.examination.assumptions),
    )
    inputs = (*project.inputs, *(path for _, unit in broken for path in unit.files))
    return Analysis(
        run.snapshot, report, run.texts, inputs, images, examined, diagnoses, tuple(failures)
    )


def _rejected_spellings(
    run: Run, broken: Sequence[tuple[Failure, SourceFile]]
) -> Iterator[tuple[str, Diagnosis]]:
    for failure, unit in broken:
        sources = Sources(run.texts.text, run.texts.resolve, [unit])
        places = failure.error.error_places if isinstance(failure.error, CompileError) else ()
        for diagnosis in ignored_assumption.rejected(sources, unit, places):
            yield failure.arch, diagnosis


def _unseen_libraries(examined: Sequence[Examined]) -> Iterator[str]:
    """An assumption ends the findings on a call, and the link still needs the callee."""
    symbols = (s for each in examined for s in undefined_symbol.annotated(each.examination.scope))
    unseen = sorted({f"`{undefined_symbol.spoken(symbol)}`" for symbol in symbols})
    if len(unseen) > _MOST_NAMES:
        unseen[_MOST_NAMES - 1 :] = [f"{len(unseen) - _MOST_NAMES + 1} more"]
    if unseen:
        yield f"No file defines {listed(unseen)}, so the link needs a device library that does."


def _without_repeating_notes(findings: list[Finding]) -> list[Finding]:
    """Where a warning on a call says that LLVM cannot see the callee, no note says it again."""
    taken = {finding.span for finding in findings if finding.code != "undefined-symbol"}
    return [
        finding
        for finding in findings
        if (finding.code, finding.severity) != ("undefined-symbol", Severity.INFO)
        or finding.span not in taken
    ]


def _finding_order(finding: Finding) -> tuple[object, ...]:
    span = finding.span
    return span.path.parts, span.line, span.column, span.end_line, span.end_column, finding.code


def _kernel_order(kernel: Kernel) -> tuple[object, ...]:
    return str(kernel.span.path), kernel.span.line, kernel.signature, kernel.program, kernel.arch


def _merge(found: Iterable[tuple[str, Diagnosis]], archs: set[str]) -> dict[FindingKey, Diagnosis]:
    groups: dict[FindingKey, list[tuple[str, Diagnosis]]] = {}
    for arch, diagnosis in found:
        groups.setdefault(key_of(diagnosis.finding), []).append((arch, diagnosis))
    return {name: _merge_one(group, archs) for name, group in groups.items()}


def _merge_one(group: list[tuple[str, Diagnosis]], archs: set[str]) -> Diagnosis:
    if len(group) == 1 and len(archs) == 1:
        return group[0][1]
    every = [diagnosis for _, diagnosis in group]
    every.sort(key=lambda d: (_SEVERITIES.index(d.finding.severity), [k.span for k in d.owners]))
    first = every[0].finding
    owners = tuple(kernel for diagnosis in every for kernel in diagnosis.owners)
    named = {first.span, *(related.span for related in first.related)}
    others = {k.span: k for k in owners if k.span not in named}
    more = [Related(s, f"the kernel in `{k.function}` reaches it too") for s, k in others.items()]
    own = {arch for arch, _ in group}
    callees = dict.fromkeys(d.finding.subject for d in every if d.remedies)
    also = [f"`{name}`" for name in callees if name != first.subject]
    tail = f" (the same goes for {listed(also)} here)" if also and first.code in _ON_CALLS else ""
    finding = replace(
        first,
        message=first.message + tail,
        related=(*first.related, *more[:_MORE_KERNELS]),
        archs=() if own >= archs or "" in own else tuple(sorted(own)),
        predicted=all(diagnosis.finding.predicted for diagnosis in every),
    )
    # What one program rules out is ruled out, since they share the text.
    kinds = set.intersection(*({remedy.kind for remedy in d.remedies} for d in every))
    remedies = {r.identity: r for d in every for r in d.remedies if r.kind in kinds}
    return Diagnosis(finding, tuple(remedies.values()), owners)


def _is_wanted(run: Run, finding: Finding) -> bool:
    settings = run.snapshot.settings
    if finding.code in settings.ignore or (settings.select and finding.code not in settings.select):
        return False
    return finding.code not in suppressed(run.texts.text(finding.span.path), finding.span.line)


def _shown(project: Project, images: Sequence[Image]) -> Callable[[Path], bool]:
    """A named source brings the headers that it includes."""

    def is_named(path: Path) -> bool:
        return not project.shown or any(path.is_relative_to(each) for each in project.shown)

    members = (m for image in images for m in image.members) if project.shown else ()
    included = {p for m in members if is_named(m.job.unit.source) for p in m.compiled.files}
    return functools.cache(lambda path: path in included or is_named(path))


def _merge_functions(functions: Iterable[DeviceFunction]) -> tuple[DeviceFunction, ...]:
    groups: dict[tuple[str, Span | None], list[DeviceFunction]] = {}
    for function in functions:
        groups.setdefault((function.name, function.span), []).append(function)
    return tuple(
        replace(same[0], kernels=tuple(dict.fromkeys(k for each in same for k in each.kernels)))
        if len(same) > 1
        else same[0]
        for same in groups.values()
    )


def _merge_assumptions(records: Iterable[AssumptionRecord]) -> tuple[AssumptionRecord, ...]:
    merged: dict[tuple[Span, str, str], AssumptionRecord] = {}
    for record in sorted(records, key=lambda record: _PROOFS.index(record.proof)):
        merged.setdefault((record.span, record.name, record.function), record)
    return tuple(merged[name] for name in sorted(merged))
