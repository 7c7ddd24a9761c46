"""Between the model's values and the protocol's. Columns are bytes on one side of this file."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from lsprotocol import types

from omp_lsp.model import Edit, Finding, Severity, Span
from omp_lsp.model.patterns import lazy
from omp_lsp.server.files.documents import Document, Documents, Texts, text_of
from omp_lsp.server.presentation.advice import for_editor
from omp_lsp.source.text import BOM, Encoding, Text, decode

SOURCE = "omp-lsp"
_SEVERITIES = {
    Severity.ERROR: types.DiagnosticSeverity.Error,
    Severity.WARNING: types.DiagnosticSeverity.Warning,
    Severity.INFO: types.DiagnosticSeverity.Information,
    Severity.HINT: types.DiagnosticSeverity.Hint,
}
_STRAY_BYTE = lazy("[\udc80-\udcff]")


def printable(text: str) -> str:
    """Bytes that are not UTF-8 cannot travel in JSON. Editors take them for Latin-1."""
    return _STRAY_BYTE.sub(lambda byte: chr(ord(byte[0]) - 0xDC00), text)


class Converter:
    def __init__(self, documents: Documents, page: Callable[[str], Path | None]) -> None:
        self.encoding = Encoding.UTF16
        self.setting_prefix = ""
        """What the editor's own names of our settings start with."""
        self._documents = documents
        self._page = cache(page)

    def message(self, text: str) -> str:
        return printable(for_editor(text, self.setting_prefix))

    def point(self, document: Document, position: types.Position) -> tuple[int, int]:
        """The line and the byte column."""
        line = position.line + 1
        units = position.character - self._mark_width(document.text, line)
        return line, document.text.from_units(line, max(units, 0), self.encoding)

    def range(self, document: Document, span: Span) -> types.Range:
        """For a span of the document's present text."""
        return self._range(document.text, span, is_buffer=True)

    def location(
        self, span: Span, text: bytes, document: Document | None = None
    ) -> types.Location | None:
        """Where a span of that text is now. None when its line has been edited."""
        document = document or self._documents.at(span.path)
        if document is None:
            where = self._range(text_of(text), span, is_buffer=False)
            return types.Location(self._documents.uri(span.path), where)
        moved = document.moved(span, text)
        return types.Location(document.uri, self.range(document, moved)) if moved else None

    def diagnostic(
        self, finding: Finding, where: types.Range, texts: Texts, provisional: bool = False
    ) -> types.Diagnostic:
        related = [
            types.DiagnosticRelatedInformation(location, self.message(step.message))
            for step in finding.related
            if (location := self.location(step.span, texts(step.span.path)))
        ]
        page = self._page(finding.code)
        return types.Diagnostic(
            range=where,
            message=self.message(finding.message),
            severity=_SEVERITIES[finding.severity],
            code=finding.code,
            code_description=types.CodeDescription(page.as_uri()) if page else None,
            source=SOURCE,
            related_information=related or None,
            data={"provisional": True} if provisional else None,
        )

    def workspace_edit(
        self, edits: Iterable[Edit], texts: Texts, versioned: bool
    ) -> types.WorkspaceEdit:
        """For edits to files that still have these texts."""
        changes = defaultdict(list)
        for edit in edits:
            path = edit.span.path
            if location := self.location(edit.span, texts(path)):
                changes[location.uri].append(types.TextEdit(location.range, printable(edit.text)))
        if not versioned:
            return types.WorkspaceEdit(changes=dict(changes))
        return types.WorkspaceEdit(
            document_changes=[
                types.TextDocumentEdit(self._identifier(uri), group)
                for uri, group in changes.items()
            ]
        )

    def _identifier(self, uri: str) -> types.OptionalVersionedTextDocumentIdentifier:
        document = self._documents.get(uri)
        version = document.version if document else None
        return types.OptionalVersionedTextDocumentIdentifier(uri=uri, version=version)

    def _range(self, text: Text, span: Span, is_buffer: bool) -> types.Range:
        return types.Range(
            self._position(text, span.line, span.column, is_buffer),
            self._position(text, span.end_line, span.end_column, is_buffer),
        )

    def _position(self, text: Text, line: int, column: int, is_buffer: bool) -> types.Position:
        line, column = text.position(text.offset(line, column))
        units = text.to_units(line, column, self.encoding)
        if is_buffer and column > 1:
            units += self._mark_width(text, line)
        if self.encoding is Encoding.UTF8:
            # A Latin-1 letter on disk takes two bytes once an editor has read it.
            units += len(_STRAY_BYTE.findall(decode(text.line(line)[: column - 1])))
        return types.Position(line - 1, units)

    def _mark_width(self, buffer: Text, line: int) -> int:
        """Editors hide a file's byte order mark. One that sends it also counts it."""
        if line > 1 or not buffer.data.startswith(BOM):
            return 0
        return len(BOM) if self.encoding is Encoding.UTF8 else 1
