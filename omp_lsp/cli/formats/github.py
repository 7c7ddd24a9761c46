"""Workflow commands that GitHub Actions turns into annotations."""

from omp_lsp.cli import wording
from omp_lsp.cli.formats import CheckOutcome
from omp_lsp.cli.places import Places
from omp_lsp.cli.terminal import printable
from omp_lsp.model import Finding, Severity

_LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning"}


def render(outcome: CheckOutcome) -> str:
    return "".join(_annotation(finding, outcome.places) for finding in outcome.report.findings)


def _annotation(finding: Finding, places: Places) -> str:
    span = finding.span
    properties: dict[str, object] = {}
    if span.path != places.root:
        properties["file"] = places.name(span.path)
    if places.has_lines(span):
        (line, column), (end_line, end_column) = places.start(span), places.end(span)
        properties |= {"line": line, "endLine": end_line}
        if line == end_line:  # GitHub takes no columns otherwise.
            properties |= {"col": column, "endColumn": end_column}
    properties["title"] = f"omp-lsp {finding.code}"
    listed = ",".join(f"{name}={_property(str(value))}" for name, value in properties.items())
    # The log shows only the message, so it repeats the place.
    where = f"{places.label(span)}: " if "file" in properties else ""
    lines = [f"{where}{finding.code}: {wording.message(finding)}"]
    lines += [f"{places.label(step.span)}: {step.message}" for step in finding.related]
    message = _data("\n".join(lines))
    return f"::{_LEVELS.get(finding.severity, 'notice')} {listed}::{message}\n"


def _data(text: str) -> str:
    return printable(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
