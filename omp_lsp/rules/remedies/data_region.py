"""The remedy for a copy in every step: a `target data` region around the loop's statement."""

from omp_lsp.analysis.data.results import NeedlessCopy
from omp_lsp.facts.data_places import DataPlaces
from omp_lsp.model.patterns import lazy
from omp_lsp.rules.remedies import clauses
from omp_lsp.rules.remedies.remedy import Remedy
from omp_lsp.source.directives.host_statements import HostStatement, beside_the_steps
from omp_lsp.source.directives.other_builds import VaryingMacros, has_varying_use, varies
from omp_lsp.source.directives.statements import directives_in, plain_code
from omp_lsp.source.directives.variables import (
    may_change,
    mentions_of,
    names_in,
)
from omp_lsp.source.editing.lines import lines_before
from omp_lsp.source.text import encode

_LOOPS = (b"for", b"while", b"do")
_LEAVES_A_REGION = lazy(rb"\b(?:throw|longjmp|co_await|co_yield)\b")
"""The compiler itself rejects a `return` or a `goto` that does."""
_CATCHES = lazy(rb"\b(?:catch|(?:sig|_)?setjmp)\s*\(")
_CALL = lazy(rb"\b(?!(?:if|for|while|sizeof|f?printf|f?puts|exit|abort)\b)\w+\s*\(")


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
    if _may_be_left(places, data, loop) or not _can_enclose(
        data, loop, section, copy, places.macros(path)
    ):
        return ()
    words = f"target data map({'tofrom' if copy.device_writes else 'to'} : {section})"
    line = lines_before(data, loop.top, [encode(f"#pragma omp {words}")])
    return clauses.remedy_if_drafted(
        f"Put `{words}` around the loop, so that it is copied once and not in every step",
        clauses.draft(places, path, [line]),
        copy.memory,
        "no other build or caller uses it on the host during the loop, and it exists even if "
        "the loop runs no step",
    )


def _may_be_left(places: DataPlaces, data: bytes, loop: HostStatement) -> bool:
    """An exception that leaves a data region ends the program, though it is caught further out."""
    code, sources = plain_code(data), places.sources
    if _LEAVES_A_REGION.search(code, loop.top, loop.end):
        return True
    texts = (sources.text(path).data for unit in sources.units for path in unit.files)
    return bool(_CALL.search(code, loop.top, loop.end)) and any(map(_CATCHES.search, texts))


def _can_enclose(
    data: bytes, loop: HostStatement, section: str, copy: NeedlessCopy, macros: VaryingMacros
) -> bool:
    """What the text shows of the statement, beyond the accesses that were followed."""
    whole, code, names = (loop.top, loop.end), plain_code(data), names_in(section)
    if loop.keyword(data) not in _LOOPS:
        return False
    # The section is now evaluated before the loop, so it must mean the same there.
    if "(" in section or any(may_change(data, whole, name) for name in names):
        return False
    # The region may end while such a kernel still runs.
    if any(each.named("nowait") for each in directives_in(data, whole)):
        return False
    if varies(data, whole, macros) or has_varying_use(data, whole, names[0], loop.start, macros):
        return False
    return not any(
        mentions_of(data, part, names[0]) or (copy.escapes and _CALL.search(code, *part))
        for part in beside_the_steps(data, loop)
    )
