"""The kernels of the whole workspace: as symbols, and as the answer to `omp-lsp/kernels`."""

from collections.abc import Iterator
from typing import Any

from lsprotocol import types

from omp_lsp.server.presentation.labels import Figures, figures_for, label
from omp_lsp.server.protocol.convert import printable
from omp_lsp.server.scheduling.reports import TargetDirective
from omp_lsp.server.scheduling.scope import EditorScope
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
            for _, directive, location in _directives(server)
            for function in dict.fromkeys(kernel.function for kernel in directive.kernels)
            if _matches(params.query, name := printable(f"{function} (kernel)"))
            and (kernels := [k for k in directive.kernels if k.function == function])
        ]

    @server.feature("omp-lsp/kernels")
    def table(_params: Any) -> list[dict[str, object]]:
        rows: list[dict[str, object]] = []
        for scope, directive, location in _directives(server):
            document = server.documents.at(directive.span.path)
            figures = figures_for(directive, document, server.scopes.builder(scope))
            rows += (
                {
                    "uri": location.uri,
                    "range": location.range,
                    "function": printable(kernel.function),
                    "symbol": kernel.symbol,
                    "arch": kernel.arch,
                    "program": printable(kernel.program),
                    "mode": kernel.mode,
                    "stateMachine": kernel.state_machine,
                    "certainty": kernel.certainty,
                    "label": label([kernel], figures, directive.outdated),
                }
                for kernel in directive.kernels
            )
        return rows


def _directives(server: Server) -> Iterator[tuple[EditorScope, TargetDirective, types.Location]]:
    for scope in server.scopes:
        for directives in scope.directives.values():
            for directive in directives:
                if location := server.convert.location(directive.span, directive.text):
                    yield scope, directive, location


def _matches(query: str, name: str) -> bool:
    """The letters of the query, in order, as LSP asks."""
    letters = iter(name.lower())
    return all(letter in letters for letter in query.lower().replace(" ", ""))
