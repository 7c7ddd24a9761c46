"""Turns what went wrong in a run into findings that name the cause."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from omp_lsp.engine.compiling.images import Failure, Image
from omp_lsp.engine.compiling.overtaking import Overtaken
from omp_lsp.engine.run import Run
from omp_lsp.engine.supply.programs import ProgramStore
from omp_lsp.facts.data import DATA
from omp_lsp.model import Finding, Severity, Span, UserError
from omp_lsp.source.lexing.tokens import token_span
from omp_lsp.toolchain.errors import CompileError
from omp_lsp.toolchain.unexpected import bug


def failure_finding(run: Run, error: UserError, span: Span | None = None) -> Finding:
    span = span or error.span or Span.point(run.snapshot.root)
    related = error.related if isinstance(error, CompileError) else ()
    if isinstance(error, CompileError):
        span = token_span(run.texts.text(span.path), span.path, span.line, span.column)
    return Finding(error.code, Severity.ERROR, error.message, span, related)


def failure_findings(run: Run, images: Sequence[Image]) -> list[Finding]:
    """One for each place, whatever the number of programs and architectures that met it."""
    found: dict[object, list[Failure]] = {}
    for failure in (each for image in images for each in _failures(run, image)):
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


def is_overtaken(run: Run, image: Image) -> bool:
    return any(isinstance(failure.error, Overtaken) for failure in _failures(run, image))


def _failures(run: Run, image: Image) -> Iterator[Failure]:
    """Whatever a tool said of a source that has changed since, the change is the news."""
    for failure in image.failures:
        source = failure.job.unit.source if failure.job else None
        if source and run.files.has_changed(str(source)):
            yield replace(failure, error=Overtaken(source, source))
        else:
            yield failure


def setback_findings(run: Run, programs: Sequence[ProgramStore]) -> list[Finding]:
    """The errors of the analyses that failed while the others went on."""
    reported = (failure.error for program in programs for failure in program.image.failures)
    errors = (*run.setbacks.errors(reported), *_data_crashes(programs))
    return [failure_finding(run, error) for error in errors]


def _data_crashes(programs: Sequence[ProgramStore]) -> Iterator[UserError]:
    checked = filter(None, (program.peek(DATA) for program in programs))
    for crash in dict.fromkeys(crash for data in checked for crash in data.report.crashes):
        cause = bug(crash.error, crash.traceback)
        yield UserError(f"could not run the data checks on `{crash.function}`: {cause}")
