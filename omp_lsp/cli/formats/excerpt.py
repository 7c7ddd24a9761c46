"""One line of source with carets under a span."""

from omp_lsp.cli.places import Places
from omp_lsp.cli.terminal import Style, glyphs, width
from omp_lsp.model import Span
from omp_lsp.source.text import BOM, decode

_TAB = 4
_WIDEST = 120
_CUT = "..."


def excerpt(span: Span, places: Places, style: Style, margin: int) -> tuple[str, str] | None:
    """The line and its carets, cut to fit beside a margin; None when there is no such line."""
    data = places.text(span.path).line(span.line)
    line = decode(data.removeprefix(BOM) if span.line == 1 else data).rstrip(" \t")
    if not line:
        return None
    start = min(places.start(span)[1] - 1, len(line))
    end = places.end(span)[1] - 1 if span.end_line == span.line else len(line)
    room = max(min(style.columns or _WIDEST, _WIDEST) - margin, 30)

    # Only so many characters can show, however long the line is.
    first = max(start - 2 * room, 0)
    shown = _shown(line[first : start + 2 * room], style)
    start, end = start - first, end - first
    left, right = _window(shown, start, end, room)
    before = (_CUT if first + left else "") + "".join(shown[left:start])
    after = "".join(shown[start:right]) + (_CUT if first + right < len(line) else "")
    marked = width("".join(shown[start : min(end, right)]))
    return before + after, " " * width(before) + "^" * max(marked, 1)


def _shown(line: str, style: Style) -> list[str]:
    shown, cells = glyphs(line, style.encoding), 0
    for index, character in enumerate(line):
        if character == "\t":
            shown[index] = " " * (_TAB - cells % _TAB)
        cells += width(shown[index])
    return shown


def _window(shown: list[str], start: int, end: int, room: int) -> tuple[int, int]:
    """The characters to show: the span's start, then the span in context, then more."""
    widths = [width(glyph) for glyph in shown]
    if sum(widths) <= room:
        return 0, len(shown)
    room -= 2 * len(_CUT)
    left = right = start
    for lowest, highest in ((start, start + 8), (start - 8, end + 20), (0, len(shown))):
        while left > max(lowest, 0) and widths[left - 1] <= room:
            left -= 1
            room -= widths[left]
        while right < min(highest, len(shown)) and widths[right] <= room:
            room -= widths[right]
            right += 1
    return left, right
