"""The remedy for a copy in every step: a `target data` region around the loop's statement."""

import re

from omp_lsp.analysis.data.results import NeedlessCopy
from omp_lsp.facts.data_places import DataPlaces
from omp_lsp.rules.remedies import clauses
from omp_lsp.rules.remedies.remedy import Remedy
from omp_lsp.source.directives.host_statements import HostStatement, beside_the_steps
from omp_lsp.source.directives.statements import directives_in, plain_code
from omp_lsp.source.directives.variables import (
    has_conditional_use,
    may_change,
    mentions_of,
    names_in,
)
from omp_lsp.source.editing.lines import lines_before
from omp_lsp.source.text import encode

_LOOPS = (b"for", b"while", b"do")
_LEAVES_A_REGION = re.compile(rb"\b(?:throw|longjmp|co_await|co_yield)\b")
"""The compiler itself rejects a `return` or a `goto` that does."""
_CALL = re.compile(rb"\b(?!(?:if|for|while|sizeof|f?printf|f?puts|exit|abort)\b)\w+\s*\(")


def keep_on_device(places: DataPlaces, copy: NeedlessCopy) -> tuple[Remedy, ...]:
    item, written = copy.item, places.written(copy.item)
    section = written.item.text if written else item.name
    is_named = written or (item.is_implicit and section.isidentifier())
    found = places.statement(copy.loop) if copy.loop and copy.is_in_loop_function else None
    if not (found and is_named) or clauses.device_clauses(places, item) != "":
        return ()
    path, loop = found
    data = places.sources.text(path).data
    uses = (places.offset(frame) for frame in copy.other_uses)
    if any(own == path and loop.top <= offset < loop.end for own, offset in uses):
        return ()
    if not _can_enclose(data, loop, section, copy):
        return ()
    words = f"target data map({'tofrom' if copy.device_writes else 'to'} : {section})"
    line = lines_before(data, loop.top, [encode(f"#pragma omp {words}")])
    return clauses.remedy_if_drafted(
        f"Put `{words}` around the loop, so that it is copied once and not in every step",
        clauses.draft(places, path, [line]),
        copy.memory,
        "no other build or caller uses it on the host while the loop runs",
    )


def _can_enclose(data: bytes, loop: HostStatement, section: str, copy: NeedlessCopy) -> bool:
    """What the text shows of the statement, beyond the accesses that were followed."""
    whole, code, names = (loop.top, loop.end), plain_code(data), names_in(section)
    if loop.keyword(data) not in _LOOPS or _LEAVES_A_REGION.search(code, *whole):
        return False
    # The section is now evaluated before the loop, so it must mean the same there.
    if "(" in section or any(may_change(data, whole, name) for name in names):
        return False
    # The region may end while such a kernel still runs.
    if any(each.named("nowait") for each in directives_in(data, whole)):
        return False
    if has_conditional_use(data, whole, names[0], loop.start):
        return False
    return not any(
        mentions_of(data, part, names[0]) or (copy.escapes and _CALL.search(code, *part))
        for part in beside_the_steps(data, loop)
    )
