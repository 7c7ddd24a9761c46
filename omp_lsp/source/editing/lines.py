"""Puts preprocessor lines around a declaration, and takes them out again without a trace."""

from collections.abc import Sequence

from omp_lsp.model.patterns import lazy
from omp_lsp.source.editing.rewrite import Change
from omp_lsp.source.lexing.lexer import (
    Range,
    indentation,
    lex,
    line_end,
    line_start,
    newline_near,
    pragmas,
    skip_blanks,
    skip_blanks_back,
)
from omp_lsp.source.lexing.masking import mask
from omp_lsp.source.text import BOM

# A directive needs a line of its own. This says that one line was cut in two to make room.
_SPLIT = b" /* splits a line */"
# These apply to the declaration right after them, and allow no other pragma in between.
_ATTACHED = lazy(rb"\s*(?:omp\s+declare\s+(?:simd|variant)|acc\s+routine)\b")
_COMPILER_TEST = lazy(rb"__clang|_OPENMP|__has_\w*attribute")


def is_first_on_line(data: bytes, offset: int) -> bool:
    code = lex(data).code
    return not code[line_start(code, offset) : offset].strip()


def lines_before(data: bytes, offset: int, lines: Sequence[bytes]) -> Change:
    newline, indent = newline_near(data, offset), indentation(data, offset)
    if not is_first_on_line(data, offset):
        return _splitting(data, offset, lines)
    start = line_start(lex(data).code, offset) or len(BOM) * data.startswith(BOM)
    return start, start, b"".join(indent + line + newline for line in lines)


def lines_after(data: bytes, offset: int, lines: Sequence[bytes], indent: bytes) -> Change:
    code = lex(data).code
    end = line_end(code, offset)
    if code[offset:end].strip():
        return _splitting(data, offset, lines)
    return end, end, b"".join(newline_near(data, end) + indent + line for line in lines)


def lines_at_top(data: bytes, use: int, lines: Sequence[bytes]) -> Change:
    """A paragraph after the include guard and the includes, compiled whenever `use` is."""
    masked = mask(data)
    first_token = skip_blanks(masked.attributed, 0)
    last = None
    for each in lex(data).directives:
        words = masked.live[each.rest : each.end].split()
        if each.start > first_token or (each.keyword == b"pragma" and words != [b"once"]):
            break
        holds = set(masked.around(each.end + 1)) <= set(masked.around(use))
        if holds and each.keyword in (b"include", b"define", b"pragma", b"endif"):
            last = each
    if last:
        end = line_end(lex(data).code, last.end)
        below = end + len(newline_near(data, end))
        gap = [b""] * bool(data[below : line_end(data, below)].strip())
        return lines_after(data, last.end, [b"", *lines, *gap], b"")
    start = _above_comments(data, skip_blanks(lex(data).code, 0))
    return lines_before(data, start, [*lines, b""])


def _splitting(data: bytes, offset: int, lines: Sequence[bytes]) -> Change:
    newline, indent = newline_near(data, offset), indentation(data, offset)
    inserted = b"".join(newline + indent + line for line in lines)
    return offset, offset, inserted + _SPLIT + newline + indent


def enclosure(data: bytes, start: int, end: int) -> Range | None:
    """A declaration with all that must stay next to it; None when an `#if` cuts through it."""
    masked, code = mask(data), lex(data).code
    while (opened := masked.around(start)) != (closed := masked.around(end - 1)):
        if len(opened) >= len(closed):
            # As with `extern "C"` in an `#ifdef __cplusplus` of its own.
            outside = opened[0][0].lines[0].start
            skipped, start = masked.plain[outside:start], outside
        else:
            outside = closed[0][0].lines[-1].end
            skipped, end = masked.plain[end:outside], outside + 1
        if skipped.strip():
            return None
    end = skip_blanks_back(code, min(end, len(code)))
    for pragma in reversed(pragmas(data)):
        if pragma.end <= start and not pragma.in_macro and _ATTACHED.match(pragma.words):
            first, last = _with_guard(data, pragma.start, pragma.end, any_test=True)
            if last <= start and skip_blanks(code, last) == start:
                start = first
    return _above_comments(data, start), end


def _above_comments(data: bytes, start: int) -> int:
    """A comment right above a declaration documents it, or suppresses a finding on it."""
    code = lex(data).code
    while is_first_on_line(data, start) and (line := line_start(code, start)):
        previous_end = line - (2 if code.endswith(b"\r\n", 0, line) else 1)
        previous = line_start(code, previous_end)
        # A comment at the very top is more likely the file's licence.
        if not previous or code[previous:line].strip() or not data[previous:line].strip():
            break
        start = previous
    return start


def erasure(data: bytes, start: int, end: int) -> Change:
    """Deletes a directive or an attribute, and the guard and the lines that this leaves empty."""
    start, end = _with_guard(data, start, end, any_test=False)
    code = lex(data).code
    first, last = line_start(data, start), line_end(code, end)
    is_directive = data[start] == ord("#")
    if data[first:start].strip() or (data[end:last].strip() and not is_directive):
        if data[end : end + 1] in (b" ", b"\t"):
            return start, end + 1, b""
        touches_word = data[end : end + 1].isalnum() or data[end : end + 1] == b"_"
        return start - (data[start - 1 : start] == b" " and not touches_word), end, b""
    above = first - (2 if data.endswith(b"\r\n", 0, first) else 1)
    has_above = data[first - 1 : first] in (b"\r", b"\n")
    if last == len(data):
        return above if has_above else first, last, b""
    below = last + len(newline_near(data, last))
    if has_above and data[end:last].endswith(_SPLIT) and _can_join(data, above, below):
        indent = indentation(data, start)
        return above, below + len(indent) * data.startswith(indent, below), b""
    return first, below, b""


def _can_join(data: bytes, above: int, below: int) -> bool:
    code = lex(data).code
    upper = line_start(code, above)
    halves = code[upper:above], code[below : line_end(code, below)]
    return b"//" not in data[upper:above] and not any(h.lstrip().startswith(b"#") for h in halves)


def _with_guard(data: bytes, start: int, end: int, *, any_test: bool) -> Range:
    """Widens a range to a conditional that holds nothing else."""
    for conditional, _ in mask(data).around(start)[:1]:
        opening, closing = conditional.lines[0], conditional.lines[-1]
        lexed = lex(data)
        own_end = line_end(lexed.code, end) if lexed.directive_at(start) else end
        rest = data[line_end(lexed.code, opening.end) : start] + data[own_end : closing.start]
        tests_compiler = _COMPILER_TEST.search(data, opening.start, opening.end)
        if not rest.strip() and (any_test or tests_compiler):
            return opening.start, closing.end
    return start, end
