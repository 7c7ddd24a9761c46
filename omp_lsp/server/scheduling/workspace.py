"""Sorts the open documents into scopes, and tells each scope what concerns it."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from omp_lsp.engine import Engine
from omp_lsp.server.files.documents import Document, Documents, spelled_path
from omp_lsp.server.scheduling.builder import Builder
from omp_lsp.server.scheduling.jobs import ServerJobs
from omp_lsp.server.scheduling.scope import EditorScope, Services


class Workspace:
    def __init__(self, engine: Engine, documents: Documents, jobs: ServerJobs) -> None:
        self.listeners: list[Callable[[], None]] = []
        """Called in order whenever there may be something new to show."""
        self._documents = documents
        self._context = Services(engine, documents, jobs, self._scope_changed, {})
        self._builders: dict[EditorScope, Builder] = {}
        self._homes: dict[Path, Path] = {}
        """The workspace folder of each open document that has one."""

    def __iter__(self) -> Iterator[EditorScope]:
        return iter(self._builders)

    def builder(self, scope: EditorScope) -> Builder:
        return self._builders[scope]

    def owner(self, path: Path) -> EditorScope | None:
        return next((scope for scope in self if path in scope.focus), None)

    def configure(self, options: Mapping[str, object]) -> None:
        if options != self._context.options:
            self._context.options = options
            for scope, builder in self._builders.items():
                builder.forget()
                scope.invalidate()
            self._notify()

    def folders_changed(self) -> None:
        self._homes = {
            document.path: home for document in self._documents if (home := self._home(document))
        }
        self._regroup()
        self._notify()

    def opened(self, document: Document) -> None:
        self._invalidate(document.path, debounce=False)
        self.folders_changed()

    def edited(self, document: Document) -> None:
        self._invalidate(document.path, debounce=True)
        self._regroup()
        self._notify()

    def saved(self, document: Document, replaced: bool) -> None:
        for scope in self._dependents(document.path):
            # A run under way already has the saved text. But clang names kernels after their
            # file's inode, and fails if that changes between the host's run and the device's.
            if replaced or not scope.busy:
                scope.invalidate()
            self.builder(scope).saved(document)
        self._notify()

    def closed(self, document: Document) -> None:
        if document.edited:
            for builder in self._builders.values():
                builder.outdate({document.path})
        self.opened(document)

    def changed_on_disk(self, scope: EditorScope, paths: set[Path]) -> None:
        # A buffer hides its file.
        paths = {path for path in paths if not self._documents.at(path)}
        if paths and scope in self._builders:
            self.builder(scope).outdate(paths)
            scope.invalidate(debounce=True)
            self._notify()

    def stop(self) -> None:
        self.listeners.clear()
        for scope, builder in self._builders.items():
            builder.forget()
            scope.focus = ()
            scope.invalidate()

    def _dependents(self, path: Path) -> list[EditorScope]:
        return [scope for scope in self if path in scope.focus or path in scope.files]

    def _invalidate(self, path: Path, debounce: bool) -> None:
        for scope in self._dependents(path):
            scope.invalidate(debounce)

    def _scope_changed(self) -> None:
        # Only an analysis tells which outside headers a program includes.
        self._regroup()
        self._notify()

    def _notify(self) -> None:
        for listener in self.listeners:
            listener()

    def _regroup(self) -> None:
        groups = self._groups()
        for target in groups.keys() - {scope.target for scope in self}:
            root = target if target in self._documents.folders else target.parent
            scope = EditorScope(self._context, target, root)
            self._builders[scope] = Builder(self._context, scope)
        for scope in list(self):
            focus = tuple(sorted(groups.get(scope.target, ())))
            if focus != scope.focus:
                scope.focus = focus
                scope.invalidate()
            if scope.target not in groups:
                del self._builders[scope]

    def _groups(self) -> dict[Path, set[Path]]:
        """The open files of each workspace folder and of each lone file."""
        groups: dict[Path, set[Path]] = {folder: set() for folder in self._documents.folders}
        headers = []
        for document in self._documents:
            if document.path in self._homes or not document.is_header:
                target = self._homes.get(document.path, document.path)
                groups.setdefault(target, set()).add(document.path)
            else:
                headers.append(document)
        hosts = [scope for scope in self if groups.get(scope.target)]
        for header in headers:
            host = next((scope for scope in hosts if header.path in scope.files), None)
            # The rest are mostly system headers, opened by a jump to a definition.
            if host or header.first_offload_line:
                groups.setdefault(host.target if host else header.path, set()).add(header.path)
        return groups

    def _home(self, document: Document) -> Path | None:
        """The innermost folder that holds the file, or else a symbolic link to it."""
        spelled = spelled_path(document.uri) or document.path
        link = Path(os.path.realpath(spelled.parent), spelled.name)
        parents = (*document.path.parents, *link.parents)
        return next((parent for parent in parents if parent in self._documents.folders), None)
