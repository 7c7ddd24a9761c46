"""Hover on a directive, an assumption or a device function. It never waits for an analysis."""

from lsprotocol import types

from omp_lsp.model import DeviceFunction, Span
from omp_lsp.model.patterns import lazy
from omp_lsp.server.files.documents import Document
from omp_lsp.server.presentation import records
from omp_lsp.server.presentation.labels import figures_for
from omp_lsp.server.protocol.convert import printable
from omp_lsp.server.scheduling.reports import ReportView
from omp_lsp.server.scheduling.scope import EditorScope
from omp_lsp.server.server import Server
from omp_lsp.source.text import decode

_CALLED_NAME = lazy(rb"(?<![\w$\x80-\xff])[\w$\x80-\xff]+(?=\s*(?:<[^;(){}]*>\s*)?(?:\(|$))")

_Point = tuple[int, int]
_Answer = tuple[Span, str] | None


def register(server: Server) -> None:
    @server.feature(types.TEXT_DOCUMENT_HOVER)
    def hover(params: types.HoverParams) -> types.Hover | None:
        document = server.documents.get(params.text_document.uri)
        scope = document and server.scopes.owner(document.path)
        if not (document and scope and scope.view):
            return None
        point = server.convert.point(document, params.position)
        if directive := _directive(server, scope, document, point):
            answers = [directive]
        else:
            # The assumption of a pragma block stands on the name of the function that it covers.
            found = (find(scope.view, document, point) for find in (_assumption, _function))
            answers = [answer for answer in found if answer]
        if not answers:
            return None
        span, text = answers[0][0], "\n\n---\n\n".join(text for _, text in answers)
        formats = server.client.capability("text_document.hover.content_format")
        plain = formats and types.MarkupKind.Markdown not in formats
        kind = types.MarkupKind.PlainText if plain else types.MarkupKind.Markdown
        contents = types.MarkupContent(kind, printable(text))
        return types.Hover(contents, server.convert.range(document, span))


def _directive(server: Server, scope: EditorScope, document: Document, point: _Point) -> _Answer:
    for span, directive in scope.directives_in(document):
        on_callee = (span.line, span.column) <= point <= (span.end_line, span.end_column)
        if on_callee if directive.is_launch else span.line <= point[0] <= span.end_line:
            figures = figures_for(directive, document, server.scopes.builder(scope))
            return span, records.kernel_record(directive, directive.kernels, figures)
    return None


def _assumption(view: ReportView, document: Document, point: _Point) -> _Answer:
    found = [
        (span, assumption)
        for assumption in view.report.assumptions
        if assumption.span.path == document.path
        and (span := document.moved(assumption.span, view.text(document.path)))
        and (span.line, span.column) <= point <= (span.end_line, span.end_column)
    ]
    texts = dict.fromkeys(records.assumption_record(assumption) for _, assumption in found)
    return (found[0][0], "\n\n".join(texts)) if found else None


def _function(view: ReportView, document: Document, point: _Point) -> _Answer:
    line, column = point
    for name in _CALLED_NAME.finditer(document.text.line(line)):
        if name.start() < column <= name.end() and decode(name[0]) in view.functions:
            functions = _meant(view.functions[decode(name[0])], view, document, line)
            span = Span(document.path, line, name.start() + 1, line, name.end() + 1)
            return span, records.function_record(functions, view, document.path)
    return None


def _meant(
    functions: list[DeviceFunction], view: ReportView, document: Document, line: int
) -> list[DeviceFunction]:
    """Among functions of one name, those defined on this line, else in this file, else all."""
    local = [(f, f.span) for f in functions if f.span and f.span.path == document.path]
    here = [
        function
        for function, span in local
        if (moved := document.moved(span, view.text(document.path))) and moved.line == line
    ]
    return here or [function for function, _ in local] or functions
