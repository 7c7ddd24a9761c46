"""Open, change, save and close."""

from lsprotocol import types

from omp_lsp.disk.reading import read_disk
from omp_lsp.server.files.documents import Document, real_path
from omp_lsp.server.server import Server
from omp_lsp.source.text import decode


def register(server: Server) -> None:
    documents, scopes = server.documents, server.scopes

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def did_open(params: types.DidOpenTextDocumentParams) -> None:
        item = params.text_document
        if document := documents.open(item.uri, item.language_id, item.version, item.text):
            scopes.opened(document)

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def did_change(params: types.DidChangeTextDocumentParams) -> None:
        uri, version = params.text_document.uri, params.text_document.version
        if (document := documents.get(uri)) is None:
            return
        for change in params.content_changes:
            document = documents.change(document, version, _text_after(server, document, change))
        if not params.content_changes:
            document = documents.change(document, version, decode(document.data))
        scopes.edited(document)

    @server.feature(types.TEXT_DOCUMENT_DID_SAVE)
    def did_save(params: types.DidSaveTextDocumentParams) -> None:
        uri = params.text_document.uri
        if document := documents.get(uri):
            saved = documents.save(document)
            scopes.saved(saved, replaced=saved.inode != document.inode)
        # VS Code closes a header that a fix opened in the background, and then tells of its save.
        elif path := real_path(uri):
            scopes.saved(Document(uri, path, 0, read_disk(path)), replaced=True)

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def did_close(params: types.DidCloseTextDocumentParams) -> None:
        if document := documents.close(params.text_document.uri):
            scopes.closed(document)


def _text_after(
    server: Server, document: Document, change: types.TextDocumentContentChangeEvent
) -> str:
    """We ask for whole texts. A range that comes all the same must not be taken for one."""
    if not isinstance(change, types.TextDocumentContentChangePartial):
        return change.text
    start, end = (
        document.text.offset(*server.convert.point(document, position))
        for position in (change.range.start, change.range.end)
    )
    return decode(document.data[:start]) + change.text + decode(document.data[end:])
