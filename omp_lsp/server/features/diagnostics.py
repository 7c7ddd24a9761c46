"""Publishes each file's diagnostics, and only ever from the buffers as they are."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from lsprotocol import types

from omp_lsp.server.documents import Document
from omp_lsp.server.placement import Placed, place_build, place_report
from omp_lsp.server.scope import Scope
from omp_lsp.server.server import Server

_ByUri = dict[str, list[types.Diagnostic]]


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
        self._shares: dict[Scope, _ByUri] = {}
        """What each scope said when it was last current."""

    def publish(self) -> None:
        documents, scopes = self._server.documents, list(self._server.scopes)
        self._shares = {
            scope: self._share(scope) if scope.current else self._shares.get(scope, {})
            for scope in scopes
            if scope.focus
        }
        wanted: _ByUri = defaultdict(list, {document.uri: [] for document in documents})
        # Two scopes can share a header. Its list waits until both have caught up.
        waiting: set[str] = set()
        for scope, share in self._shares.items():
            if not scope.current:
                waiting.update(share, (d.uri for d in documents if d.path in scope.focus))
            for uri, diagnostics in share.items():
                wanted[uri] += [d for d in diagnostics if d not in wanted[uri]]
        # Clearing goes first: a client may take two of our spellings for one file.
        for uri, sent in list(self._sent.items()):
            if uri not in wanted or (sent.document and not documents.get(uri)):
                del self._sent[uri]
                self._send(uri, _Publication(None, []))
        for uri in wanted.keys() - waiting:
            publication = _Publication(documents.get(uri), wanted[uri])
            if publication != self._sent.get(uri):
                self._sent[uri] = publication
                self._send(uri, publication)

    def _send(self, uri: str, publication: _Publication) -> None:
        version = publication.document.version if publication.document else None
        params = types.PublishDiagnosticsParams(uri, publication.diagnostics, version)
        self._server.client.notify(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)

    def _share(self, scope: Scope) -> _ByUri:
        convert, share = self._server.convert, defaultdict(list)
        for placed in self._placed(scope):
            finding = placed.finding
            buffers = [d for d in self._server.documents if d.path == finding.span.path]
            for document in buffers or (None,):
                if location := convert.location(finding.span, placed.text, document):
                    share[location.uri].append(
                        convert.diagnostic(
                            finding, location.range, placed.texts, placed.provisional
                        )
                    )
        return share

    def _placed(self, scope: Scope) -> Iterator[Placed]:
        if scope.view is None:
            return
        documents = [d for path in scope.focus if (d := self._server.documents.at(path))]
        yield from place_report(scope.view, documents)
        builder = self._server.scopes.builder(scope)
        if builder.last:
            yield from place_build(builder.last, builder.current, scope.view, documents)
