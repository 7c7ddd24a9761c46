"""`needless-transfer`: a copy that changes nothing, that nothing reads, or that a loop repeats."""

import re
from collections.abc import Iterator

from omp_lsp.analysis.data.results import CopyWaste, DataConstruct, NeedlessCopy
from omp_lsp.facts.data_places import DATA_PLACES, DataPlaces, function_of, variable_of
from omp_lsp.facts.fact import Facts
from omp_lsp.model import Related, Severity
from omp_lsp.rules.diagnosis import Diagnosis
from omp_lsp.rules.remedies import clauses
from omp_lsp.rules.remedies.remedy import Draft, Remedy
from omp_lsp.rules.rule import Rule
from omp_lsp.source.directives import edits
from omp_lsp.source.directives.statements import plain_code
from omp_lsp.source.directives.variables import may_change
from omp_lsp.source.editing.lines import lines_before
from omp_lsp.source.text import encode

_LOOP = re.compile(rb"(?:for|while|do)\b")


def check(facts: Facts) -> Iterator[Diagnosis]:
    places = facts[DATA_PLACES]
    for copy in places.report.needless:
        item = copy.item
        if not places.sources.is_own(item.directive) or item.name == "*this":
            continue
        name = f"`{variable_of(item)}`" + (f" ({copy.size} bytes)" if copy.size else "")
        related = []
        if copy.loop:
            related.append(Related(places.sources.call(copy.loop), "this loop repeats the copy"))
            message = (
                f"{name} is copied in every step of a loop in which the host does not change it; "
                "keep it on the device with a `target data` around the loop"
            )
            title, found = _around_loop(places, copy)
        else:
            way = "to the device" if copy.is_to_device else "back"
            why = (
                "nothing reads that copy"
                if copy.waste is CopyWaste.UNREAD
                else "it has not changed"
            )
            title, found = _without_copy(places, copy)
            message = f"{name} is copied {way}, though {why}; {title[0].lower()}{title[1:]}"
        span = places.item_span(item)
        finding = RULE.finding(
            message, span, related, subject=variable_of(item), function=function_of(item)
        )
        remedies: tuple[Remedy, ...] = (clauses.FewerCopies(title, (found,), _doubt(places, copy)),)
        yield Diagnosis(finding, remedies if found else (), places.kernels(item.directive))


def _doubt(places: DataPlaces, copy: NeedlessCopy) -> str:
    if not copy.is_proven:
        return "no code that could not be followed needs the copy"
    return "no build with other macros needs the copy" * places.data.has_other_builds


def _without_copy(places: DataPlaces, copy: NeedlessCopy) -> tuple[str, Draft]:
    item = copy.item
    if item.construct is DataConstruct.UPDATE:
        written, title = places.written(item), "Leave it out of the update"
        if not written or not written.directive.shows_all_clauses:
            return title, ()
        data, directive = places.sources.text(written.path).data, written.directive
        changes = edits.remove_item(data, directive, written.clause, written.item)
        if sum(len(each.items) for each in directive.named("to", "from")) == 1:
            changes = edits.remove_directive(data, directive)
        return title, clauses.draft(places, written.path, changes)
    kept = "from" * item.copies_out if copy.is_to_device else "to" * item.copies_in
    wanted = kept or ("release" if item.construct is DataConstruct.EXIT else "alloc")
    return f"Map it as `{wanted}`", clauses.retyped(places, item, wanted)


def _around_loop(places: DataPlaces, copy: NeedlessCopy) -> tuple[str, Draft]:
    item, written = copy.item, places.written(copy.item)
    section = written.item.text if written else item.name
    words = f"target data map({'tofrom' if copy.device_writes else 'to'} : {section})"
    title = f"Put `{words}` around the loop"
    found = clauses.host_statement(places, copy.loop) if copy.loop else None
    is_named = written or (item.is_implicit and section.isidentifier())
    if (
        not (found and is_named and copy.is_in_loop_function)
        or clauses.device_clauses(places, item) != ""
    ):
        return title, ()
    path, loop = found
    data = places.sources.text(path).data
    # The section is now evaluated before the loop, so it must mean the same there.
    is_changing = any(may_change(data, loop, each) for each in re.findall(r"[A-Za-z_]\w*", section))
    if is_changing or "(" in section or not _LOOP.match(plain_code(data), loop[0]):
        return title, ()
    line = lines_before(data, loop[0], [b"#pragma omp " + encode(words)])
    return title, clauses.draft(places, path, [line])


RULE = Rule("needless-transfer", Severity.INFO, needs=(DATA_PLACES,), check=check, fix_order=90)
