"""`#line` directives, which make the compiler speak of lines that are not the file's own."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from omp_lsp.model.patterns import lazy
from omp_lsp.source.lexing.lexer import lex
from omp_lsp.source.text import Text, decode

_DIRECTIVE = lazy(rb'\n[ \t]*#[ \t]*(?:line[ \t]+)?(\d+)[ \t]*(?:"([^"\n]*)")?')


class NumberedLines(NamedTuple):
    """Lines that are numbered on from one directive."""

    file: str
    """What they claim to be in; empty for the file itself."""
    claimed: int
    first: int
    length: int

    def actual(self, line: int) -> int | None:
        return self.first + line - self.claimed if 0 <= line - self.claimed < self.length else None


_KNOWN: WeakKeyDictionary[Text, tuple[NumberedLines, ...]] = WeakKeyDictionary()


def stretches_of(text: Text) -> tuple[NumberedLines, ...]:
    """Remembered only while the text lives, since each edit makes a new one."""
    if text not in _KNOWN:
        _KNOWN[text] = _stretches(text.data)
    return _KNOWN[text]


def _stretches(data: bytes) -> tuple[NumberedLines, ...]:
    """A file's runs of lines, in order; none for a file with no `#line` directive."""
    found: list[NumberedLines] = []
    file, claimed, first, line, at = "", 1, 1, 0, 0
    if not _DIRECTIVE.search(data := b"\n" + data):
        return ()
    # The lexer's cache would keep the text alive.
    lexed = lex.__wrapped__(data)
    for directive in _DIRECTIVE.finditer(data):
        if not lexed.directive_at(directive.start(1)):
            continue
        line += data.count(b"\n", at, directive.end())
        found.append(NumberedLines(file, claimed, first, line - first))
        file = decode(directive[2]) if directive[2] else file
        claimed, first, at = int(directive[1]), line + 1, directive.end()
    return (*found, NumberedLines(file, claimed, first, data.count(b"\n", at))) if found else ()
