"""Rewrites a nest of directives so that it shares its loop out."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from omp_lsp.source.directives.clauses import OmpDirective
from omp_lsp.source.directives.edits import add_clause, remove_clause, rename_directive
from omp_lsp.source.directives.nests import DirectiveNest
from omp_lsp.source.editing.lines import lines_before
from omp_lsp.source.editing.rewrite import Change
from omp_lsp.source.lexing.lexer import indentation, line_start
from omp_lsp.source.text import encode

_DATA_SHARING = ("private", "firstprivate", "lastprivate", "reduction", "linear")


class DataClause(NamedTuple):
    """One variable, in a clause such as `private(t)` or `reduction(+ : sum)`."""

    name: str
    variable: str
    operator: str = ""


class Rewriting(NamedTuple):
    directive: str
    """The name that the loop's own directive gets, with the clauses that are new."""
    changes: tuple[Change, ...]


def share_loop(
    data: bytes, nest: DirectiveNest, constructs: Sequence[str], needed: Sequence[DataClause]
) -> Rewriting | None:
    """Makes the nest's names add up to `constructs`, by renaming its last directive or adding one.

    None where that would take more, or where a macro hides a part of a directive.
    """
    kept = nest.directives if nest.in_braces else nest.directives[:-1]
    own = None if nest.in_braces else nest.directives[-1]
    given = [word.text for each in kept for word in each.words]
    missing = list(constructs[len(given) :])
    if given != list(constructs[: len(given)]) or not missing:
        return None
    if not all(each.shows_all_clauses for each in nest.directives):
        return None
    name = " ".join(missing + ["simd"] * bool(own and own.has("simd")))
    written = list(_written(own)) if own else []
    if not own:
        # The loop's threads would share what was private to the one thread that ran it.
        needed = [*needed, *(c for each in kept for c in _written(each) if c.name == "private")]
    clauses = _spelled(needed, written)
    if own:
        changes = rename_directive(data, own, name)
        changes += add_clause(data, own, clauses, len(name) - len(own.name)) if clauses else ()
        changes += (
            change for each in own.named("bind") for change in remove_clause(data, own, each)
        )
    else:
        changes = [_new_directive(data, nest, f"{name} {clauses}".strip())]
    # The teams' partial results are combined only by a clause on `teams` itself.
    reductions = [each for each in (*written, *needed) if each.name == "reduction"]
    for teams in (each for each in kept if each.has("teams")):
        if more := _spelled(reductions, list(_written(teams))):
            changes += add_clause(data, teams, more)
    return Rewriting(f"{name} {clauses}".strip(), tuple(changes))


def _written(directive: OmpDirective) -> Iterator[DataClause]:
    for clause in directive.named(*_DATA_SHARING):
        operator = clause.modifiers[-1].text if clause.modifiers else ""
        yield from (DataClause(clause.name, item.text, operator) for item in clause.items)


def _spelled(needed: Sequence[DataClause], written: Sequence[DataClause]) -> str:
    """The clauses for the variables that have none yet."""
    known = {each.variable for each in written}
    lists: dict[tuple[str, str], list[str]] = {}
    for name, variable, operator in sorted(set(needed)):
        if variable not in known:
            lists.setdefault((name, operator), []).append(variable)
    return " ".join(
        f"{name}({operator and f'{operator} : '}{', '.join(variables)})"
        for (name, operator), variables in lists.items()
    )


def _new_directive(data: bytes, nest: DirectiveNest, words: str) -> Change:
    """It starts in the first column if the directive above it does."""
    loop, line = nest.loop[0], b"#pragma omp " + encode(words)
    start, end, text = lines_before(data, loop, [line])
    if start == line_start(data, loop) and not indentation(data, nest.directives[-1].start):
        text = text.lstrip(b" \t")
    return start, end, text
