"""One analysis, from a snapshot to its report, running no pass that cannot change the answer."""

import functools
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from omp_lsp.engine.compiling.images import compile_project
from omp_lsp.engine.compiling.targets import Planner
from omp_lsp.engine.linking import passes, schedule
from omp_lsp.engine.reporting.analysis import Analysis
from omp_lsp.engine.reporting.coverage import with_coverage
from omp_lsp.engine.reporting.examining import Examination, LateFacts, Outcomes, late_facts
from omp_lsp.engine.reporting.late import keep_late_findings, with_last_late_findings
from omp_lsp.engine.reporting.report import assemble, failed_analysis
from omp_lsp.engine.reporting.selection import Agenda, selected_rules
from omp_lsp.engine.run import Run
from omp_lsp.facts.code import ALL_REMARKS
from omp_lsp.model import UserError
from omp_lsp.rules.catalog import Rule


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

    def conclude(agenda: Agenda, outcomes: Outcomes, late: LateFacts) -> Analysis:
        examination = Examination(run, agenda, outcomes)
        programs = [examination.program(image, late.get(image)) for image in images]
        notes = tuple(planner.notes)
        return assemble(run, project, agenda, programs, notes, examination.provisional)

    def report_early(outcomes: Outcomes) -> None:
        if show := run.control.on_provisional:
            show(with_last_late_findings(run, agenda, conclude(agenda.early, outcomes, {}).report))

    with ThreadPoolExecutor(2) as beside:
        linking = functools.cache(lambda: beside.submit(schedule.settle, run, pending))
        if len(pending) < run.jobs:  # The links leave a slot for the first report.
            linking()
        if pending or agenda.late_facts:
            report_early(cached)
        late = beside.submit(late_facts, run, agenda, images)
        outcomes = {**cached, **linking().result()}
        if pending and not late.done():
            report_early(outcomes)
        analysis = conclude(agenda, outcomes, late.result())
    report = with_coverage(analysis.report, agenda, analysis.project.programs)
    if run.control.on_provisional:
        keep_late_findings(run, agenda, report)
    return replace(analysis, report=report)
