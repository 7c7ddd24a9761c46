"""One analysis, from a snapshot to its report, running no pass that cannot change the answer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from omp_lsp.engine import compiles, links
from omp_lsp.engine.analysis import Analysis, Examined
from omp_lsp.engine.component import Component, Member
from omp_lsp.engine.examine import Examination, examine
from omp_lsp.engine.links import Link, Outcome
from omp_lsp.engine.programs import Failure, Image, compile_project, group
from omp_lsp.engine.report import assemble, failed_analysis
from omp_lsp.engine.run import Run
from omp_lsp.engine.targets import Planner
from omp_lsp.model import Certainty, Project, UserError
from omp_lsp.rules.on_request import RELAYED

LINK_BATCH = 24
"""Files in one link. `openmp-opt` grows faster than its input, so unrelated files link apart."""
_EXAMINATIONS_KEPT = 4


@dataclass
class _Batch:
    image: Image
    components: list[Component]
    members: list[Member]
    request: Link
    outcome: Outcome | UserError | None = None


def analyze(run: Run) -> Analysis:
    try:
        project = run.shared.loader.load(run.snapshot)
    except UserError as error:
        return failed_analysis(run, error)
    planner = Planner(run)
    images = compile_project(run, project, planner)
    _optimize(run, images)
    batches = [batch for image in images for batch in _batches(run, image)]
    _optimize_members(run, [(batch.image, m) for batch in batches for m in batch.members])
    for batch in batches:
        batch.outcome = links.known_outcome(run, batch.request)
    pending = [batch for batch in batches if batch.outcome is None]
    if pending and run.control.on_provisional:
        run.control.on_provisional(_conclude(run, project, planner, images, batches).report)
    for batch, outcome in zip(
        pending, run.each("Linking", pending, lambda b: _link(run, b)), strict=True
    ):
        batch.outcome = outcome
        if isinstance(outcome, UserError):
            batch.image.failures.append(Failure(outcome, batch.image.arch))
    return _conclude(run, project, planner, images, batches)


def _link(run: Run, batch: _Batch) -> Outcome:
    inputs = (compiles.optimized_bitcode(run, m.job, m.compiled) for m in batch.members)
    return links.perform(run, batch.request, inputs)[0]


def _is_thorough(run: Run) -> bool:
    return not RELAYED.isdisjoint(run.snapshot.settings.select)


def _optimize(run: Run, images: Sequence[Image]) -> None:
    """A file that crashes its passes leaves its program, which may change what else is needed."""
    while True:
        wanted = [
            (image, member)
            for image in images
            for component in image.components
            for index, member in enumerate(component.members)
            if index in component.undecided or _is_thorough(run)
        ]
        if _optimize_members(run, wanted):
            return
        group(run, images)


def _optimize_members(run: Run, wanted: Sequence[tuple[Image, Member]]) -> bool:
    fresh = list({id(m.compiled): m for _, m in wanted if not m.optimized}.values())
    results = run.each("Optimizing", fresh, lambda m: compiles.optimize(run, m.job, m.compiled))
    errors = {
        m.compiled.key: r for m, r in zip(fresh, results, strict=True) if isinstance(r, UserError)
    }
    for image, member in wanted:
        if error := errors.get(member.compiled.key):
            image.failures.append(Failure(error, image.arch, member.job.unit, member.job))
            image.members = [m for m in image.members if m.compiled.key != member.compiled.key]
    return not errors


def _batches(run: Run, image: Image) -> Iterator[_Batch]:
    linked = [component for component in image.components if component.in_link]
    needed = [component for component in linked if component.needs_link or _is_thorough(run)]
    if not needed or not image.can_link or image.level == 0:
        return
    groups: list[list[Component]] = [linked]
    if sum(len(component.in_link) for component in linked) > LINK_BATCH:
        groups, size = [], LINK_BATCH
        for component in needed:
            if size + len(component.in_link) > LINK_BATCH:
                groups.append([])
                size = 0
            groups[-1].append(component)
            size += len(component.in_link)
    order = {member.compiled.key: index for index, member in enumerate(image.members)}
    for each in groups:
        members = [component.members[index] for component in each for index in component.in_link]
        members.sort(key=lambda member: order[member.compiled.key])
        yield _Batch(image, each, members, image.link(members))


def _conclude(
    run: Run, project: Project, planner: Planner, images: Sequence[Image], batches: Sequence[_Batch]
) -> Analysis:
    batch_of = {(id(batch.image), id(c)): batch for batch in batches for c in batch.components}
    examined = []
    for image in images:
        broken = image.broken_names(run)
        for component in image.components:
            batch = batch_of.get((id(image), id(component)))
            wanted = batch if component.needs_link or _is_thorough(run) else None
            try:
                examination = _examine(run, image, component, wanted, broken)
            except UserError as error:
                image.failures.append(Failure(error, image.arch))
            else:
                examined.append(Examined(image, component, examination))
    provisional = any(batch.outcome is None for batch in batches)
    return assemble(run, project, images, examined, tuple(planner.notes), provisional)


def _examine(
    run: Run, image: Image, component: Component, batch: _Batch | None, broken: frozenset[str]
) -> Examination:
    link: Outcome | Certainty = Certainty.PREDICTED
    state: object = link
    if batch and isinstance(batch.outcome, Outcome):
        link, state = batch.outcome, batch.request.keys
    elif batch and batch.outcome is None:
        link = state = Certainty.PROVISIONAL
    name = (
        image.program.name,
        state,
        broken,
        bool(run.snapshot.settings.select),
        _is_thorough(run),
    )
    known = component.examinations.get(name)
    if known is None:
        known = examine(run, component, image.program.name, link, broken)
        same_program = [other for other in list(component.examinations) if other[0] == name[0]]
        for old in same_program[: 1 - _EXAMINATIONS_KEPT]:
            component.examinations.pop(old, None)
        component.examinations[name] = known
    return known
