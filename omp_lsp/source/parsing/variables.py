"""Finds where a file defines a global variable or a static member."""

import re
from collections.abc import Iterator

from omp_lsp.model.patterns import lazy
from omp_lsp.source.lexing.lexer import WORD, Range, closing, flattened, skip_blanks
from omp_lsp.source.lexing.masking import mask
from omp_lsp.source.text import Text, encode

_STRUCTURE = lazy(rb"[;{}(]")
_OPENS_A_SCOPE = lazy(rb'\bnamespace\b[^=]*\Z|\bextern\s*"[ ]*"\s*\Z')
_OPENS_A_BODY = lazy(rb"[^=]*\)[^=]*\Z")
_NO_DEFINITION = lazy(rb"\s*(?:typedef|using)\b|[^={]*\bextern\b[^={]*\Z")


def variable_definitions(text: Text, name: str) -> Iterator[Range]:
    """The statements outside any function or class that may define an unqualified name."""
    masked = mask(text.data)
    declarator = re.compile(rb"(?<!%s)%s\s*(?:[\[=,;({]|\Z)" % (WORD, re.escape(encode(name))))
    in_parentheses = re.compile(rb"[^=]*\(\s*\*[\s\w*]*\b%s\s*[)\[]" % re.escape(encode(name)))
    for start, end in _statements(masked.plain):
        words = masked.plain[start:end]
        flat = flattened(words)
        names_it = declarator.search(re.sub(rb"=[^,]*", b"=", flat)) or in_parentheses.match(words)
        if names_it and not _NO_DEFINITION.match(flat):
            yield skip_blanks(masked.attributed, start), end


def has_neighbours(text: Text, definition: Range) -> bool:
    """Whether the statement declares several names."""
    return b"," in flattened(mask(text.data).plain[slice(*definition)])


def _statements(code: bytes) -> Iterator[Range]:
    start = offset = 0
    while mark := _STRUCTURE.search(code, offset):
        here, offset = mark.span()
        if mark[0] == b";":
            yield start, offset
        elif mark[0] != b"}" and not (mark[0] == b"{" and _OPENS_A_SCOPE.search(code, start, here)):
            offset = closing(code, here)
            head = re.sub(rb"\boperator\s*[^\s\w(]+", b"", flattened(code[start:here]))
            if mark[0] == b"(" or not _OPENS_A_BODY.match(head):
                continue
        start = offset
