"""`host-pointer`: a kernel follows a pointer that still holds an address of the host's."""

from collections.abc import Iterator

from omp_lsp.analysis.data.results import Mistake
from omp_lsp.facts.data_places import DATA_PLACES, variable_of
from omp_lsp.facts.fact import Facts
from omp_lsp.model import Severity
from omp_lsp.rules.diagnosis import Diagnosis
from omp_lsp.rules.mapping_story import Story, stories
from omp_lsp.rules.remedies.clauses import add_map
from omp_lsp.rules.remedies.remedy import Remedy
from omp_lsp.rules.rule import Rule
from omp_lsp.source.directives.variables import loop_length


def check(facts: Facts) -> Iterator[Diagnosis]:
    for story in stories(facts, Mistake.UNMAPPED, Mistake.UNATTACHED):
        fault, name = story.fault, f"`{story.name}`" if story.name else "this"
        section = f"`map({story.name or 'p'}[0 : N])`"
        if fault.mistake is Mistake.UNMAPPED:
            message = (
                f"{name} points at host memory that is not mapped when the kernel runs, so the "
                f"kernel faults; map it with a section, as in {section}"
            )
            yield from story.on_access(RULE, message, _section(story))
        elif fault.pointer_load and not story.places.sources.is_own(fault.pointer_load[0]):
            message = (
                f"{name} is copied to the device without the memory that it points at, so the "
                "kernel follows a host pointer; take a pointer to its elements, and map that"
            )
            yield from story.on_access(RULE, message)
        else:
            holder = f"`{variable_of(fault.mapped)}`" if fault.mapped else "`declare target`"
            message = (
                f"on the device {name} still points at the host, since {holder} brings "
                f"only the pointer, so the kernel faults; map its array too, as in {section}"
            )
            yield from story.on_access(RULE, message, _section(story))


def _section(story: Story) -> tuple[Remedy, ...]:
    """Only where the kernel's own loop gives the length."""
    places, fault, access = story.places, story.fault, story.access
    found = places.directive(fault.kernel) if fault.kernel and fault.covers_loop else None
    if not found or not access or not access.is_indexed or access.calls:
        return ()
    length = loop_length(places.sources.text(found.path).data, found.directive.end)
    if not length or found.directive.named("collapse"):
        return ()
    way = "to" if fault.is_read_only else "tofrom"
    return add_map(places, fault.kernel, f"map({way} : {story.name}[0 : {length}])")


RULE = Rule("host-pointer", Severity.WARNING, needs=(DATA_PLACES,), check=check, fix_order=31)
