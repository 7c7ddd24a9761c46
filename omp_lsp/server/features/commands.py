"""Commands that show a kernel's record, IR or assembly, and the one that builds."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams, JsonRpcRequestCancelled

from omp_lsp.model import Cancelled, Kernel, Listing, UserError
from omp_lsp.server.features.status import build_failure
from omp_lsp.server.files.documents import real_path
from omp_lsp.server.presentation.labels import dearest_first, figures_for
from omp_lsp.server.presentation.records import kernel_record
from omp_lsp.server.protocol.convert import printable
from omp_lsp.server.protocol.rpc import request_failed
from omp_lsp.server.scheduling.jobs import ServerJob
from omp_lsp.server.scheduling.reports import TargetDirective
from omp_lsp.server.scheduling.scope import EditorScope
from omp_lsp.server.server import Server
from omp_lsp.toolchain.cache import digest

SHOW_KERNEL = "omp-lsp.showKernel"
_LISTINGS = {
    "omp-lsp.showIRBefore": Listing.IR_BEFORE,
    "omp-lsp.showIRAfter": Listing.IR_AFTER,
    "omp-lsp.showAssembly": Listing.ASSEMBLY,
}


@dataclass(frozen=True, slots=True)
class _ChosenKernels:
    scope: EditorScope
    directive: TargetDirective
    kernels: list[Kernel]
    """The costliest kernel comes first, since that is the one people ask about."""


def register(server: Server) -> None:
    commands = _Commands(server)
    registered = server.protocol.fm.commands
    registered[SHOW_KERNEL] = commands.show_kernel
    registered["omp-lsp.build"] = commands.build
    for name, listing in _LISTINGS.items():
        registered[name] = partial(commands.show_listing, listing)


class _Commands:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._folder: Path | None = None

    async def show_kernel(self, arguments: Sequence[Any]) -> dict[str, str]:
        choice = await self._choose(arguments)
        document = self._server.documents.at(choice.directive.span.path)
        builder = self._server.scopes.builder(choice.scope)
        figures = figures_for(choice.directive, document, builder)
        text = kernel_record(choice.directive, choice.kernels, figures) + "\n"
        return self._show(choice.kernels[0], "md", text)

    async def show_listing(self, listing: Listing, arguments: Sequence[Any]) -> dict[str, str]:
        choice = await self._choose(arguments)
        kernel, view = choice.kernels[0], choice.scope.view
        analysis = view.analysis if view else None
        if analysis is None or choice.directive.outdated:
            raise request_failed("This kernel could not be analyzed. Fix the error first")
        work = partial(self._server.engine.listing, analysis, kernel, listing)
        try:
            text = await self._server.jobs.run(ServerJob("Compiling the kernel"), work)
        except UserError as error:
            raise request_failed(printable(error.message)) from None
        except Cancelled:
            raise JsonRpcRequestCancelled from None
        return self._show(kernel, _suffix(listing, kernel), text)

    async def build(self, _arguments: Sequence[Any]) -> dict[str, object]:
        scopes = self._server.scopes
        # With nothing open, each folder is built whole.
        chosen = [scope for scope in scopes if scope.focus] or list(scopes)
        if not chosen:
            raise request_failed("There is nothing to build. Open a file or a folder first")
        reports = []
        for builder in [scopes.builder(scope) for scope in chosen]:
            if (build := await builder.build_now()) is None:
                raise JsonRpcRequestCancelled
            reports.append(build.report)
        paths = [b.path for report in reports for b in report.binaries if b.fresh and b.path]
        failures = [build_failure(report) for report in reports if report.failed]
        return {
            "failed": bool(failures),
            "binaries": [self._server.documents.uri(path) for path in paths],
            "message": printable(failures[0] if failures else _built(paths)),
        }

    async def _choose(self, arguments: Sequence[Any]) -> _ChosenKernels:
        match arguments:
            case [{"uri": str(uri), "line": int(line)} as wanted] if path := real_path(uri):
                pass
            case _:
                raise JsonRpcInvalidParams("the command takes one argument: {uri, line}")
        scopes = self._server.scopes
        scope = scopes.owner(path) or next((s for s in scopes if path in s.directives), None)
        if scope:
            await scope.settled()
        above = [
            directive
            for directive in (scope.directives.get(path, ()) if scope else ())
            if (at := self._server.convert.location(directive.span, directive.text))
            and at.range.start.line <= line
        ]
        if scope is None or not above:
            raise request_failed(
                "There is no kernel here. Put the cursor on a `target` directive, or below one"
            )
        kernels = above[-1].kernels
        if arch := wanted.get("arch"):
            kernels = tuple(kernel for kernel in kernels if kernel.arch == arch)
            if not kernels:
                raise request_failed(f"This kernel is not built for `{arch}`")
        # A symbol changes with its line and with each save, so an old one is no error.
        named = [kernel for kernel in kernels if kernel.symbol == wanted.get("symbol")]
        return _ChosenKernels(scope, above[-1], dearest_first(named or kernels))

    def _show(self, kernel: Kernel, suffix: str, text: str) -> dict[str, str]:
        if self._folder is None:
            folder = self._server.cleanup.enter_context(
                tempfile.TemporaryDirectory(prefix="omp-lsp-", ignore_cleanup_errors=True)
            )
            self._folder = Path(folder)
        name = f"{kernel.function[:80]}-{kernel.span.path.stem[:40]}-{kernel.span.line}"
        # Sources of one name must not overwrite each other's listings.
        own = self._folder / digest(bytes(kernel.span.path))[:8]
        path = own / re.sub(r"[^\w.-]+", "_", f"{name}.{suffix}", flags=re.ASCII)
        text = printable(text)
        self._folder.mkdir(mode=0o700, exist_ok=True)
        own.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
        client = self._server.client
        if client.capability("window.show_document.support"):
            shown = types.ShowDocumentParams(path.as_uri(), take_focus=True)
            client.ask(types.WINDOW_SHOW_DOCUMENT, shown)
        return {"uri": path.as_uri(), "text": text}


def _built(paths: Sequence[Path]) -> str:
    if not paths:
        return "The open files have no kernel, so there is nothing to build"
    more = f" and {len(paths) - 1} more" if len(paths) > 1 else ""
    return f"Built {paths[0].name}{more} in {paths[0].parent}"


def _suffix(listing: Listing, kernel: Kernel) -> str:
    if listing is not Listing.ASSEMBLY:
        return f"{kernel.arch}.{listing.value}.ll"
    return f"{kernel.arch}.{'s' if kernel.arch.startswith('gfx') else 'ptx'}"
