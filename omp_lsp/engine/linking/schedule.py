"""Which links an analysis needs, and how they are shared out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from omp_lsp.engine.compiling import compiles
from omp_lsp.engine.compiling.component import Component, Member
from omp_lsp.engine.compiling.images import Image
from omp_lsp.engine.linking import links
from omp_lsp.engine.linking.links import Outcome
from omp_lsp.engine.linking.passes import file_passes
from omp_lsp.engine.run import Run
from omp_lsp.ir.places import file_key
from omp_lsp.model import UserError
from omp_lsp.toolchain.cache import key

LINK_BATCH = 24
"""Files in one link. `openmp-opt` grows faster than its input, so unrelated files link apart."""


@dataclass(frozen=True, eq=False)
class NeededLink:
    """Files whose verdicts wait for a link: a small program, or a component of a large one."""

    image: Image
    components: Sequence[Component]
    """The components whose verdict only this link can settle."""
    members: Sequence[Member]
    is_whole: bool
    """It holds all of the program's files that are under LTO."""
    key: str

    def cached_outcome(self, run: Run) -> Outcome | None:
        stored: Callable[[], Outcome | None] = partial(run.tools.cache.get, self.key)
        return self.components[0].remember("outcome", self.key, stored)


def needed_links(run: Run, image: Image, every_link: bool) -> Iterator[NeededLink]:
    under_lto = (component for component in image.components if component.in_link)
    needed = [each for each in under_lto if every_link or file_passes(run, each).needs_link]
    if not needed or not image.can_link or (level := image.level) == 0:
        return
    members = [member for member in image.in_link if member.compiled.has_device_code]
    whole = len(members) <= LINK_BATCH or any(each.shares_runtime_code for each in needed)
    groups = [(needed, members)]
    if not whole:
        groups = [([each], [each.members[n] for n in each.in_link]) for each in needed]
    apart = tuple(m.compiled.key for m in image.members if not m.job.plan.lto)
    setting = key(links.linker_identity(members[0].job.plan), level, apart, whole)
    for components, own in groups:
        name = key("outcome", setting, [member.compiled.key for member in own])
        yield NeededLink(image, components, own, whole, name)


def settle(run: Run, pending: Sequence[NeededLink]) -> dict[NeededLink, Outcome | UserError]:
    """Programs with the same device code share one link."""
    batches = list(_batches([*{each.key: each for each in pending}.values()]))
    settled: dict[str, Outcome | UserError] = {}
    outcomes = run.each("Linking", batches, lambda batch: _link(run, batch))
    for batch, outcome in zip(batches, outcomes, strict=True):
        for each in batch:
            settled[each.key] = outcome
            if isinstance(outcome, Outcome):
                settled[each.key] = outcome if each.is_whole else _share(outcome, each.members)
                if not outcome.is_partial:
                    run.tools.cache.put(each.key, settled[each.key])
    return {each: settled[each.key] for each in pending}


def _batches(pending: Sequence[NeededLink]) -> Iterator[list[NeededLink]]:
    """Each link pays for the runtime, so small components share one."""
    batch: list[NeededLink] = []
    for each in pending:
        size = sum(len(other.members) for other in (*batch, each))
        if batch and (each.image is not batch[0].image or size > LINK_BATCH):
            yield batch
            batch = []
        batch.append(each)
    if batch:
        yield batch


def _link(run: Run, batch: Sequence[NeededLink]) -> Outcome:
    members = [member for each in batch for member in each.members]
    inputs = (compiles.optimized_bitcode(run, m.job, m.compiled) for m in members)
    return links.outcome_of(run, links.link_of(batch[0].image, members), inputs)


def _share(outcome: Outcome, members: Sequence[Member]) -> Outcome:
    """The part of a link's outcome that concerns these files."""
    symbols = {symbol for member in members for symbol in member.compiled.module.functions}
    files = {file_key(str(path)) for member in members for path in member.compiled.files}
    return Outcome(
        {symbol: entry for symbol, entry in outcome.entries.items() if symbol in symbols},
        tuple(r for r in outcome.remarks if file_key(r.file) in files or r.symbol in symbols),
        {symbol: each for symbol, each in outcome.hazards.items() if symbol in symbols},
        outcome.is_partial,
    )
