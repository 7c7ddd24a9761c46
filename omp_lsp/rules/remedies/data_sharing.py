"""The clauses that end a race on a variable: a copy for each thread, or a `reduction`.

Each takes the directives from the kernel's down to the write, and gives a title and its changes.
"""

import re
from collections.abc import Sequence

from omp_lsp.analysis.data.results import OwnCopy, ScratchUse
from omp_lsp.source.directives import edits
from omp_lsp.source.directives.clauses import OmpDirective
from omp_lsp.source.directives.statements import region_of
from omp_lsp.source.directives.variables import is_used_after, reduction_operator
from omp_lsp.source.editing.rewrite import Change


def names_variable(directive: OmpDirective, clauses: Sequence[str], name: str) -> bool:
    items = (item.text for clause in directive.named(*clauses) for item in clause.items)
    return any(re.match(rf"{re.escape(name)}\s*(\[|$)", item) for item in items)


def privatize(
    data: bytes, around: Sequence[OmpDirective], name: str, use: ScratchUse
) -> tuple[str, list[Change]]:
    teams = _forking(around)
    if not teams:
        return "", []
    directive, kernel_end = teams[-1], region_of(data, around[0])[1]
    is_result = use.is_mapped and (not use.is_local or is_used_after(data, kernel_end, name))
    keeps_last = use.is_read_later or is_result
    needs = {use.own_copy, use.for_last_value} if keeps_last else {use.own_copy}
    is_loop = directive.has("for") or directive.has("distribute")
    # Each level would have to hand the last value on to the next.
    can_keep_last = is_loop and not (is_result and len(teams) > 1)
    if OwnCopy.IMPOSSIBLE in needs or (keeps_last and not can_keep_last):
        return "", []
    kinds, effect = [], "each thread has its own"
    if OwnCopy.OLD_VALUE in needs:
        kinds.append("firstprivate")
        effect += ", with the old value"
    if keeps_last:
        kinds.append("lastprivate")
        effect += ", and the last iteration's is kept"
    clause = " ".join(f"{kind}({name})" for kind in kinds or ["private"])
    replaced = ["shared"] if "lastprivate" in kinds else ["shared", "map"]
    return f"Add `{clause}`, so that {effect}", _with_clause(
        data, directive, clause, name, replaced
    )


def reduce(
    data: bytes, around: Sequence[OmpDirective], name: str, use: ScratchUse
) -> tuple[str, list[Change]]:
    teams = _forking(around)
    # The variable may be declared under one of the outer directives.
    found = ((n, reduction_operator(data, region_of(data, d), name)) for n, d in enumerate(teams))
    first, operator = next((pair for pair in found if pair[1]), (0, None))
    if not operator or use.is_rounded:
        return "", []
    clause, kernel = f"reduction({operator} : {name})", around[0]
    lacking = [each for each in teams[first:] if not names_variable(each, ["reduction"], name)]
    changes = [c for each in lacking for c in _with_clause(data, each, clause, name, ["shared"])]
    title = f"Add `{clause}`"
    # Only a `reduction` on the `target` directive itself brings the result back.
    is_outer = bool(reduction_operator(data, region_of(data, kernel), name))
    is_passed = is_outer and not use.is_mapped and kernel not in teams
    if is_passed and not names_variable(kernel, ["private", "firstprivate"], name):
        changes += edits.add_clause(data, kernel, f"map(tofrom : {name})")
        title += f" and `map(tofrom : {name})`"
    return f"{title}, so that no update is lost", changes


def _forking(around: Sequence[OmpDirective]) -> list[OmpDirective]:
    return [each for each in around if each.has("teams") or each.has("parallel")]


def _with_clause(
    data: bytes, directive: OmpDirective, clause: str, name: str, replaced: Sequence[str]
) -> list[Change]:
    changes = edits.add_clause(data, directive, clause)
    for old in directive.named(*replaced):
        for item in old.items:
            if item.text.partition("[")[0].strip() == name:
                changes += edits.remove_item(data, directive, old, item)
    return changes
