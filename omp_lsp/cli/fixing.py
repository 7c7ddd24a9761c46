"""What `check` asks of the engine about fixes, and what it tells the user of them."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from omp_lsp.cli.baseline import REGRESSED
from omp_lsp.cli.places import Places
from omp_lsp.cli.wording import count
from omp_lsp.engine import Analysis, Engine, FixPlan
from omp_lsp.model import Control, Finding, Report, Severity, UserError

_MOST_AT_ONCE = 8
_FIXABLE = (
    "OMP112",
    "OMP113",
    "OMP121",
    "OMP133",
    "false-assumption",
    "ignored-assumption",
    "undefined-symbol",
)


def with_fixes(report: Report, engine: Engine, analysis: Analysis, control: Control) -> Report:
    # The inner compiles would each count from zero, and make the meter jump.
    quiet = replace(control, on_progress=None)

    errors: dict[str, UserError] = {}

    def filled(finding: Finding) -> Finding:
        if finding.code == REGRESSED:
            return finding
        try:
            return replace(finding, fixes=engine.fixes(analysis, finding, quiet))
        except UserError as error:
            errors.setdefault(error.message, error)
            return finding

    findings: list[Finding] = []
    jobs = analysis.snapshot.settings.jobs or os.cpu_count() or 1
    with ThreadPoolExecutor(min(jobs, _MOST_AT_ONCE)) as pool:
        control.progress("Verifying fixes", 0, len(report.findings))
        for finding in pool.map(filled, report.findings):
            findings.append(finding)
            control.progress("Verifying fixes", len(findings), len(report.findings))
    report = replace(report, findings=tuple(findings))
    return with_errors(report, errors.values(), analysis) if errors else report


def with_errors(report: Report, errors: Iterable[UserError], analysis: Analysis) -> Report:
    """A tool that fails on a fix's trial fails the run, and the findings still stand."""
    failures = (error.finding(analysis.snapshot.root) for error in errors)
    return replace(report, findings=(*report.findings, *failures), failed=True)


def hint(report: Report) -> str:
    """What to run next. It promises no fix, since only a compile shows whether one works."""
    if report.failed or not report.findings:
        return ""
    # OMP132 only points at its causes.
    first = min(
        report.findings, key=lambda f: (list(Severity).index(f.severity), f.code == "OMP132")
    )
    explain = f"`omp-lsp explain {first.code}` says more."
    if not any(finding.code in _FIXABLE for finding in report.findings):
        return explain
    return f"`--diff` shows any proven fixes and `--fix` applies them. {explain}"


def summary(plan: FixPlan, places: Places, written: bool) -> list[str]:
    if plan.applied:
        verb = "Applied" if written else "Would apply"
        files = [places.name(path) for path in sorted(plan.texts)]
        where = ", ".join(files) if len(files) <= 3 else count(len(files), "file")
        lines = [f"{verb} {count(len(plan.applied), 'fix', 'fixes')} to {where}:"]
        lines += [f"  - {fix.title}" for fix in plan.applied]
    else:
        lines = [
            "No fix is proven safe."
            if plan.withheld or plan.refused
            else "There is nothing to fix."
        ]
    if plan.refused:
        lines += ["Not offered:", *(f"  - {each}" for each in plan.refused)]
    if plan.withheld:
        needs = count(plan.withheld, "fix needs", "fixes need")
        lines.append(
            f"{needs} `--unsafe-fixes`; `--diff --unsafe-fixes` shows what you would promise."
        )
    return lines
