"""Decides where in the editor each finding of a scope shows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from omp_lsp.model import Finding, Related, Severity, Span
from omp_lsp.rules.catalog import RULES
from omp_lsp.server.files.documents import C_SUFFIXES, Document, Texts, text_of
from omp_lsp.server.scheduling.builder import FinishedBuild
from omp_lsp.server.scheduling.reports import FileFindings, ReportView
from omp_lsp.source.lexing.lexer import included_header, lex
from omp_lsp.source.text import Text


@dataclass(frozen=True, slots=True)
class ShownFinding:
    finding: Finding
    text: bytes
    """The text that the finding's span refers to."""
    texts: Texts
    """The text that each related place refers to."""
    provisional: bool = False


def place_findings(of_file: FileFindings) -> Iterator[ShownFinding]:
    # A note on the whole file, such as that its flags are a guess, may explain the file's errors.
    notes = tuple(
        Related(each.span, each.message)
        for each in of_file.findings
        if each.severity is Severity.INFO and each.span == Span.point(each.span.path)
    )
    for finding in _one_error_a_file(of_file.findings):
        if notes and finding.severity is Severity.ERROR:
            finding = replace(finding, related=(*finding.related, *notes))
        if not _on_a_folder(finding):
            provisional = of_file.provisional and finding.predicted
            yield _in_place(finding, of_file.texts.__getitem__, provisional)


def place_copies(view: ReportView, documents: Sequence[Document]) -> Iterator[ShownFinding]:
    """Copies, on the open files, of the failures that stand where nobody is looking."""
    findings = _one_error_a_file(view.report.findings)
    everywhere = [finding for finding in findings if _concerns_all(finding, documents)]
    errors = [f for f in findings if f.severity is Severity.ERROR]
    errors = [f for f in errors if RULES[f.code].fails_run or _rejects_file(f)]
    for document in documents:
        copies = [_copy(finding, document) for finding in everywhere]
        own = [error for error in errors if error.span.path == document.path]
        if view.report.failed and not any(map(_rejects_file, own)):
            others = [error for error in errors if error not in own]
            copies += _failure_elsewhere(view, document, others, explained=bool(everywhere))
        for copy in copies:
            yield ShownFinding(copy, document.data, view.text)


def place_build(
    build: FinishedBuild, current: bool, view: ReportView, documents: Sequence[Document]
) -> Iterator[ShownFinding]:
    """The findings that only a build makes. The analysis has the last word on the rest."""

    def texts(path: Path) -> bytes:
        return build.texts.get(path, b"")

    if view.report.failed or not build.report.findings:
        return
    known = {(finding.code, finding.message) for finding in view.report.findings}
    for finding in _one_error_a_file(build.report.findings):
        rule = RULES[finding.code]
        if (finding.code, finding.message) in known or (rule.about_setup and not rule.fails_run):
            continue
        if not current:
            if rule.from_compiler:
                continue
            finding = replace(finding, message=f"{finding.message} (from an older build)")
        if not _concerns_all(finding, documents):
            yield _in_place(finding, texts)
            continue
        for document in documents:
            if document.path in view.directives:
                yield ShownFinding(_copy(finding, document), document.data, texts)


def _rejects_file(finding: Finding) -> bool:
    """Whether it is the front end's error. The back end's has a subject."""
    return RULES[finding.code].from_compiler and not finding.subject


def _one_error_a_file(findings: Iterable[Finding]) -> list[Finding]:
    """Keeps a file's first front-end error, as clangd lists them all."""
    kept, broken = [], set()
    for finding in findings:
        if _rejects_file(finding):
            if finding.span.path in broken:
                continue
            broken.add(finding.span.path)
        kept.append(finding)
    return kept


def _concerns_all(finding: Finding, documents: Sequence[Document]) -> bool:
    """Whether a finding stands on a folder, a database or a settings file."""
    path = finding.span.path
    return _on_a_folder(finding) or (
        RULES[finding.code].about_setup
        and path.suffix not in C_SUFFIXES
        and all(path != document.path for document in documents)
    )


def _on_a_folder(finding: Finding) -> bool:
    return finding.span.end_line == 1 and finding.span.path.is_dir()


def _failure_elsewhere(
    view: ReportView, document: Document, errors: Sequence[Finding], explained: bool
) -> list[Finding]:
    """A file that could not be analyzed must not look clean."""
    for error in errors:
        if line := _including_line(error, document):
            return [_copy(error, document, line, "In")]
    line = document.first_offload_line
    if errors and line and not explained and document.path not in view.directives:
        return [_copy(errors[0], document, line, "Not analyzed. In")]
    return []


def _including_line(error: Finding, document: Document) -> int | None:
    for step in error.related:
        if step.span.path == document.path:
            return step.span.line
    for line in lex(document.data).directives:
        header = included_header(document.data, line) if line.keyword == b"include" else None
        if header and Path(header[0]).name == error.span.path.name:
            return document.text.position(line.start)[0]
    return None


def _copy(finding: Finding, document: Document, line: int | None = None, lead: str = "") -> Finding:
    """A copy that links to the original. With no line, it is on the first that offloads."""
    line = line or document.first_offload_line or 1
    origin = finding.span
    message = finding.message
    if lead:
        message = f"{lead} `{origin.path.name}`, line {origin.line}: {message}"
    related = () if _on_a_folder(finding) else (Related(origin, finding.message),)
    span = _rest_of_line(document.text, Span.point(document.path, line))
    return replace(finding, span=span, message=message, related=related)


def _in_place(finding: Finding, texts: Texts, provisional: bool = False) -> ShownFinding:
    text = texts(finding.span.path)
    visible = replace(finding, span=visible_span(finding.span, text))
    return ShownFinding(visible, text, texts, provisional)


def visible_span(span: Span, text: bytes) -> Span:
    """Editors draw an empty range as one faint character, or not at all."""
    if (span.line, span.column) != (span.end_line, span.end_column):
        return span
    return _rest_of_line(text_of(text), span)


def _rest_of_line(text: Text, start: Span) -> Span:
    line = text.line(start.line)
    column = max(start.column, len(line) - len(line.lstrip()) + 1)
    return replace(start, column=column, end_column=max(len(line.rstrip()) + 1, column))
