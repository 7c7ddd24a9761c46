"""`#pragma omp assumes` and the blocks of `#pragma omp begin assumes`."""

from dataclasses import dataclass, replace
from functools import lru_cache

from omp_lsp.model.patterns import lazy
from omp_lsp.source.lexing.lexer import Pragma, Range, closing, lex, pragmas
from omp_lsp.source.lexing.masking import mask

_ASSUMES = lazy(rb"\s*omp\s+(?:(begin|end)\s+)?assumes\b")
_CLAUSE = lazy(rb"\w+(\s*\()?")
_STANDARD = ("no_openmp", "no_openmp_routines", "no_openmp_constructs", "no_parallelism")


@dataclass(frozen=True, slots=True)
class Block:
    begin: Pragma
    end: Pragma | None
    clauses: tuple[Range, ...]
    is_global: bool
    """`#pragma omp assumes`, which covers the declarations before it too."""

    def holds(self, offset: int) -> bool:
        inside = self.begin.end <= offset and (self.end is None or offset < self.end.start)
        return self.is_global or inside


def clause_meaning(clause: str) -> str | None:
    """The name that a clause has in the IR; None for `holds(...)` and the others with none."""
    if "(" in clause:
        return None
    if clause.startswith("ext_"):
        return "ompx_" + clause.removeprefix("ext_")
    return f"omp_{clause}" if clause in _STANDARD else clause


def is_known(clause: str) -> bool:
    """Clang drops any other clause, with a warning."""
    return clause.startswith("ext_") or clause in _STANDARD


def clause_for(name: str) -> str:
    if name.removeprefix("omp_") in _STANDARD:
        return name.removeprefix("omp_")
    return "ext_" + name.removeprefix("ompx_").removeprefix("omp_")


@lru_cache(maxsize=32)
def blocks(data: bytes) -> tuple[Block, ...]:
    """A file's `assumes` pragmas and blocks, the outer ones first."""
    found: list[Block] = []
    unclosed: list[int] = []
    for pragma in pragmas(data):
        directive = _ASSUMES.match(pragma.words)
        if not directive or mask(data).live[pragma.start] == ord(" "):
            continue
        if directive[1] != b"end":
            if directive[1] and not pragma.in_macro:
                unclosed.append(len(found))
            clauses = _clauses(pragma, directive.end())
            found.append(Block(pragma, None, clauses, is_global=not directive[1]))
        elif unclosed and not pragma.in_macro:
            index = unclosed.pop()
            found[index] = replace(found[index], end=pragma)
    return tuple(found)


def has_include(data: bytes, block: Block) -> bool:
    """Whether the block also covers declarations of other files."""
    directives = lex(data).directives
    return any(each.keyword == b"include" and block.holds(each.start) for each in directives)


def _clauses(pragma: Pragma, offset: int) -> tuple[Range, ...]:
    found = []
    while clause := _CLAUSE.search(pragma.words, offset):
        offset = closing(pragma.words, clause.start()) if clause[1] else clause.end()
        found.append((pragma.words_start + clause.start(), pragma.words_start + offset))
    return tuple(found)
