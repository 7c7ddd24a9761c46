"""Keeps verified fixes in the cache, for as long as nothing that their trials read has changed."""

from collections.abc import Mapping

from omp_lsp.engine.fixing.context import FixContext
from omp_lsp.engine.reporting.analysis import Analysis
from omp_lsp.model import Finding, Fix
from omp_lsp.toolchain.cache import key

FixesByFinding = Mapping[Finding, tuple[Fix, ...]]


class KeptFixes:
    """One entry for each state of a project. A trial may read any of its files."""

    def __init__(self, context: FixContext, analysis: Analysis) -> None:
        self._context, self._cache = context, context.run.tools.cache
        self._is_whole = not analysis.report.failed and not analysis.report.provisional
        around, settings = context.around, analysis.snapshot.settings
        self._paths = sorted(
            {str(path) for file in around.files.values() for path in file.files}
            | set(map(str, around.other_sources))
        )
        self._name = key(
            "fixes",
            (analysis.snapshot.root, analysis.snapshot.paths, analysis.snapshot.focus),
            (settings.select, settings.ignore, settings.flags),
            [[member.compiled.key for member in image.members] for image in analysis.images],
            (around.programs, around.searched),
            [(path, context.run.files.digest(path)) for path in self._paths],
        )
        self.known: FixesByFinding = (self._is_whole and self._cache.get(self._name)) or {}

    def add(self, fixes: FixesByFinding) -> None:
        context = self._context
        is_repeatable = not context.has_tool_failed and context.run.files.held_still(self._paths)
        if self._is_whole and is_repeatable:
            self._cache.put(self._name, {**self.known, **fixes})
