"""`section-bounds`: a kernel leaves the mapped section, or a section leaves its allocation."""

from collections.abc import Iterator

from omp_lsp.analysis.data.results import Mistake
from omp_lsp.facts.data_places import DATA_PLACES
from omp_lsp.facts.fact import Facts
from omp_lsp.model import Aspect, Severity
from omp_lsp.rules.diagnosis import Diagnosis
from omp_lsp.rules.mapping_story import stories
from omp_lsp.rules.rule import Rule


def check(facts: Facts) -> Iterator[Diagnosis]:
    for story in stories(
        facts, Mistake.PAST_SECTION, Mistake.PAST_ALLOCATION, Mistake.PAST_PRESENT
    ):
        fault, item = story.fault, story.fault.mapped
        sizes = " (to byte {} of {})".format(*fault.sizes) if fault.sizes else ""
        section = f"`{story.places.spelled(item) if item else story.name}`"
        if fault.mistake is Mistake.PAST_ALLOCATION:
            message = (
                f"{section} goes past its allocation{sizes}, so it covers other data's memory; a "
                "section's length counts elements"
            )
        elif fault.mistake is Mistake.PAST_PRESENT:
            message = (
                f"{section} is mapped, and a later item asks for more of it{sizes}, which the "
                "runtime refuses; map all of it from the start"
            )
        else:
            message = (
                f"a kernel {'writes' if fault.is_write else 'reads'} outside {section}{sizes}, in "
                "memory that is not this array's; widen the section, or shorten the loop"
            )
        yield from story.on_item(RULE, item, message) if item else story.on_access(RULE, message)


RULE = Rule(
    "section-bounds", Severity.WARNING, needs=(DATA_PLACES,), check=check, covers=Aspect.MAPPINGS
)
