"""One analysis, from a snapshot to its report, running no pass that cannot change the answer."""

from collections.abc import Sequence

from omp_lsp.engine import compiles, host, linking
from omp_lsp.engine.analysis import Analysis, Examined
from omp_lsp.engine.component import Component, Member
from omp_lsp.engine.examine import Examination, examine
from omp_lsp.engine.faults import find_faults
from omp_lsp.engine.linking import Wanted
from omp_lsp.engine.links import Outcome
from omp_lsp.engine.programs import Failure, Image, compile_project, group
from omp_lsp.engine.report import assemble, failed_analysis
from omp_lsp.engine.run import Run
from omp_lsp.engine.targets import Planner
from omp_lsp.model import Certainty, Project, UserError
from omp_lsp.rules.faults import Faults
from omp_lsp.rules.on_request import needs_every_pass

_EXAMINATIONS_KEPT = 4


def analyze(run: Run) -> Analysis:
    try:
        project = run.shared.loader.load(run.snapshot)
    except UserError as error:
        return failed_analysis(run, error)
    planner = Planner(run)
    images = compile_project(run, project, planner)
    _optimize(run, images)
    host.collect_remarks(run, images)
    wanted = [each for image in images for each in linking.wanted(run, image, _is_thorough(run))]
    pending = [each for each in wanted if each.outcome is None]
    _optimize_members(run, [(each.image, m) for each in pending for m in each.members])
    if pending and run.control.on_provisional:
        run.control.on_provisional(_conclude(run, project, planner, images, wanted).report)
    linking.settle(run, pending)
    return _conclude(run, project, planner, images, wanted)


def _is_thorough(run: Run) -> bool:
    return needs_every_pass(run.snapshot.settings.select)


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
    members = {id(member.compiled): member for _, member in wanted}.values()
    fresh = [member for member in members if not compiles.is_optimized(run, member.compiled)]
    results = run.each("Optimizing", fresh, lambda m: compiles.optimize(run, m.job, m.compiled))
    errors = {
        m.compiled.key: r for m, r in zip(fresh, results, strict=True) if isinstance(r, UserError)
    }
    for image, member in wanted:
        if error := errors.get(member.compiled.key):
            image.failures.append(Failure(error, image.arch, member.job.unit, member.job))
            image.members = [m for m in image.members if m.compiled.key != member.compiled.key]
    return not errors


def _conclude(
    run: Run, project: Project, planner: Planner, images: Sequence[Image], wanted: Sequence[Wanted]
) -> Analysis:
    link_of = {(id(each.image), id(c)): each for each in wanted for c in each.components}
    provisional = any(each.outcome is None for each in wanted)
    examined = []
    for image in images:
        faults = find_faults(run, image, provisional)
        broken = image.broken_names(run)
        for component in image.components:
            link = link_of.get((id(image), id(component)))
            try:
                examination = _examine(run, image, component, link, broken, faults.get(component))
            except UserError as error:
                image.failures.append(Failure(error, image.arch))
            else:
                examined.append(Examined(image, component, examination))
    return assemble(run, project, images, examined, tuple(planner.notes), provisional)


def _examine(
    run: Run,
    image: Image,
    component: Component,
    wanted: Wanted | None,
    broken: frozenset[str],
    faults: Faults | None,
) -> Examination:
    link: Outcome | Certainty = Certainty.PREDICTED
    state: object = link
    if wanted and isinstance(wanted.outcome, Outcome):
        link, state = wanted.outcome, wanted.keys
    elif wanted and wanted.outcome is None:
        link = state = Certainty.PROVISIONAL
    name = (
        image.program.name,
        state,
        broken,
        faults,
        bool(run.snapshot.settings.select),
        _is_thorough(run),
    )
    known = component.examinations.get(name)
    if known is None:
        known = examine(run, component, image.program.name, link, broken, faults)
        same_program = [other for other in list(component.examinations) if other[0] == name[0]]
        for old in same_program[: 1 - _EXAMINATIONS_KEPT]:
            component.examinations.pop(old, None)
        component.examinations[name] = known
    return known
