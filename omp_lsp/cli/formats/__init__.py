"""Each format is a module whose `render` turns an outcome into a string."""

from dataclasses import dataclass, field
from importlib import import_module
from json import dumps

from omp_lsp.cli.places import Places
from omp_lsp.cli.terminal import Style
from omp_lsp.model import Report


@dataclass(frozen=True, slots=True)
class CheckOutcome:
    """A report, and what a format needs to present it."""

    report: Report
    places: Places
    known: int | None = None
    """How many findings the baseline left out; None with no baseline."""
    style: Style = field(default_factory=Style)
    verbose: bool = False
    hint: str = ""
    """What to run next."""
    patch: bytes = b""
    """Under `--diff`, it takes the report's place."""


def as_json(document: object) -> str:
    """ASCII, with the one sequence escaped that GitHub's runner would obey in a log."""
    return dumps(document, indent=2).replace("##[", "##\\u005b") + "\n"


def render(name: str, outcome: CheckOutcome) -> str:
    rendered: str = import_module(f"{__name__}.{name}").render(outcome)
    return rendered
