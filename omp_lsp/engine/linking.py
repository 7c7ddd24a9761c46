"""Which links an analysis needs, and how they are shared out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from omp_lsp.engine import compiles, links
from omp_lsp.engine.component import Component, Member
from omp_lsp.engine.links import Outcome
from omp_lsp.engine.programs import Failure, Image
from omp_lsp.engine.run import Run
from omp_lsp.ir.places import file_key
from omp_lsp.model import UserError
from omp_lsp.toolchain.cache import key

LINK_BATCH = 24
"""Files in one link. `openmp-opt` grows faster than its input, so unrelated files link apart."""


@dataclass
class Wanted:
    """Files whose verdicts wait for a link: a small program, or a component of a large one."""

    image: Image
    components: list[Component]
    """Those that have a question for it."""
    members: list[Member]
    keys: tuple[str, ...]
    alone: bool
    name: str = ""
    outcome: Outcome | UserError | None = None


def wanted(run: Run, image: Image, thorough: bool) -> Iterator[Wanted]:
    """Each with its outcome, where that is known. `thorough` skips no link."""
    needed = [c for c in image.components if c.in_link and (thorough or c.needs_link)]
    if not needed or not image.can_link or (level := image.level) == 0:
        return
    members = [member for member in image.in_link if member.compiled.has_device_code]
    alone = len(members) <= LINK_BATCH or any(each.shares_runtime_code for each in needed)
    groups = [(needed, members)]
    if not alone:
        groups = [([each], [each.members[n] for n in each.in_link]) for each in needed]
    apart = tuple(m.compiled.key for m in image.members if not m.job.plan.lto)
    setting = key(links.linker_identity(members[0].job.plan), level, apart, alone)
    for components, own in groups:
        each = Wanted(image, components, own, tuple(m.compiled.key for m in own), alone)
        each.name = key("outcome", setting, each.keys)
        each.outcome = components[0].outcomes.get(each.name) or run.tools.cache.get(each.name)
        _keep(each)
        yield each


def settle(run: Run, pending: Sequence[Wanted]) -> None:
    """Run the links. One that fails counts against its program."""
    batches = list(_batches(pending))
    outcomes = run.each("Linking", batches, lambda batch: _link(run, batch))
    for batch, outcome in zip(batches, outcomes, strict=True):
        if isinstance(outcome, UserError):
            batch[0].image.failures.append(Failure(outcome, batch[0].image.arch))
        for each in batch:
            each.outcome = outcome
            if isinstance(outcome, Outcome):
                each.outcome = outcome if each.alone else _share(outcome, each.members)
                run.tools.cache.put(each.name, each.outcome)
                _keep(each)


def _keep(each: Wanted) -> None:
    if isinstance(each.outcome, Outcome):
        each.components[0].outcomes = {each.name: each.outcome}


def _batches(pending: Sequence[Wanted]) -> Iterator[list[Wanted]]:
    """Each link pays for the runtime, so small components share one."""
    batch: list[Wanted] = []
    for each in pending:
        size = sum(len(other.members) for other in (*batch, each))
        if batch and (each.image is not batch[0].image or size > LINK_BATCH):
            yield batch
            batch = []
        batch.append(each)
    if batch:
        yield batch


def _link(run: Run, batch: Sequence[Wanted]) -> Outcome:
    members = [member for each in batch for member in each.members]
    inputs = (compiles.optimized_bitcode(run, m.job, m.compiled) for m in members)
    return links.perform(run, batch[0].image.link(members), inputs)[0]


def _share(outcome: Outcome, members: Sequence[Member]) -> Outcome:
    """The part of a link's outcome that concerns these files."""
    symbols = {symbol for member in members for symbol in member.compiled.module.functions}
    files = {file_key(str(path)) for member in members for path in member.compiled.files}
    return Outcome(
        {symbol: entry for symbol, entry in outcome.entries.items() if symbol in symbols},
        tuple(r for r in outcome.remarks if file_key(r.file) in files or r.symbol in symbols),
        {symbol: each for symbol, each in outcome.hazards.items() if symbol in symbols},
    )
