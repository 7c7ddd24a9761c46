"""One analysis, from a snapshot to its report, running no pass that cannot change the answer."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

from omp_lsp.engine.compiling.component import Component
from omp_lsp.engine.compiling.images import Image, compile_project
from omp_lsp.engine.compiling.targets import Planner
from omp_lsp.engine.linking import passes, schedule
from omp_lsp.engine.linking.links import Outcome
from omp_lsp.engine.linking.schedule import NeededLink
from omp_lsp.engine.reporting.analysis import Analysis
from omp_lsp.engine.reporting.late import keep_data_findings, with_last_data_findings
from omp_lsp.engine.reporting.report import assemble, failed_analysis
from omp_lsp.engine.reporting.selection import Agenda, selected_rules
from omp_lsp.engine.run import Run
from omp_lsp.engine.supply.components import ComponentStore
from omp_lsp.engine.supply.faults import find_faults
from omp_lsp.engine.supply.programs import ProgramStore
from omp_lsp.facts.code import ALL_REMARKS
from omp_lsp.facts.data import DATA
from omp_lsp.facts.fact import Level, each
from omp_lsp.facts.faults import FAULTS, LACKING, Faults
from omp_lsp.model import Certainty, UserError
from omp_lsp.rules.catalog import Rule

Outcomes = Mapping[NeededLink, Outcome | UserError | None]
"""None for a link that has yet to run."""


def analyze(run: Run, rules: Iterable[Rule] | None = None) -> Analysis:
    """With no `rules`, it runs those that the settings select."""
    try:
        project = run.shared.loader.load(run.snapshot)
    except UserError as error:
        return failed_analysis(run, error)
    settings, planner = run.snapshot.settings, Planner(run)
    agenda = Agenda.of(selected_rules(settings) if rules is None else rules, settings)
    every_pass = ALL_REMARKS in agenda.facts
    images = passes.optimize_images(run, compile_project(run, project, planner), every_pass)
    links = [link for image in images for link in schedule.needed_links(run, image, every_pass)]
    cached = {link: link.cached_outcome(run) for link in links}
    pending = [link for link in links if cached[link] is None]
    passes.optimize_members(run, [member for link in pending for member in link.members])

    def conclude(agenda: Agenda, outcomes: Outcomes) -> Analysis:
        provisional = None in outcomes.values()
        first: dict[object, str] = {}
        programs = [_examine(run, agenda, image, outcomes, provisional, first) for image in images]
        return assemble(run, project, agenda, programs, tuple(planner.notes), provisional)

    if run.control.on_provisional and (pending or DATA in agenda.facts):
        early = conclude(agenda.without(DATA), cached).report
        run.control.on_provisional(with_last_data_findings(run, agenda, early))
    analysis = conclude(agenda, {**cached, **schedule.settle(run, pending)})
    if run.control.on_provisional:
        keep_data_findings(run, agenda, analysis.report)
    return analysis


def _examine(
    run: Run,
    agenda: Agenda,
    image: Image,
    outcomes: Outcomes,
    provisional: bool,
    first: dict[object, str],
) -> ProgramStore:
    """Computes a program's facts. A tool that fails counts against the program.

    Programs that have a component in the same state share its facts. `first` names their owner.
    """
    own = {c: link for link in outcomes if link.image is image for c in link.components}
    image = image.failing(outcomes[link] for link in own.values())
    faults: Mapping[Component, Faults] = {}
    if FAULTS in agenda.facts or LACKING in agenda.facts:
        faults, errors = find_faults(run, image, FAULTS in agenda.facts, provisional)
        image = image.failing(errors)
    broken, facts, stores = image.broken_names(run), [*agenda.at(Level.COMPONENT)], []
    for component in image.components:
        link = own.get(component)
        outcome = outcomes[link] if link else Certainty.PREDICTED
        if not isinstance(outcome, Outcome | Certainty):
            outcome = Certainty.PREDICTED if outcome else Certainty.PROVISIONAL
        found = faults.get(component, Faults())
        state = (link.key if link and isinstance(outcome, Outcome) else outcome, broken, found)
        owner = first.setdefault((component, state), image.program.name)
        fresh = partial(ComponentStore, component, owner, outcome, broken, found)
        # The folders that the user names decide which headers are a library's.
        name = ("facts", owner, run.snapshot.root, run.snapshot.paths)
        store = component.remember(name, state, fresh)
        try:
            for fact in facts:
                store.get(run, fact)
        except UserError as error:
            image = image.failing([error])
        else:
            stores.append(store)
    run.tools.runner.check()
    program = ProgramStore(image, tuple(stores))
    try:
        for fact in (*map(each, agenda.at(Level.UNIT)), *agenda.at(Level.PROGRAM)):
            program.get(run, fact)
    except UserError as error:
        return replace(program, image=image.failing([error]))
    return program
