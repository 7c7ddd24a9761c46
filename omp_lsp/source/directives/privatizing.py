"""Finds the data-sharing clause that gives a region its own copy of a variable. It is lexical."""

from omp_lsp.source.directives.clauses import Clause, OmpDirective
from omp_lsp.source.directives.statements import directives_in, region_of
from omp_lsp.source.directives.variables import is_assigned
from omp_lsp.source.lexing.lexer import Range

_OWN_COPY = ("private", "firstprivate")


def privatizing_clause(data: bytes, within: Range, name: str) -> Clause | None:
    """The first in a range whose region assigns the variable, to no effect outside it."""
    for directive in directives_in(data, within):
        clause = _clause_for(directive, name)
        if clause and is_assigned(data, region_of(data, directive), name):
            return clause
    return None


def _clause_for(directive: OmpDirective, name: str) -> Clause | None:
    naming = {c.name: c for c in directive.clauses if any(i.text == name for i in c.items)}
    if not naming.keys().isdisjoint(("shared", "lastprivate", "reduction")):
        return None
    defaults = directive.named("default") + (
        [] if "map" in naming else directive.named("defaultmap")
    )
    implied = (c for c in defaults if any(p.text in _OWN_COPY for p in (*c.modifiers, *c.items)))
    return naming.get("private") or naming.get("firstprivate") or next(implied, None)
