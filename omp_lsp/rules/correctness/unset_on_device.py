"""`unset-on-device`: a read of device memory that nothing has copied in or written."""

from collections.abc import Iterator

from omp_lsp.analysis.data.results import Mistake
from omp_lsp.facts.data_places import DATA_PLACES, variable_of
from omp_lsp.facts.fact import Facts
from omp_lsp.model import Severity
from omp_lsp.rules.diagnosis import Diagnosis
from omp_lsp.rules.mapping_story import stories
from omp_lsp.rules.remedies.clauses import change_type
from omp_lsp.rules.rule import Rule


def check(facts: Facts) -> Iterator[Diagnosis]:
    for story in stories(facts, Mistake.NOT_COPIED_IN, Mistake.COPIED_BACK_UNSET):
        if (item := story.fault.mapped) is None:
            continue
        name = variable_of(item) if story.places.written(item) else story.name
        if story.fault.mistake is Mistake.NOT_COPIED_IN:
            what = (
                f"a kernel reads `{name}`, which nothing has copied in or written, and gets garbage"
            )
        else:
            what = (
                f"`{name}` is copied back with bytes that no kernel has written, and that garbage "
                "is then read"
            )
        wanted = "tofrom" if item.copies_out else "to"
        if item.copies_in:
            yield from story.on_item(RULE, item, f"{what}; map all that is read as `{wanted}`")
        else:
            remedies = change_type(story.places, item, wanted)
            yield from story.on_item(RULE, item, f"{what}; map it as `{wanted}`", remedies)


RULE = Rule("unset-on-device", Severity.WARNING, needs=(DATA_PLACES,), check=check, fix_order=33)
