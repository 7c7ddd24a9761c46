"""Where the lines of an older text are now."""

from dataclasses import replace
from difflib import SequenceMatcher

from omp_lsp.model import Span
from omp_lsp.source.editing.rewrite import shared_ends
from omp_lsp.source.text import BOM

# Matching runs while a hover waits. Past this, all between the first and last change is dropped.
_MOST_LINES_MATCHED = 2000


class LineMap:
    """Maps an older text's lines to a newer one's. A line that changed maps to none."""

    def __init__(self, old: bytes, new: bytes) -> None:
        self._old_mark = len(BOM) * old.startswith(BOM)
        self._new_mark = len(BOM) * new.startswith(BOM)
        # Each run of kept lines: its first index in the old text and in the new, and its length.
        self._runs = _kept_runs(_lines(old), _lines(new))

    def line(self, number: int) -> int | None:
        for old, new, length in self._runs:
            if old < number <= old + length:
                return number + new - old
        return None

    def span(self, span: Span) -> Span | None:
        line, end_line = self.line(span.line), self.line(span.end_line)
        if line is None or end_line is None:
            return None
        return replace(
            span,
            line=line,
            column=self._column(span.line, line, span.column),
            end_line=end_line,
            end_column=self._column(span.end_line, end_line, span.end_column),
        )

    def _column(self, old_line: int, new_line: int, column: int) -> int:
        return max(column - self._old_mark * (old_line == 1), 1) + self._new_mark * (new_line == 1)


def _lines(data: bytes) -> list[bytes]:
    # Unlike `str`, `bytes` splits at the same three line ends as LSP.
    lines = data.removeprefix(BOM).splitlines()
    return [*lines, b""] if not lines or data.endswith((b"\n", b"\r")) else lines


def _kept_runs(old: list[bytes], new: list[bytes]) -> list[tuple[int, int, int]]:
    head, tail = shared_ends(old, new)
    runs = [(0, 0, head), (len(old) - tail, len(new) - tail, tail)]
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if max(len(old), len(new)) <= _MOST_LINES_MATCHED:
        blocks = SequenceMatcher(None, old, new).get_matching_blocks()
        runs += [(head + block.a, head + block.b, block.size) for block in blocks]
    return runs
