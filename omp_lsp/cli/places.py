"""Spans as a reader is told them: short paths, and columns in characters."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

from omp_lsp.disk.paths import repository_of
from omp_lsp.disk.reading import read_disk
from omp_lsp.model import Report, Span
from omp_lsp.source.text import Encoding, Text

_CHECKOUTS = ("GITHUB_WORKSPACE", "CI_PROJECT_DIR")


class Places:
    def __init__(
        self, root: Path, read: Callable[[Path], bytes] = read_disk, base: Path | None = None
    ) -> None:
        self.root = root
        """The working folder, on which a finding about no file stands."""
        self.base = base or root
        """The folder that names start from."""
        self._read = read
        self.text = cache(lambda path: Text(read(path)))
        self._names = {root: "."}

    def in_repository(self, report: Report) -> "Places":
        """With names that start from the repository's root, where a CI service looks for them."""
        # A build folder may lie outside the checkout, and then only the sources lead to it.
        sources = (site.span.path for kernel in report.kernels for site in kernel.sites)
        files = dict.fromkeys((self.root, *sources, *(f.span.path for f in report.findings)))
        top = next(filter(None, map(repository_of, files)), None)
        # A CI job whose image has no git gets the files without a `.git`.
        named = (os.path.realpath(os.environ[name]) for name in _CHECKOUTS if os.environ.get(name))
        top = top or next((each for each in named if self.root.is_relative_to(each)), None)
        return Places(self.root, self._read, Path(top) if top else None)

    def name(self, path: Path) -> str:
        """Relative to `base`, unless the two share only the top of the disk."""
        if path not in self._names:
            near = path.is_relative_to(self.base) or path.parts[:2] == self.base.parts[:2]
            name = os.path.relpath(path, self.base) if near else str(path)
            # A line of a GitHub log that starts with `::` is a command.
            self._names[path] = f"./{name}" if name.lstrip().startswith("::") else name
        return self._names[path]

    def start(self, span: Span) -> tuple[int, int]:
        return self._position(span.path, span.line, span.column)

    def end(self, span: Span) -> tuple[int, int]:
        return max(self.start(span), self._position(span.path, span.end_line, span.end_column))

    def has_lines(self, span: Span) -> bool:
        """False for a folder or a missing file, where a line number would mean nothing."""
        return span.line > 1 or bool(self.text(span.path).data)

    def label(self, span: Span) -> str:
        if not self.has_lines(span):
            return self.name(span.path)
        line, column = self.start(span)
        return f"{self.name(span.path)}:{line}:{column}"

    def line_label(self, span: Span) -> str:
        return f"{self.name(span.path)}:{span.line}"

    def _position(self, path: Path, line: int, column: int) -> tuple[int, int]:
        text, line = self.text(path), max(line, 1)
        if not text.data:
            return line, max(column, 1)
        return line, text.to_units(line, column, Encoding.UTF32) + 1
