"""One report, with the texts that its positions refer to, indexed for quick answers."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from omp_lsp.disk.reading import read_disk
from omp_lsp.engine import Analysis
from omp_lsp.ir import names
from omp_lsp.model import (
    DeviceFunction,
    Finding,
    Kernel,
    Report,
    Snapshot,
    Span,
)


@dataclass(frozen=True, slots=True)
class TargetDirective:
    """A `target` directive, with its kernel for each instantiation and architecture."""

    span: Span
    text: bytes
    """The text of its file when it was analyzed."""
    kernels: tuple[Kernel, ...]
    findings: tuple[Finding, ...]
    outdated: bool = False
    """It comes from before the file stopped compiling."""


@dataclass(frozen=True, slots=True)
class FileFindings:
    """One file's findings, with the texts that they point into. Equal ones are shown alike."""

    findings: tuple[Finding, ...]
    texts: Mapping[Path, bytes]
    provisional: bool
    """Its predicted findings wait for a link."""


class ReportView:
    """A report, indexed by file and directive. It is built on the thread that ran the analysis."""

    def __init__(
        self, snapshot: Snapshot, report: Report, analysis: Analysis | None = None
    ) -> None:
        self.snapshot = snapshot
        self.report = report
        self.analysis = analysis
        """None for a provisional report, and when the engine never ran."""
        self._texts: dict[Path, bytes] = {}
        self.files = analysis.files if analysis else None
        self.directives = self._directives()
        self.by_file = self._by_file()
        self.functions: dict[str, list[DeviceFunction]] = {}
        """By the name that a call spells."""
        for function in report.functions:
            self.functions.setdefault(names.unqualified(function.name), []).append(function)

    def text(self, path: Path) -> bytes:
        if path not in self._texts:
            if self.analysis:
                self._texts[path] = self.analysis.text(path)
            else:
                buffers = self.snapshot.buffers
                self._texts[path] = buffers[path] if path in buffers else read_disk(path)
        return self._texts[path]

    def directives_after(
        self, older: Mapping[Path, tuple[TargetDirective, ...]]
    ) -> dict[Path, tuple[TargetDirective, ...]]:
        """Half-typed code seldom compiles, and lenses that came and went would shake the page."""
        if not self.report.failed:
            return self.directives
        kept = {
            path: tuple(replace(directive, outdated=True) for directive in directives)
            for path, directives in older.items()
        }
        return kept | self.directives

    def _by_file(self) -> dict[Path, FileFindings]:
        by_path = defaultdict(list)
        for finding in self.report.findings:
            by_path[finding.span.path].append(finding)
        by_file = {}
        for path, findings in by_path.items():
            paths = {path, *(step.span.path for finding in findings for step in finding.related)}
            by_file[path] = FileFindings(
                tuple(findings),
                {each: self.text(each) for each in paths},
                self.report.provisional and any(finding.predicted for finding in findings),
            )
        return by_file

    def _directives(self) -> dict[Path, tuple[TargetDirective, ...]]:
        kernels, findings, by_path = defaultdict(list), defaultdict(list), defaultdict(list)
        for kernel in self.report.kernels:
            kernels[kernel.span.path, kernel.span.line].append(kernel)
        for finding in self.report.findings:
            for place in {(span.path, span.line) for span in finding.kernels}:
                findings[place].append(finding)
        for place, group in sorted(kernels.items()):
            span = group[0].span
            by_path[span.path].append(
                TargetDirective(span, self.text(span.path), tuple(group), tuple(findings[place]))
            )
        return {path: tuple(directives) for path, directives in by_path.items()}
