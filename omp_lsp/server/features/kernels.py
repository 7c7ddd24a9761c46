"""The kernels of the whole workspace: as symbols, and as the answer to `omp-lsp/kernels`."""

from collections.abc import Iterator
from typing import Any

from lsprotocol import types

from omp_lsp.ir import names
from omp_lsp.model import Kernel
from omp_lsp.server.presentation.labels import Figures, figures_for, label
from omp_lsp.server.protocol.convert import printable
from omp_lsp.server.scheduling.reports import TargetDirective
from omp_lsp.server.scheduling.workspace import ListedDirective
from omp_lsp.server.server import Server


def register(server: Server) -> None:
    @server.feature(types.WORKSPACE_SYMBOL)
    def symbols(params: types.WorkspaceSymbolParams) -> list[types.SymbolInformation]:
        return [
            types.SymbolInformation(
                location=location,
                name=name,
                kind=types.SymbolKind.Function,
                container_name=printable(label(kernels, Figures(), directive.outdated)),
            )
            for directive, location in ((e.directive, at) for e, at in _directives(server))
            for function, kernels in _by_function(directive).items()
            if _matches(params.query, name := printable(f"{function} (kernel)"))
        ]

    @server.feature("omp-lsp/kernels")
    def table(_params: Any) -> list[dict[str, object]]:
        rows: list[dict[str, object]] = []
        for listed, location in _directives(server):
            directive, document = listed.directive, server.documents.at(listed.directive.span.path)
            figures = figures_for(directive, document, server.scopes.builder(listed.scope))
            rows += (
                {
                    "uri": location.uri,
                    "range": location.range,
                    "function": printable(kernel.function),
                    "name": printable(name),
                    "symbol": kernel.symbol,
                    "arch": kernel.arch,
                    "program": printable(kernel.program),
                    "folder": server.documents.uri(listed.scope.root),
                    "mode": kernel.mode,
                    "stateMachine": kernel.state_machine,
                    "sharing": kernel.shape and kernel.shape.sharing,
                    "certainty": kernel.certainty,
                    "outdated": directive.outdated,
                    "label": printable(label([kernel], figures, directive.outdated)),
                }
                for name, kernels in _by_function(directive).items()
                for kernel in kernels
            )
        return rows


def _directives(server: Server) -> Iterator[tuple[ListedDirective, types.Location]]:
    for listed in server.scopes.directives():
        if location := server.convert.location(listed.directive.span, listed.directive.text):
            yield listed, location


def _by_function(directive: TargetDirective) -> dict[str, list[Kernel]]:
    """By the short name of the function that holds the place."""
    short = names.told_apart({directive.function_of(kernel) for kernel in directive.kernels})
    found: dict[str, list[Kernel]] = {}
    for kernel in directive.own_kernels:
        found.setdefault(short[directive.function_of(kernel)], []).append(kernel)
    return found


def _matches(query: str, name: str) -> bool:
    """The letters of the query, in order, as LSP asks."""
    letters = iter(name.lower())
    return all(letter in letters for letter in query.lower().replace(" ", ""))
