"""The comment that suppresses codes on one line: `// omp-lsp: ignore[OMP121, OMP133]`."""

import re
from pathlib import Path

from omp_lsp.model import Edit
from omp_lsp.model.codes import read_code
from omp_lsp.model.patterns import lazy
from omp_lsp.source.lexing.lexer import lex, skip_blanks_back
from omp_lsp.source.text import Text, decode

_IGNORE = lazy(rb"omp-lsp:[ \t]*ignore[ \t]*\[([^\]\r\n]*)\]")


def suppressed(text: Text, line: int) -> frozenset[str]:
    """The codes named on this line, or on a line right above it that holds only a comment."""
    if b"omp-lsp:" not in text.data:
        return frozenset()
    lists = (decode(match[1]) for match in _comments_for(text, line))
    return frozenset(read_code(code) for codes in lists for code in codes.replace(",", " ").split())


def suppress(text: Text, path: Path, line: int, code: str) -> Edit:
    """Adds a code to the line's comment, or adds a comment. No line moves."""
    if existing := _comments_for(text, line):
        match = existing[0]
        listed = match[1].rstrip(b" \t,")
        offset = match.start(1) + len(listed)
        addition = f", {code}" if listed else code
    else:
        offset, addition = _new_comment(text, line, f"omp-lsp: ignore[{code}]")
    return Edit(text.span(path, offset, offset), addition)


def _comments_for(text: Text, line: int) -> list[re.Match[bytes]]:
    lexed = lex(text.data)
    matches = list(_IGNORE.finditer(text.data, *text.bounds(line)))
    start, end = text.bounds(line - 1)
    if not lexed.code[start:end].strip():
        matches += _IGNORE.finditer(text.data, start, end)
    return [match for match in matches if lexed.in_comment(match.start())]


def _new_comment(text: Text, line: int, words: str) -> tuple[int, str]:
    lexed = lex(text.data)
    start, end = text.bounds(line)
    content = text.data[start:end].rstrip()
    continued = content.endswith(b"\\")
    offset = skip_blanks_back(text.data, start + len(content) - continued, start)
    for first, last in lexed.comments:
        is_open = text.data.startswith(b"//", first) or not text.data.endswith(b"*/", first, last)
        if first <= offset < last or (offset == last and is_open):
            # `*/` would end a block comment early, and `/*` inside one draws a warning.
            return offset, f" {words}" if text.data.startswith(b"/*", first) else f" // {words}"
    if lexed.code.count(b'"', 0, offset) % 2 and lexed.code[end : end + 1] == b" ":
        # The line ends inside a string literal, so the comment goes before the code.
        indent = len(content) - len(content.lstrip())
        return start + indent, f"/* {words} */ "
    return offset, f" /* {words} */" if continued else f" // {words}"
