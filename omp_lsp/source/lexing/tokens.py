"""From the lines and columns of debug information to the exact token.

This runs on every analysis, so it is lexical and never loads a parser.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from omp_lsp.model import Span
from omp_lsp.model.patterns import lazy
from omp_lsp.source.lexing.lexer import (
    IDENTIFIER,
    WORD,
    Range,
    closing,
    lex,
    pragmas,
    skip_blanks,
    skip_blanks_back,
    trimmed,
)
from omp_lsp.source.text import Text, encode

_TOKEN = lazy(rb'%s+|"[ ]*"|<=>|->\*?|<<=?|>>=?|\+\+|--|&&|\|\||::|[-+*/%%&|^!=<>]=|\S' % WORD)
_ARGUMENTS = rb"<(?:[^<>;{}]|<(?:[^<>;{}]|<[^<>;{}]*>)*+>)*+>"
_QUALIFIERS = lazy(
    rb"(?:::\s*)?(?:%s\s*(?:%s\s*)?::\s*(?:template\s+)?)*" % (IDENTIFIER, _ARGUMENTS)
)
_MACRO_CALL = lazy(IDENTIFIER + rb"\s*\(")
_TARGET = rb"\s*target\b(?![\s,]*(?:data|enter|exit|update)\b)"
_TARGET_PRAGMA = lazy(rb"\s*omp\s" + _TARGET)
_TARGET_ATTRIBUTE = lazy(rb"\b(?:__)?directive(?:__)?\s*\(" + _TARGET)
_OPENMP_ATTRIBUTE = lazy(rb"\[\[\s*(?:using\s+)?(?:__)?omp(?:__)?\s*:")
_DIRECTIVE_START = lazy(rb"#|\b_Pragma\b|\[\[")
_NOT_TYPES = frozenset(
    b"return else do case goto sizeof throw new delete co_return co_yield and or not".split()
)
_TYPE_END = lazy(rb"(%s|(?<!-)>)[\s*&(]*\Z" % IDENTIFIER)
_LINES_TO_A_NAME = 4


def token_span(text: Text, path: Path, line: int, column: int) -> Span:
    """The token at a column; the line's text when there is none, or when it opens a directive."""
    start, end = _line(text, line)
    offset = text.offset(line, column)
    if column > 0:
        for token in _TOKEN.finditer(lex(text.data).code, start, end):
            if token.start() <= offset < token.end() and token[0] not in (b"#", b"_Pragma"):
                return text.span(path, *token.span())
    return text.span(path, start, end)


def call_span(text: Text, path: Path, line: int, column: int, name: str | None) -> Span:
    """The callee's token. `name` is its unqualified name, and the column may be 0."""
    found = _callee(text, line, column, name) if name else None
    return text.span(path, *found) if found else token_span(text, path, line, column)


def name_span(text: Text, path: Path, line: int, name: str) -> Span:
    """A function's name on or just after a line; else the line's text."""
    code = lex(text.data).code
    start, end = _line(text, line)
    limit = text.offset(line + _LINES_TO_A_NAME + 1, 1)
    found = name and (_called(code, name, start, limit) or _word(name).search(code, start, end))
    return text.span(path, *(found.span() if found else (start, end)))


def directive_span(text: Text, path: Path, line: int) -> Span:
    """From the `#pragma`, or what stands for it, to the end of the line's code."""
    start, end = _line(text, line)
    opening = _DIRECTIVE_START.search(lex(text.data).code, start, end)
    return text.span(path, opening.start() if opening else start, end)


def variable_span(text: Text, path: Path, from_line: int, name: str) -> Span | None:
    """The name in the first declaration of a local or parameter, at or after a line."""
    uses = _uses(text, from_line, name) if name else ()
    declared = (use for use in uses if _is_declarator(lex(text.data).code, *use))
    return next((text.span(path, *use) for use in declared), None)


def use_span(text: Text, path: Path, from_line: int, name: str) -> Span | None:
    """The first mention of a name in code, at or after a line."""
    return next((text.span(path, *use) for use in _uses(text, from_line, name)), None)


def _uses(text: Text, from_line: int, name: str) -> Iterator[Range]:
    lexed = lex(text.data)
    uses = _word(name).finditer(lexed.code, text.offset(from_line, 1))
    return (use.span() for use in uses if not lexed.directive_at(use.start()))


def target_directives(text: Text, path: Path) -> tuple[Span, ...]:
    """The directives that make a kernel."""
    if b"target" not in text.data:
        return ()
    code = lex(text.data).code
    starts = [each.start for each in pragmas(text.data) if _TARGET_PRAGMA.match(each.words)]
    starts += [
        each.start()
        for each in _OPENMP_ATTRIBUTE.finditer(code)
        if _TARGET_ATTRIBUTE.search(code, each.start(), closing(code, each.start()))
    ]
    return tuple(
        text.span(path, start, _line(text, text.position(start)[0])[1]) for start in sorted(starts)
    )


def _line(text: Text, line: int) -> Range:
    """A physical line's code, without the blanks and comments around it."""
    start, end = text.bounds(line)
    first, last = trimmed(lex(text.data).code, start, end)
    return (first, last) if first < last else trimmed(text.data, start, end)


def _word(name: str, followed_by: bytes = b"") -> re.Pattern[bytes]:
    pieces = re.findall(rb"%s+|\S" % WORD, encode(name))
    spelled = rb"\s*".join(map(re.escape, pieces))
    boundary = rb"(?!%s)" % WORD if pieces and re.match(WORD, pieces[-1]) else b""
    return re.compile(rb"(?<!%s)%s%s%s" % (WORD, spelled, boundary, followed_by))


def _called(code: bytes, name: str, start: int, end: int) -> re.Match[bytes] | None:
    return _word(name, rb"(?=\s*(?:%s\s*)?\)?\s*\()" % _ARGUMENTS).search(code, start, end)


def _callee(text: Text, line: int, column: int, name: str) -> Range | None:
    code = lex(text.data).code
    start, end = _line(text, line)
    if column <= 0:
        found = _called(code, name, start, end) or _word(name).search(code, start, end)
        return found.span() if found else None
    offset = text.offset(line, column)
    qualifiers = _QUALIFIERS.match(code, offset)
    found = _word(name).match(code, qualifiers.end() if qualifiers else offset)
    if not found and (macro := _MACRO_CALL.match(code, offset)):
        # Clang puts a call in a macro's argument at the macro's name.
        found = _called(code, name, macro.end(), min(closing(code, macro.end() - 1), end))
    if not found and code.startswith(b"(", offset):
        found = _word(name).search(code, offset, closing(code, offset))
    return found.span() if found else None


def _is_declarator(code: bytes, start: int, end: int) -> bool:
    """Whether a type comes before this name, or before the list that the name is in."""
    follower = code[skip_blanks(code, end) :][:1]
    if not (follower in b"=;,[({):" or follower == b"_"):
        return False
    before = code[max(start - 400, 0) : start]
    type_end = _TYPE_END.search(before[-120:])
    if type_end:
        between = type_end[0][len(type_end[1]) :].strip()
        # `double (*p)[3]` declares p, but `f(p)` and `f(&p)` do not.
        is_call = b"(" in between and not (between.endswith(b"*") and follower == b")")
        return type_end[1] not in _NOT_TYPES and not is_call
    before = before.rstrip(b" \t\r\n*&")
    if not before.endswith(b","):
        return before.endswith(b")") and skip_blanks_back(code, start) < start
    for nested in (rb"\([^()]*\)", rb"(?<=[=\w])\s*\{[^{};]*\}") * 3:
        before = re.sub(nested, b"", before)
    statement = re.split(rb"[;{}(]", before)[-1]
    return re.search(rb"(?:%s|>)[\s*&]+%s" % (WORD, IDENTIFIER), statement) is not None
