"""The open buffers, and the client's spelling of each path."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes, urlsplit

from omp_lsp.disk.stamps import stamp
from omp_lsp.model import Span
from omp_lsp.model.patterns import lazy
from omp_lsp.project.scanning.sources import language_of
from omp_lsp.source.editing.line_map import LineMap
from omp_lsp.source.lexing.lexer import lex
from omp_lsp.source.text import Text

Texts = Callable[[Path], bytes]
"""The text that the spans of each file refer to."""

C_SUFFIXES = frozenset(
    {".c", ".C", ".cc", ".CC", ".cp", ".cpp", ".CPP", ".cxx", ".CXX", ".c++"}
    | {".h", ".H", ".hh", ".hpp", ".hxx", ".h++", ".inc", ".inl", ".ipp", ".tcc", ".tpp"}
)
_LANGUAGES = ("c", "cpp")
_SURROGATE = lazy("[\ud800-\udfff]")
_OFFLOAD = lazy(rb"\bomp(?:[ \t]|\\\r?\n)+(?:begin\s+)?(?:declare\s+)?target\b")


def spelled_path(uri: str) -> Path | None:
    """The path as the client wrote it. None when the URI names no local file."""
    try:
        parts = urlsplit(uri)
    except ValueError:
        return None
    path = os.fsdecode(unquote_to_bytes(_encode(parts.path)))
    local = parts.scheme == "file" and parts.netloc in ("", "localhost")
    return Path(path) if local and path.startswith("/") and "\0" not in path else None


def real_path(uri: str) -> Path | None:
    path = spelled_path(uri)
    return Path(os.path.realpath(path)) if path else None


def _inode(path: Path) -> tuple[int, int] | None:
    return mark.inode if (mark := stamp(path)) else None


@lru_cache(maxsize=32)
def text_of(data: bytes) -> Text:
    return Text(data)


@dataclass(frozen=True, eq=False)
class Document:
    """One version of a buffer."""

    uri: str
    path: Path
    version: int
    data: bytes
    edited: bool = False
    """It changed since it was opened."""
    inode: tuple[int, int] | None = None
    """The inode of its file when the buffer was opened or last saved."""
    _maps: dict[bytes, LineMap] = field(default_factory=dict, init=False)

    @cached_property
    def text(self) -> Text:
        return Text(self.data)

    @cached_property
    def first_offload_line(self) -> int | None:
        """A guess from the text, for when no analysis can tell."""
        starts = (found.start() for found in _OFFLOAD.finditer(self.data))
        live = (start for start in starts if not lex(self.data).in_comment(start))
        return next((self.text.position(start)[0] for start in live), None)

    @property
    def is_header(self) -> bool:
        return language_of(self.path.name) is None

    def moved(self, span: Span, old: bytes) -> Span | None:
        """Where a span of an older text is now. None when its line changed."""
        if old == self.data:
            return span
        if old not in self._maps:
            self._maps[old] = LineMap(old, self.data)
        return self._maps[old].span(span)


class Documents:
    """The open buffers. Of two URIs for one file, the one edited last is analyzed."""

    def __init__(self) -> None:
        self._by_uri: dict[str, Document] = {}
        self._by_path: dict[Path, Document] = {}
        self.folders: dict[Path, str] = {}
        """The URI of each workspace folder."""

    def __iter__(self) -> Iterator[Document]:
        return iter(self._by_uri.values())

    def get(self, uri: str) -> Document | None:
        return self._by_uri.get(uri)

    def at(self, path: Path) -> Document | None:
        return self._by_path.get(path)

    def buffers(self) -> dict[Path, bytes]:
        return {path: document.data for path, document in self._by_path.items()}

    def open(self, uri: str, language: str, version: int, text: str) -> Document | None:
        path = real_path(uri)
        if path is None or not (path.suffix in C_SUFFIXES or language in _LANGUAGES):
            return None
        return self._put(Document(uri, path, version, _encode(text), inode=_inode(path)))

    def change(self, old: Document, version: int, text: str) -> Document:
        return self._put(replace(old, version=version, data=_encode(text), edited=True))

    def save(self, old: Document) -> Document:
        """The same text as a new value, so that its diagnostics are published again."""
        return self._put(replace(old, inode=_inode(old.path)))

    def close(self, uri: str) -> Document | None:
        document = self._by_uri.pop(uri, None)
        self._by_path = {other.path: other for other in self}
        return document

    def uri(self, path: Path) -> str:
        """Analysis resolves symbolic links. A client would open that name as a second file."""
        if document := self.at(path):
            return document.uri
        known = dict(self.folders)
        for document in self:
            folder = document.uri.rpartition("/")[0]
            if document.path.parent in path.parents and real_path(folder) == document.path.parent:
                known.setdefault(document.path.parent, folder)
        for parent in (path, *path.parents):
            if parent in known:
                names = (quote(os.fsencode(name)) for name in path.relative_to(parent).parts)
                return "/".join((known[parent].removesuffix("/"), *names))
        return path.as_uri()

    def _put(self, document: Document) -> Document:
        self._by_uri.pop(document.uri, None)
        self._by_uri[document.uri] = self._by_path[document.path] = document
        return document


def _encode(text: str) -> bytes:
    """JSON can carry half of a surrogate pair. Its replacement has the same width."""
    return _SURROGATE.sub("\ufffd", text).encode()
