"""Whether a loop can take a directive, and the clauses that its variables then need.

The IR says how a variable is used, through macros and calls too. The text names the variables that
the IR has lost, as it has those that are private already.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from omp_lsp.analysis.parallelism.independence import Independence
from omp_lsp.analysis.parallelism.overlap import Dependence
from omp_lsp.analysis.parallelism.variables import PRIVATE
from omp_lsp.facts.sources import SourceFile, Sources
from omp_lsp.source.directives.clauses import listed_in
from omp_lsp.source.directives.nests import DirectiveNest
from omp_lsp.source.directives.sharing import PRIVATIZING, DataClause
from omp_lsp.source.directives.statements import directives_in, plain_code, region_of
from omp_lsp.source.editing.configurations import expansions
from omp_lsp.source.lexing.lexer import lex
from omp_lsp.source.parsing.loops import (
    Assignment,
    CanonicalHead,
    Stored,
    canonical_head,
    has_side_effect,
    is_arithmetic,
    outer_assignments,
)

_DIRECT = (Stored.WHOLE, Stored.UPDATED, Stored.MEMBER)


class SharedLoop(NamedTuple):
    head: CanonicalHead
    clauses: tuple[DataClause, ...]
    """Those that the loop's own directive lacks."""
    outer_variables: tuple[str, ...]
    """Those that are declared outside the loop, and that it assigns or may assign."""
    is_parsed: bool
    has_plain_bounds: bool
    """Clang's host code counts the iterations of `teams distribute`, so it evaluates them too."""


def shared_loop(
    sources: Sources, unit: SourceFile, data: bytes, nest: DirectiveNest, found: Independence
) -> SharedLoop | None:
    """None where a directive would be rejected or wrong, or needs a clause that we cannot write."""
    head = canonical_head(plain_code(data), nest.loop)
    if head is None or found.dependence > Dependence.UNKNOWN or not found.takes_directive:
        return None
    macros = expansions((sources.text(path).data for path in unit.files), b" ".join(head.operands))
    head = head._replace(operands=(*head.operands, *macros))
    is_plain = all(map(is_arithmetic, head.operands))
    on_device = head.names & nest.items("is_device_ptr", "has_device_addr")
    if any(map(has_side_effect, macros)) or (on_device and not is_plain):
        return None
    parsed = outer_assignments(plain_code(data), nest.loop, unit.language)
    assignments = _unordered(data, nest, parsed or ())
    assigned = {each.variable for each in assignments if each.written in _DIRECT}
    clauses = _clauses(data, nest, found, assignments)
    if clauses is None or (parsed is None and found.unfollowed) or _loses_count(nest, head):
        return None
    assigned |= {clause.variable for clause in clauses} | {each.name for each in found.assigned}
    if head.counter in assigned or not head.names.isdisjoint(assigned):
        return None
    outer = (assigned | found.unfollowed | nest.items("private")) - {"", head.counter}
    named = tuple(sorted(outer | nest.items("lastprivate", "reduction")))
    return SharedLoop(head, tuple(clauses), named, parsed is not None, is_plain)


def _unordered(
    data: bytes, nest: DirectiveNest, assignments: Collection[Assignment]
) -> list[Assignment]:
    """The assignments that no `atomic` directive guards."""
    atomics = [region_of(data, d) for d in directives_in(data, nest.loop) if d.has("atomic")]
    return [a for a in assignments if not any(start <= a.offset < end for start, end in atomics)]


def _loses_count(nest: DirectiveNest, head: CanonicalHead) -> bool:
    """Whether the host may get the counter's last value, as it does from `simd` and from `loop`."""
    if head.declares_counter:
        return False
    last = nest.directives[-1]
    return last.has("simd") or last.has("loop") or head.counter in nest.items("map")


def _clauses(
    data: bytes, nest: DirectiveNest, found: Independence, assignments: Sequence[Assignment]
) -> list[DataClause] | None:
    needs = [each for each in found.assigned if not each.is_declared]
    private = nest.items(*PRIVATIZING)
    clauses = [DataClause(e.clause, e.name, e.operator) for e in needs if e.name and e.clause]
    unlisted = [a for a in assignments if a.variable not in private | {e.name for e in needs}]
    unnamed = [each for each in needs if not each.name]
    if any(each.is_lost for each in needs) or not _are_own(nest, found, assignments):
        return None
    if unnamed and not _are_scratch(nest, [each.clause for each in unnamed], unlisted):
        return None
    has_conditional = any(
        nest.loop[0] < line.start < nest.loop[1] and line.keyword.startswith(b"if")
        for line in lex(data).directives
    )
    # These have no `phi`, so neither the next iteration nor later code reads what they get.
    reset = {each.variable for each in unlisted if each.written is Stored.WHOLE}
    changed = {each.variable for each in unlisted if each.written in _DIRECT}
    if changed - reset or (changed and has_conditional):
        return None
    clauses += (DataClause(PRIVATE, variable) for variable in sorted(reset))
    own = listed_in(nest.directives[len(nest.around) :], *PRIVATIZING)
    return [clause for clause in clauses if clause.variable not in own]


def _are_own(nest: DirectiveNest, found: Independence, assignments: Sequence[Assignment]) -> bool:
    """Whether each thread will have its own of the arrays and structs that the IR has copies of."""
    of_teams = listed_in([each for each in nest.around if each.has("teams")], "firstprivate")
    in_part = {each.variable for each in assignments if each.written is not Stored.WHOLE}
    return found.unfollowed.isdisjoint(of_teams | (in_part - nest.items(*PRIVATIZING)))


def _are_scratch(
    nest: DirectiveNest, needed: Sequence[str | None], unlisted: Sequence[Assignment]
) -> bool:
    """Whether the locals that the loop writes in memory are its own, or private to each iteration.

    A `private` array of a serial loop is neither: it may carry values to the next iteration.
    """
    last = nest.directives[-1]
    is_shared = not nest.in_braces and any(map(last.has, ("distribute", "for", "simd", "loop")))
    return (
        all(clause == PRIVATE for clause in needed)
        and nest.directives[0].has("target")
        and all(each.written is Stored.ELEMENT for each in unlisted)
        and (is_shared or not nest.items("private", "firstprivate"))
    )
