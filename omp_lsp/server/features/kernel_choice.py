"""Finds the kernels that a command's argument means, in any program of the workspace."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams

from omp_lsp.model import Kernel
from omp_lsp.server.files.documents import real_path
from omp_lsp.server.presentation.labels import dearest_first
from omp_lsp.server.protocol.convert import printable
from omp_lsp.server.protocol.rpc import request_failed
from omp_lsp.server.scheduling.workspace import ListedDirective
from omp_lsp.server.server import Server
from omp_lsp.source.editing.line_map import LineMap


@dataclass(frozen=True, slots=True)
class KernelAddress:
    path: Path
    line: int
    """From 0: that of a directive or a launch, or any below it up to the next."""
    program: object = None
    arch: object = None
    symbol: object = None


@dataclass(frozen=True, slots=True)
class ChosenKernels:
    listed: ListedDirective
    kernels: list[Kernel]
    """The costliest kernel comes first, since that is the one people ask about."""


def read_address(arguments: Sequence[Any]) -> KernelAddress:
    match arguments:
        case [{"uri": str(uri), "line": int(line)} as given] if path := real_path(uri):
            return KernelAddress(path, line, *map(given.get, ("program", "arch", "symbol")))
    raise JsonRpcInvalidParams("the command takes one argument: {uri, line}")


async def choose_when_analyzed(server: Server, address: KernelAddress) -> ChosenKernels:
    """Waits for the rest of the project only if the open programs do not have the kernel."""
    scopes = server.scopes
    for scope in list(scopes):
        if address.path in scope.focus or address.path in scope.files:
            await scope.settled()
    try:
        chosen = choose(server, address)
        if not chosen.listed.directive.outdated or scopes.owner(address.path):
            return chosen
    except JsonRpcException:
        if scopes.owner(address.path):
            raise
    for survey in [scopes.survey(scope) for scope in scopes]:
        await survey.settled()
    return choose(server, address)


def choose(server: Server, address: KernelAddress) -> ChosenKernels:
    above = [
        (at.range.start.line, listed)
        for listed in server.scopes.directives(address.path)
        if (at := server.convert.location(listed.directive.span, listed.directive.text))
        and at.range.start.line <= address.line
    ]
    if not above:
        raise request_failed(
            "There is no kernel here. Put the cursor on a `target` directive or a launch, or below"
        )
    nearest = max(line for line, _ in above)
    found = {
        k: listed for line, listed in above if line == nearest for k in listed.directive.kernels
    }
    kernels = list(found)
    for aspect, wanted in (("program", address.program), ("arch", address.arch)):
        known = ", ".join(sorted({f"`{getattr(kernel, aspect)}`" for kernel in kernels}))
        if wanted and not (kernels := [k for k in kernels if getattr(k, aspect) == wanted]):
            raise request_failed(
                printable(f"This kernel is not built for `{wanted}`, only {known}")
            )
    # A symbol changes with its line and with each save, so an old one is no error.
    kernels = dearest_first([k for k in kernels if k.symbol == address.symbol] or kernels)
    listed = found[kernels[0]]
    return ChosenKernels(listed, [kernel for kernel in kernels if found[kernel] is listed])


def choose_again(server: Server, earlier: ChosenKernels) -> ChosenKernels | None:
    """The same kernels in the newest analysis, wherever edits have moved them."""
    then = earlier.listed.directive
    identities = {(k.program, k.arch, then.function_of(k)) for k in earlier.kernels}
    candidates = [
        ChosenKernels(listed, dearest_first(kernels))
        for listed in server.scopes.directives(then.span.path)
        for now in [listed.directive]
        if (
            kernels := [
                k for k in now.kernels if (k.program, k.arch, now.function_of(k)) in identities
            ]
        )
    ]
    for each in candidates:
        now = each.listed.directive
        if LineMap(then.text, now.text).line(then.span.line) == now.span.line:
            return each
    # Its own line was edited. A function's only kernel is still the same one.
    before = earlier.listed.view.directives.get(then.span.path, ())
    namesakes = [
        d
        for d in before
        if any((k.program, k.arch, d.function_of(k)) in identities for k in d.kernels)
    ]
    return candidates[0] if len(candidates) == len(namesakes) == 1 else None
