"""Publishes each file's diagnostics, and only ever from the buffers as they are."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from lsprotocol import types

from omp_lsp.server.files.documents import Document
from omp_lsp.server.presentation.placement import (
    ShownFinding,
    place_build,
    place_copies,
    place_findings,
)
from omp_lsp.server.scheduling.reports import FileFindings
from omp_lsp.server.scheduling.scope import EditorScope
from omp_lsp.server.server import Server

_ByUri = dict[str, list[types.Diagnostic]]
_Buffers = dict[Path, list[Document]]


@dataclass(frozen=True, slots=True)
class _FileDiagnostics:
    of_file: FileFindings
    documents: list[Document]
    """The open files among those that the findings point into."""
    by_uri: _ByUri


@dataclass(frozen=True, slots=True)
class _Publication:
    document: Document | None
    diagnostics: list[types.Diagnostic]


def register(server: Server) -> None:
    server.scopes.listeners.append(_Publisher(server).publish)


class _Publisher:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._sent: dict[str, _Publication] = {}
        self._by_scope: dict[EditorScope, _ScopeDiagnostics] = {}

    def publish(self) -> None:
        documents, buffers = self._server.documents, defaultdict(list)
        for document in documents:
            buffers[document.path].append(document)
        self._by_scope = {
            scope: self._by_scope.get(scope) or _ScopeDiagnostics(self._server, scope)
            for scope in self._server.scopes
            if scope.focus
        }
        # Two scopes can share a header. Its list waits until both have caught up.
        waiting: set[str] = set()
        for scope, of_scope in self._by_scope.items():
            of_scope.update(buffers)
            if not scope.current:
                waiting.update(of_scope.by_uri, (d.uri for d in documents if d.path in scope.focus))
        # The open files lead, since someone is looking at them.
        empty: _ByUri = {document.uri: [] for document in documents}
        wanted = _merged([empty, *(of_scope.by_uri for of_scope in self._by_scope.values())])
        # Clearing goes first: a client may take two of our spellings for one file.
        for uri, sent in list(self._sent.items()):
            if uri not in wanted or (sent.document and not documents.get(uri)):
                del self._sent[uri]
                self._send(uri, _Publication(None, []))
        for uri, diagnostics in wanted.items():
            publication = _Publication(documents.get(uri), diagnostics)
            if uri not in waiting and publication != self._sent.get(uri):
                self._sent[uri] = publication
                self._send(uri, publication)

    def _send(self, uri: str, publication: _Publication) -> None:
        version = publication.document.version if publication.document else None
        params = types.PublishDiagnosticsParams(uri, publication.diagnostics, version)
        self._server.client.notify(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)


class _ScopeDiagnostics:
    """One scope's diagnostics. An edit pays only for the files whose findings it changed."""

    def __init__(self, server: Server, scope: EditorScope) -> None:
        self.by_uri: _ByUri = {}
        """What the scope said when it was last current."""
        self._server = server
        self._scope = scope
        self._converted: dict[Path, _FileDiagnostics] = {}

    def update(self, buffers: _Buffers) -> None:
        view = self._scope.view
        if view is None or not self._scope.current:
            return
        self._converted = {
            path: self._reuse(path, of_file, buffers) for path, of_file in view.by_file.items()
        }
        documents = [buffers[path][-1] for path in self._scope.focus if path in buffers]
        more = list(place_copies(view, documents))
        builder = self._server.scopes.builder(self._scope)
        if build := builder.in_force:
            more += place_build(build, builder.current, view, documents)
        parts = [converted.by_uri for converted in self._converted.values()]
        self.by_uri = _merged([*parts, self._convert(more, buffers)])

    def _reuse(self, path: Path, of_file: FileFindings, buffers: _Buffers) -> _FileDiagnostics:
        documents = [document for each in of_file.texts for document in buffers.get(each, ())]
        known = self._converted.get(path)
        # Nobody is looking at a closed file, so it can wait for the link.
        unchanged = known and ((of_file.provisional and not documents) or known.of_file == of_file)
        if known and unchanged and known.documents == documents:
            return known
        return _FileDiagnostics(of_file, documents, self._convert(place_findings(of_file), buffers))

    def _convert(self, findings: Iterable[ShownFinding], buffers: _Buffers) -> _ByUri:
        convert, by_uri = self._server.convert, defaultdict(list)
        for placed in findings:
            finding = placed.finding
            for document in buffers.get(finding.span.path) or (None,):
                if location := convert.location(finding.span, placed.text, document):
                    by_uri[location.uri].append(
                        convert.diagnostic(
                            finding, location.range, placed.texts, placed.provisional
                        )
                    )
        return by_uri


def _merged(parts: Iterable[_ByUri]) -> _ByUri:
    merged: _ByUri = {}
    for part in parts:
        for uri, diagnostics in part.items():
            known = merged.setdefault(uri, [])
            known += [diagnostic for diagnostic in diagnostics if diagnostic not in known]
    return merged
