"""One line for each finding, in the form that editors and grep read."""

from collections.abc import Iterable

from omp_lsp.cli import wording
from omp_lsp.cli.formats import CheckOutcome
from omp_lsp.cli.places import Places
from omp_lsp.cli.terminal import Style
from omp_lsp.model import Finding, Severity


def render(outcome: CheckOutcome) -> str:
    return "".join(_line(f, outcome.places, outcome.style) for f in outcome.report.findings)


def errors(findings: Iterable[Finding], places: Places) -> str:
    """Why a run failed, for standard error."""
    return lines((each for each in findings if each.severity is Severity.ERROR), places)


def lines(findings: Iterable[Finding], places: Places) -> str:
    return "".join(_line(finding, places, Style()) for finding in findings)


def _line(finding: Finding, places: Places, style: Style) -> str:
    label = "omp-lsp" if finding.span.path == places.root else places.label(finding.span)
    where = style.paint(style.plain(f"{label}:"), "bold")
    message = wording.one_line(finding)
    severity = style.paint(f"{finding.severity}:", finding.severity)
    return f"{where} {severity} {style.plain(f'{message} [{finding.code}]')}\n"
