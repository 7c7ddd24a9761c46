"""What `check` asks of the engine about fixes, and what it tells the user of them."""

from collections.abc import Iterable
from dataclasses import replace

from omp_lsp.cli.places import Places
from omp_lsp.cli.wording import count
from omp_lsp.engine import Analysis, Engine, FixPlan
from omp_lsp.model import Control, Finding, Report, Severity, UserError
from omp_lsp.rules.catalog import RULES


def with_fixes(report: Report, engine: Engine, analysis: Analysis, control: Control) -> Report:
    errors: dict[str, UserError] = {}
    try:
        found = engine.fixes_of(analysis, report.findings, control)
    except UserError as error:
        return with_errors(report, [error], analysis)

    def filled(finding: Finding) -> Finding:
        if isinstance(fixes := found[finding], UserError):
            errors.setdefault(fixes.message, fixes)
            return finding
        return replace(finding, fixes=fixes)

    report = replace(report, findings=tuple(map(filled, report.findings)))
    return with_errors(report, errors.values(), analysis) if errors else report


def with_errors(report: Report, errors: Iterable[UserError], analysis: Analysis) -> Report:
    """A tool that fails on a fix's trial fails the run, and the findings still stand."""
    failures = (error.finding(analysis.snapshot.root) for error in errors)
    return replace(report, findings=(*report.findings, *failures), failed=True)


def hint(report: Report, analysis: Analysis) -> str:
    """What to run next. It promises no fix, since only a compile shows whether one works."""
    if report.failed or not report.findings:
        return ""
    first = min(
        report.findings, key=lambda f: (list(Severity).index(f.severity), RULES[f.code].summarizes)
    )
    explain = f"`omp-lsp explain {first.code}` says more."
    if not any(map(analysis.may_have_fix, report.findings)):
        return explain
    return f"`--diff` shows any proven fixes and `--fix` applies them. {explain}"


def summary(plan: FixPlan, places: Places, written: bool) -> list[str]:
    if plan.applied:
        verb = "Applied" if written else "Would apply"
        files = [places.name(path) for path in sorted(plan.texts)]
        where = ", ".join(files) if len(files) <= 3 else count(len(files), "file")
        lines = [f"{verb} {count(len(plan.applied), 'fix', 'fixes')} to {where}:"]
        lines += [f"  - {fix.title}" for fix in plan.applied]
    elif plan.withheld or plan.refused:
        lines = ["No fix is proven safe."]
    else:
        lines = ["There is nothing to fix."]
    if plan.refused:
        lines += ["Not offered:", *(f"  - {each}" for each in plan.refused)]
    if plan.withheld:
        needs = count(plan.withheld, "fix needs", "fixes need")
        lines.append(
            f"{needs} `--unsafe-fixes`; `--diff --unsafe-fixes` shows what you would promise."
        )
    return lines
