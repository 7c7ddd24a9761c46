"""Lines, byte offsets and editor columns in one file's bytes."""

from bisect import bisect_right
from enum import StrEnum
from pathlib import Path

from omp_lsp.model import Span
from omp_lsp.model.patterns import lazy

BOM = b"\xef\xbb\xbf"
# Clang and LSP agree on these three line ends. `splitlines` knows more.
_LINE_END = lazy(rb"\r\n|\n|\r")


class Encoding(StrEnum):
    """The unit of a column, by LSP's names. UTF-32 counts characters."""

    UTF8 = "utf-8"
    UTF16 = "utf-16"
    UTF32 = "utf-32"


def decode(data: bytes) -> str:
    """Text that `encode` turns back into the same bytes, whatever they are."""
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _width(character: str, encoding: Encoding) -> int:
    if encoding is Encoding.UTF8:
        return len(encode(character))
    return 2 if encoding is Encoding.UTF16 and ord(character) > 0xFFFF else 1


class Text:
    """A file's bytes, by line and column. A position outside them moves to the nearest inside."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._starts = [0, *(end.end() for end in _LINE_END.finditer(data))]

    @property
    def line_count(self) -> int:
        return len(self._starts)

    def line(self, number: int) -> bytes:
        """The line without its end. The first keeps its byte order mark."""
        if not 1 <= number <= len(self._starts):
            return b""
        end = self._starts[number] if number < len(self._starts) else len(self.data)
        return self.data[self._starts[number - 1] : end].rstrip(b"\r\n")

    def offset(self, line: int, column: int) -> int:
        if line > len(self._starts):
            return len(self.data)
        line = max(line, 1)
        return self._starts[line - 1] + min(max(column - 1, 0), len(self.line(line)))

    def bounds(self, line: int) -> tuple[int, int]:
        """The offsets of a line's start and of its end."""
        start = self.offset(line, 1)
        return start, start + len(self.line(line))

    def position(self, offset: int) -> tuple[int, int]:
        offset = min(max(offset, 0), len(self.data))
        line = bisect_right(self._starts, offset)
        return line, offset - self._starts[line - 1] + 1

    def span(self, path: Path, start: int, end: int) -> Span:
        return Span(path, *self.position(start), *self.position(end))

    def offsets(self, span: Span) -> tuple[int, int]:
        return self.offset(span.line, span.column), self.offset(span.end_line, span.end_column)

    def to_units(self, line: int, column: int, encoding: Encoding) -> int:
        """How many units of the line lie before a byte column. A byte order mark counts none."""
        before = self.line(line)[self._mark(line) : max(column - 1, 0)]
        if before.isascii():
            return len(before)
        return sum(_width(character, encoding) for character in decode(before))

    def from_units(self, line: int, units: int, encoding: Encoding) -> int:
        """The byte column that has so many units before it."""
        column = self._mark(line) + 1
        for character in decode(self.line(line)[column - 1 :]):
            units -= _width(character, encoding)
            if units < 0:
                break
            column += len(encode(character))
        return column

    def _mark(self, line: int) -> int:
        return len(BOM) if line == 1 and self.data.startswith(BOM) else 0
