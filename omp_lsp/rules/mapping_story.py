"""What the rules about mappings share: the places of a fault, in the order in which it happens."""

from collections.abc import Iterator
from functools import cached_property

from omp_lsp.analysis.data.results import DataConstruct, MapItem, MappingFault, Mistake
from omp_lsp.facts.data_places import DATA_PLACES, DataPlaces, function_of, variable_of
from omp_lsp.facts.fact import Facts
from omp_lsp.model import Related, Span
from omp_lsp.rules.diagnosis import Diagnosis
from omp_lsp.rules.remedies.clauses import remedy_if_drafted, retyped
from omp_lsp.rules.remedies.remedy import Draft, Remedy
from omp_lsp.rules.rule import Rule

_FAILING_ITEM = {
    Mistake.PAST_PRESENT: "this asks for more",
    Mistake.WRONG_WAY: "this puts the host's old values back",
}


class Story:
    def __init__(self, places: DataPlaces, fault: MappingFault) -> None:
        self.places, self.fault = places, fault
        self.access = places.access(fault.access, fault.variable)
        self.written = places.access(fault.written, fault.variable)

    @cached_property
    def name(self) -> str:
        """The variable, as the access that goes wrong names it."""
        fault = self.fault
        mapped = variable_of(fault.mapped) if fault.mapped else ""
        return (self.access and self.access.name) or mapped or fault.variable

    @cached_property
    def varies_by_build(self) -> bool:
        """Another build may use the data otherwise, and need more of a fix than this one."""
        fault, places = self.fault, self.places
        kernels = [each.kernel for each in (fault, *fault.others)]
        return any(map(places.region_varies, filter(None, (fault.writer, *kernels)))) or bool(
            fault.mapped and places.varies_while_mapped(fault.mapped)
        )

    def remedy(self, title: str, edits: Draft) -> tuple[Remedy, ...]:
        return remedy_if_drafted(title, edits, [self.fault.memory])

    def retyping(self, item: MapItem, map_type: str, effect: str) -> tuple[Remedy, ...]:
        title = f"Map `{self.places.spelled(item)}` as `{map_type}`, so that {effect}"
        return self.remedy(title, retyped(self.places, item, map_type))

    def on_access(
        self, rule: Rule, message: str, remedies: tuple[Remedy, ...] = ()
    ) -> Iterator[Diagnosis]:
        """Nothing, if the access is in no file of the user's."""
        if self.access:
            yield self._diagnosis(
                rule, message, self.access.span, self.name, self.access.function, remedies
            )

    def on_write(
        self, rule: Rule, message: str, remedies: tuple[Remedy, ...]
    ) -> Iterator[Diagnosis]:
        if place := self.written:
            yield self._diagnosis(
                rule, message, place.span, self.fault.variable, place.function, remedies
            )

    def on_item(
        self, rule: Rule, item: MapItem, message: str, remedies: tuple[Remedy, ...] = ()
    ) -> Iterator[Diagnosis]:
        if not self.places.sources.is_own(item.directive):
            yield from self.on_access(rule, message)
            return
        span = self.places.item_span(item)
        yield self._diagnosis(rule, message, span, variable_of(item), function_of(item), remedies)

    def on_clause(self, rule: Rule, span: Span, item: MapItem, message: str) -> Diagnosis:
        """For a data-sharing clause that keeps a kernel from the mapped item."""
        return self._diagnosis(rule, message, span, variable_of(item), function_of(item), ())

    def _diagnosis(
        self,
        rule: Rule,
        message: str,
        span: Span,
        subject: str,
        function: str,
        remedies: tuple[Remedy, ...],
    ) -> Diagnosis:
        fault = self.fault
        related = dict.fromkeys(self._steps())
        finding = rule.finding(message, span, related, subject=subject, function=function)
        own = fault.mapped.directive if fault.mapped else None
        return Diagnosis(
            finding, remedies, self.places.kernels(fault.kernel or fault.writer or own)
        )

    def _steps(self) -> Iterator[Related]:
        places, fault = self.places, self.fault
        if fault.mapped:
            how = "implicitly " * fault.mapped.is_implicit
            yield self._item(fault.mapped, f"`{places.spelled(fault.mapped)}` is {how}mapped here")
        elif fault.writer and fault.mistake is Mistake.PASSED_BY_VALUE:
            yield Related(places.sources.directive(fault.writer), "the kernel gets a copy here")
        side = "a kernel" if fault.writer else "the host"
        yield from places.told(self.written, f"{side} writes it here")
        if fault.skipped:
            usual = "this copies nothing, since it is mapped already"
            yield self._item(fault.skipped, _FAILING_ITEM.get(fault.mistake, usual))
        if fault.ended:
            is_own_end = fault.ended.construct is not DataConstruct.EXIT
            yield self._item(
                fault.ended,
                f"it leaves the device {'as this region ends' if is_own_end else 'here'}",
            )
        if fault.kernel and not (fault.mapped and fault.mapped.directive == fault.kernel):
            yield Related(places.sources.directive(fault.kernel), "this kernel is launched")
        side = "the kernel" if fault.kernel else "the host"
        yield from places.told(
            self.access, f"{side} {'writes' if fault.is_write else 'reads'} it here"
        )

    def _item(self, item: MapItem, message: str) -> Related:
        return Related(self.places.item_span(item), message)


def stories(facts: Facts, *mistakes: Mistake) -> Iterator[Story]:
    places = facts[DATA_PLACES]
    return (Story(places, fault) for fault in places.report.faults if fault.mistake in mistakes)
