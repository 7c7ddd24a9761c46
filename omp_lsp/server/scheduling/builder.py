"""Builds a scope's GPU binaries in the background, and remembers what the last build said."""

import asyncio
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from omp_lsp.disk.reading import read_disk
from omp_lsp.model import BuildReport, Cancelled, Control, Kernel, Resources, UserError
from omp_lsp.server.files.documents import C_SUFFIXES, Document
from omp_lsp.server.scheduling.jobs import ServerJob
from omp_lsp.server.scheduling.reports import ReportView
from omp_lsp.server.scheduling.scope import EditorScope, EditorState, Services

# Saving by rename gives a file a new inode, and so its kernels new names.
_FILE_ID = re.compile(r"^__omp_offloading_[0-9a-f]+_[0-9a-f]+_")


@dataclass(frozen=True, slots=True)
class KernelUsage:
    """What a kernel used when its file had this text."""

    kernel: Kernel
    text: bytes
    resources: Resources
    older: bool = False


@dataclass(frozen=True)
class FinishedBuild:
    report: BuildReport
    texts: Mapping[Path, bytes]
    """The buffers that were built, and the files that the findings stand in."""
    files: Mapping[Path, bytes | None]
    """Every file that the build depends on, with the text of the C and C++ ones."""
    measures: tuple[KernelUsage, ...] = ()
    outdated: bool = False
    """A file on disk that it depends on has changed."""

    @cached_property
    def by_function(self) -> dict[tuple[Path, str], list[KernelUsage]]:
        found: dict[tuple[Path, str], list[KernelUsage]] = {}
        for measure in self.measures:
            kernel = measure.kernel
            found.setdefault((kernel.span.path, kernel.function), []).append(measure)
        return found


class Builder:
    """Runs a scope's builds, one at a time. The newest request wins."""

    def __init__(self, context: Services, scope: EditorScope) -> None:
        self.last: FinishedBuild | None = None
        self._context = context
        self._scope = scope
        self._pending: EditorState | None = None
        self._changed_meanwhile: set[Path] = set()
        self._job: ServerJob | None = None
        self._task: asyncio.Task[None] | None = None

    @property
    def busy(self) -> bool:
        return self._pending is not None or self._job is not None

    @property
    def current(self) -> bool:
        """The last build was of the text as it is now."""
        last = self.last
        if last is None or last.outdated:
            return False
        return not any(
            last.texts[document.path] != document.data
            if document.path in last.texts
            else document.edited
            for document in self._context.documents
            if document.path in last.files
        )

    def saved(self, document: Document) -> None:
        self._context.jobs.spawn(self._after_diagnostics(document, self._scope.inputs()))

    async def build_now(self) -> FinishedBuild | None:
        """None when the user cancels it."""
        before = self.last
        await asyncio.shield(self._request(self._scope.inputs()))
        return None if self.last is before else self.last

    def outdate(self, paths: set[Path]) -> None:
        """Word of a change can come after the build that has it, so the texts decide."""
        if self._job:
            self._changed_meanwhile |= paths
        if (last := self.last) and any(
            last.files[path] != read_disk(path) for path in paths & last.files.keys()
        ):
            self.last = replace(last, outdated=True)

    def forget(self) -> None:
        """With other settings, the last build says nothing about the next."""
        self.last = self._pending = None
        if self._job:
            self._job.cancel.set()

    async def _after_diagnostics(self, document: Document, inputs: EditorState) -> None:
        await self._scope.settled()
        # Bad settings already have their diagnostic.
        with suppress(UserError):
            if self._offloads(document) and inputs.snapshot().settings.build_on_save:
                self._request(inputs)

    def _offloads(self, document: Document) -> bool:
        scope, path = self._scope, document.path
        if document.first_offload_line or path in scope.directives:
            return True
        if scope.view is None or not scope.directives or path not in scope.files:
            return False
        # A header's macros shape kernels, and any file may bring the symbol that a link lacked.
        if document.is_header or (self.last and self.last.report.failed):
            return True
        return any(f.span and f.span.path == path for f in scope.view.report.functions)

    def _request(self, inputs: EditorState) -> asyncio.Task[None]:
        self._pending = inputs
        if self._job:
            self._job.cancel.set()
        if self._task is None or self._task.done():
            self._task = self._context.jobs.spawn(self._keep_up())
        self._context.changed()
        return self._task

    async def _keep_up(self) -> None:
        while inputs := self._pending:
            job = ServerJob("Building GPU binaries", background=True)
            self._pending, self._job = None, job
            with suppress(Cancelled):
                build = await self._run(job, inputs)
                if not job.cancel.is_set():
                    self._keep(build)
            self._job = None
            self.outdate(self._changed_meanwhile)
            self._changed_meanwhile.clear()
            self._context.changed()

    async def _run(self, job: ServerJob, inputs: EditorState) -> FinishedBuild:
        try:
            return await self._context.jobs.run_or_fail(job, partial(self._build, inputs))
        except UserError as error:
            report = BuildReport(findings=(error.finding(self._scope.root),), failed=True)
            return FinishedBuild(report, inputs.bare.buffers, dict.fromkeys(self._scope.files))

    def _build(self, inputs: EditorState, control: Control) -> FinishedBuild:
        engine, snapshot = self._context.engine, inputs.snapshot()
        # The buffers may have moved on since the save, so the scope's own analysis will not do.
        analysis = engine.analyze(snapshot, control=control)
        view = ReportView(snapshot, analysis.report, analysis)
        report = engine.build(snapshot, control)
        spans = [s for f in report.findings for s in (f.span, *(r.span for r in f.related))]
        texts = {**snapshot.buffers, **{span.path: view.text(span.path) for span in spans}}
        files = {p: view.text(p) if p.suffix in C_SUFFIXES else None for p in analysis.files}
        return FinishedBuild(report, texts, files, tuple(_measures(view, report)))

    def _keep(self, build: FinishedBuild) -> None:
        if build.report.failed and self.last:
            # The last good binaries stay on disk, and so do their figures.
            rebuilt = {(m.kernel.program, m.kernel.arch) for m in build.measures}
            kept = (
                replace(measure, older=True)
                for measure in self.last.measures
                if (measure.kernel.program, measure.kernel.arch) not in rebuilt
            )
            build = replace(build, measures=(*build.measures, *kept))
        self.last = build


def _measures(view: ReportView, report: BuildReport) -> Iterator[KernelUsage]:
    resources = {
        (binary.program, binary.arch, name): used
        for binary in report.binaries
        if binary.fresh
        for symbol, used in binary.resources.items()
        for name in (symbol, _FILE_ID.sub("", symbol))
    }
    for kernel in view.report.kernels:
        for name in (kernel.symbol, _FILE_ID.sub("", kernel.symbol)):
            if used := resources.get((kernel.program, kernel.arch, name)):
                yield KernelUsage(kernel, view.text(kernel.span.path), used)
                break
