"""GitLab's code quality report."""

from omp_lsp.cli import wording
from omp_lsp.cli.formats import CheckOutcome, as_json
from omp_lsp.cli.formats.fingerprints import fingerprinted
from omp_lsp.cli.terminal import printable
from omp_lsp.model import Severity

_SEVERITIES = {
    Severity.ERROR: "critical",
    Severity.WARNING: "major",
    Severity.INFO: "minor",
    Severity.HINT: "info",
}


def render(outcome: CheckOutcome) -> str:
    report = outcome.report
    places = outcome.places.in_repository(report)
    severities = _SEVERITIES | ({Severity.ERROR: "blocker"} if report.failed else {})
    issues = [
        {
            "check_name": finding.code,
            "description": printable(f"{finding.code}: {wording.one_line(finding)}"),
            "severity": severities[finding.severity],
            "fingerprint": fingerprint,
            "location": {
                "path": places.name(finding.span.path),
                "lines": {
                    "begin": places.start(finding.span)[0],
                    "end": places.end(finding.span)[0],
                },
            },
        }
        for finding, fingerprint in fingerprinted(report.findings, places)
    ]
    return as_json(issues)
