"""The directives that a file starts with, which a precompiled header can stand in for."""

from collections.abc import Iterator
from typing import NamedTuple

from omp_lsp.model.patterns import lazy
from omp_lsp.source.lexing.lexer import Directive, included_header, lex, skip_blanks

_OPENING = (b"if", b"ifdef", b"ifndef")
_PLAIN = (b"define", b"undef", b"elif", b"elifdef", b"elifndef", b"else", b"error", b"warning")
_OF_ITS_FILE = lazy(rb"__(has_include|has_embed|LINE__|FILE__|FILE_NAME__|INCLUDE_LEVEL__)")
_GUARD = lazy(
    rb"#[ \t]*pragma[ \t]+once\b"
    rb"|#[ \t]*ifndef[ \t]+(\w+_(?:H|HH|HPP|HXX|INCLUDED)_*)\s+#[ \t]*define[ \t]+\1[ \t]*\r?\n"
)


class LeadingLine(NamedTuple):
    text: bytes
    """With no comment after it."""
    header: tuple[str, bool] | None
    """For an `#include`: the name, and whether it is in quotes."""
    end: int
    can_end: bool
    """It completes an `#include`, and no `#if` is open after it."""


def prologue(data: bytes, past_guard: bool = False) -> Iterator[LeadingLine]:
    """Up to the first code, or the first directive that means something else in another file."""
    code, depth, includes = lex(data).code, 0, False
    guard = _GUARD.match(code, skip_blanks(code, 0)) if past_guard else None
    for line in _directives_from(data, guard.end() if guard else 0):
        header = included_header(data, line) if line.keyword == b"include" else None
        is_known = header or line.keyword in (*_OPENING, *_PLAIN, b"endif")
        # A macro's body is expanded where it is used, so only a test can depend on its own file.
        if not is_known or (
            line.keyword != b"define" and _OF_ITS_FILE.search(code, line.rest, line.end)
        ):
            return
        depth += (line.keyword in _OPENING) - (line.keyword == b"endif")
        includes = includes or header is not None
        if depth < 0:
            return
        yield LeadingLine(data[line.start : line.end], header, line.end, includes and not depth)
        includes = includes and depth > 0


def _directives_from(data: bytes, offset: int) -> Iterator[Directive]:
    lexed = lex(data)
    while line := lexed.directive_at(skip_blanks(lexed.code, offset)):
        yield line
        offset = line.end
