"""Spans as a reader is told them: short paths, and columns in characters."""

import os
from collections.abc import Callable
from pathlib import Path

from omp_lsp.disk.reading import read_disk
from omp_lsp.model import Span
from omp_lsp.source.text import Encoding, Text


class Places:
    def __init__(self, root: Path, read: Callable[[Path], bytes] = read_disk) -> None:
        self.root = root
        self._read = read
        self._texts: dict[Path, Text] = {}
        self._names: dict[Path, str] = {}

    def text(self, path: Path) -> Text:
        if path not in self._texts:
            self._texts[path] = Text(self._read(path))
        return self._texts[path]

    def name(self, path: Path) -> str:
        """Relative to the working folder, unless the two share only the top of the disk."""
        if path not in self._names:
            near = path.is_relative_to(self.root) or path.parts[:2] == self.root.parts[:2]
            name = os.path.relpath(path, self.root) if near else str(path)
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
