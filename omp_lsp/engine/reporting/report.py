"""Makes one report of the facts of every program and architecture."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TypeVar

from omp_lsp.engine.compiling.images import Failure, Image
from omp_lsp.engine.reporting.analysis import Analysis
from omp_lsp.engine.reporting.late import data_notes, with_transfers
from omp_lsp.engine.reporting.merge import merge_assumptions, merge_diagnoses, merge_functions
from omp_lsp.engine.reporting.relocation import in_users_code
from omp_lsp.engine.reporting.selection import Agenda, is_selected
from omp_lsp.engine.run import Run
from omp_lsp.engine.supply.launches import LibraryFiles
from omp_lsp.engine.supply.programs import ProgramStore, ProjectStore
from omp_lsp.facts.assumptions import RECORDS
from omp_lsp.facts.causes import SETTLED_KERNELS
from omp_lsp.facts.fact import Fact, Level, each
from omp_lsp.facts.kernels import FUNCTIONS
from omp_lsp.model import (
    Finding,
    Kernel,
    Project,
    Report,
    Severity,
    Span,
    UserError,
)
from omp_lsp.rules.catalog import RULES
from omp_lsp.rules.diagnosis import Diagnosis
from omp_lsp.source.editing.suppression import suppressed
from omp_lsp.source.lexing.tokens import token_span
from omp_lsp.toolchain.errors import CompileError

T = TypeVar("T")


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


def assemble(
    run: Run,
    project: Project,
    agenda: Agenda,
    programs: Sequence[ProgramStore],
    notes: tuple[str, ...],
    provisional: bool,
) -> Analysis:
    images = [program.image for program in programs]
    store = ProjectStore(tuple(programs), (*failure_findings(run, images), *project.findings))
    failures = [finding for finding in store.problems if finding.severity is Severity.ERROR]
    for fact in agenda.at(Level.PROJECT):
        try:
            store.get(run, fact)
        except UserError as error:
            failures.append(failure_finding(run, error))
    found = [("", Diagnosis(f)) for f in store.problems if f.severity is not Severity.ERROR]
    libraries = LibraryFiles(run, [member for image in images for member in image.members])
    for arch, diagnosis in _diagnoses(run, agenda, store):
        if RULES[diagnosis.finding.code].fails_run and diagnosis.finding.severity is Severity.ERROR:
            failures.append(diagnosis.finding)
        else:
            found += ((arch, each) for each in in_users_code(diagnosis, libraries.holds))
    diagnoses, is_shown = merge_diagnoses(found, {i.arch for i in images}), _shown(project, images)
    findings = _listed(run, diagnoses.values(), is_shown)

    def every(fact: Fact[tuple[T, ...]]) -> Iterator[T]:
        return chain.from_iterable(store.get(run, each(fact, Level.PROJECT)))

    kernels = (
        replace(kernel, program=program.image.program.name)
        for program in programs
        for kernel in chain.from_iterable(program.get(run, each(SETTLED_KERNELS)))
        if any(is_shown(site.span.path) for site in kernel.sites)
    )
    of_rules = filter(None, (store.get(run, note) for note in agenda.notes))
    report = Report(
        with_transfers(sorted(kernels, key=_kernel_order), programs),
        tuple(sorted(dict.fromkeys((*failures, *findings)), key=_finding_order)),
        (*project.notes, *notes, *data_notes(programs), *of_rules),
        bool(failures),
        provisional,
        merge_functions(every(FUNCTIONS)),
        merge_assumptions(every(RECORDS)),
    )
    read = (path for image in images for failure in image.failures for path in failure.files(run))
    inputs = (*project.inputs, *read)
    return Analysis(run.snapshot, report, run.texts, inputs, store, diagnoses, tuple(failures))


def _diagnoses(run: Run, agenda: Agenda, project: ProjectStore) -> Iterator[tuple[str, Diagnosis]]:
    """Each with its architecture. What a tool's failure left uncomputed is passed over."""
    for fact in agenda.diagnoses:
        if fact.level is Level.PROJECT:
            if fact in project.known:
                yield from (("", diagnosis) for diagnosis in project.get(run, fact))
            continue
        for program in project.programs:
            stores = [program] if fact.level is Level.PROGRAM else program.parts(fact.level)
            for store in (store for store in stores if fact in store.known):
                yield from ((program.image.arch, diagnosis) for diagnosis in store.get(run, fact))


def _listed(
    run: Run, diagnoses: Iterable[Diagnosis], is_shown: Callable[[Path], bool]
) -> list[Finding]:
    kept = [
        diagnosis
        for diagnosis in diagnoses
        for finding in [diagnosis.rendered]
        if is_selected(run.snapshot.settings, finding.code)
        and not any(
            finding.code in suppressed(run.texts.text(span.path), span.line)
            for span in {finding.span, finding.origin}
        )
        and (
            is_shown(finding.span.path)
            or any(is_shown(site.span.path) for k in diagnosis.owners for site in k.sites)
        )
    ]
    yielding = {d.finding.code for d in kept if d.gives_way}
    taken = {d.finding.span for d in kept if d.finding.code not in yielding}
    return [d.rendered for d in kept if not (d.gives_way and d.finding.span in taken)]


def _finding_order(finding: Finding) -> tuple[object, ...]:
    span = finding.span
    return span.path.parts, span.line, span.column, span.end_line, span.end_column, finding.code


def _kernel_order(kernel: Kernel) -> tuple[object, ...]:
    return str(kernel.span.path), kernel.span.line, kernel.signature, kernel.program, kernel.arch


def _shown(project: Project, images: Sequence[Image]) -> Callable[[Path], bool]:
    """A named source brings the headers that it includes."""

    def is_named(path: Path) -> bool:
        return not project.shown or any(path.is_relative_to(each) for each in project.shown)

    members = (m for image in images for m in image.members) if project.shown else ()
    included = {p for m in members if is_named(m.job.unit.source) for p in m.compiled.files}
    return functools.cache(lambda path: path in included or is_named(path))
