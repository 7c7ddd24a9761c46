"""Reads which warnings `#pragma clang diagnostic` and `#pragma GCC diagnostic` switch off."""

from collections.abc import Collection

from omp_lsp.model.patterns import lazy
from omp_lsp.source.lexing.lexer import lex, pragmas

_SWITCH = lazy(rb'\s*(?:clang|GCC)\s+diagnostic\s+(\w+)[\s\\"]*(?:-W([\w-]+))?')


def is_ignored(data: bytes, offset: int, groups: Collection[bytes]) -> bool | None:
    """For a warning that is in all of these groups. None if the file's pragmas leave it open."""
    states: list[bool | None] = [None]
    for pragma in pragmas(data) if b"diagnostic" in data else ():
        switch = _SWITCH.match(data, pragma.words_start, pragma.end)
        if not switch or pragma.start >= offset or pragma.in_macro:
            continue
        if switch[1] == b"push":
            states.append(states[-1])
        elif switch[1] == b"pop":
            states = states[:-1] or states
        elif switch[2] in groups:
            states[-1] = switch[1] == b"ignored"
    return states[-1]


def is_ignored_for_others(data: bytes, groups: Collection[bytes]) -> bool:
    """Whether it is off for a header that the file includes, or for what follows the file."""
    includes = (each.start for each in lex(data).directives if each.keyword == b"include")
    return any(is_ignored(data, offset, groups) for offset in (*includes, len(data)))
