"""The result of one analysis: the report, and what fixes and listings need besides."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from omp_lsp.engine.component import Component
from omp_lsp.engine.examine import Examination
from omp_lsp.engine.programs import Image
from omp_lsp.engine.run import Texts
from omp_lsp.model import Finding, Report, Snapshot
from omp_lsp.rules.scope import Diagnosis

_ONE_FOR_EACH_NAME = ("undefined-symbol", "false-assumption", "ignored-assumption")
FindingKey = tuple[str, object]


def key_of(finding: Finding) -> FindingKey:
    """A finding's code and place. Findings of one key merge, over programs and architectures."""
    if finding.code in _ONE_FOR_EACH_NAME:
        return finding.code, (finding.span, finding.subject)
    return finding.code, finding.span


@dataclass(frozen=True, slots=True)
class Examined:
    image: Image
    component: Component
    examination: Examination


@dataclass(frozen=True, eq=False)
class Analysis:
    """Only `snapshot`, `report`, `files` and `text` are for use outside the engine."""

    snapshot: Snapshot
    report: Report
    texts: Texts
    inputs: tuple[Path, ...] = ()
    images: Sequence[Image] = ()
    examined: Sequence[Examined] = ()
    diagnoses: Mapping[FindingKey, Diagnosis] = field(default_factory=dict)
    """All of them, before any filter, by `key_of`."""
    failures: tuple[Finding, ...] = ()
    verified: dict[object, object] = field(default_factory=dict)

    def text(self, path: Path) -> bytes:
        return self.texts.text(path).data

    @cached_property
    def files(self) -> frozenset[Path]:
        """The user's sources and headers that it depends on, and the files that name them."""
        found = {*self.inputs, *(failure.span.path for failure in self.failures)}
        for image in self.images:
            found.update(unit.source for unit in image.program.units)
            found.update(unit.source for unit in image.program.host_units)
            found.update(path for member in image.members for path in member.compiled.files)
        return frozenset(found - {self.snapshot.root})
