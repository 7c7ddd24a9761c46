"""undefined-symbol: a call that the device link cannot resolve."""

from collections.abc import Iterator
from dataclasses import replace

from omp_lsp.analysis.runtime import Role, role_of
from omp_lsp.analysis.world import Node, Paths, calls_and_regions
from omp_lsp.ir import names
from omp_lsp.ir.summary import Frames
from omp_lsp.model import Finding, Kernel, Severity
from omp_lsp.rules import chains
from omp_lsp.rules.scope import Rule, Scope
from omp_lsp.source.tokens import use_span

_KERNEL = """
void weigh(double *a, int n) {
#pragma omp target teams distribute parallel for map(tofrom : a[0 : n])
  for (int i = 0; i < n; i++)
    a[i] *= weight(i);
}
"""
PAGE = f"""
A kernel reaches a function or variable that no file defines for the device. Only `build` and a
save report this: `check` treats the function as one that LLVM cannot see.

## Cost
There is no new binary. The last good one is kept.

## Example
```c
double weight(int i);
{_KERNEL}```

## Fix
Put the definition under `declare target`, in a file of the same program. A definition in another
file is not compiled for the device without that directive.

```c
#pragma omp declare target
double weight(int i) {{ return 1.0 / (i + 1); }}
#pragma omp end declare target
{_KERNEL}```
"""


def message(symbol: str, libraries: str) -> str:
    """`libraries` is the command that installs the device's math library."""
    name = names.untemplated(names.demangle(symbol))
    advice = "define it under `declare target`, in a file of this program"
    if role_of(symbol) is Role.MATH:
        advice = f"install the device's math library: {libraries}"
    return f"`{name}` has no device definition, so the GPU binary does not link; {advice}"


def find(scope: Scope, symbol: str, libraries: str) -> Iterator[Finding]:
    """One finding for each of the user's calls to the symbol, and each function that reads it."""
    name, text = names.untemplated(names.demangle(symbol)), message(symbol, libraries)
    for node in scope.world.nodes:
        calls = [call.frames for call in node.function.calls if call.callee == symbol]
        for frames in calls:
            yield from _at(scope, node, frames, name, text)
        if not calls and symbol in node.function.mentions and (place := node.function.place):
            for finding in _at(scope, node, (place,), name, text):
                path, line = finding.span.path, finding.span.line
                use = use_span(scope.sources.text(path), path, line, names.unqualified(name))
                yield replace(finding, span=use or finding.span)


def find_library_calls(scope: Scope) -> Iterator[Finding]:
    """For symbols that only the runtime names: AMD's hands `printf` to a C library."""
    text = (
        "this call needs a C library for the device, so the GPU binary does not link; "
        "remove it from the device's code, or define `NDEBUG` if it is an assertion"
    )
    for node in scope.world.nodes:
        for call in node.function.calls:
            if call.callee in ("__llvm_omp_vprintf", "printf", "__assert_fail"):
                yield from _at(scope, node, call.frames, "printf", text)


def _at(scope: Scope, node: Node, frames: Frames, name: str, text: str) -> Iterator[Finding]:
    kernel = next(iter(scope.world.reaching_kernels(node)), None)
    chain = Paths(kernel, calls_and_regions).chain(node) if kernel else ()
    owner = _record(scope, kernel)
    if trail := chains.follow(scope.sources, chain, frames):
        yield Finding(
            RULE.code,
            Severity.ERROR,
            text,
            scope.sources.call(trail.frame, trail.through or name),
            chains.from_kernel(owner, trail.calls) if owner else (),
            subject=name,
            function=chains.holder(trail.frame, owner),
            kernels=(owner.span,) if owner else (),
        )


def _record(scope: Scope, kernel: Node | None) -> Kernel | None:
    return next((each.kernel for each in scope.kernels if each.source is kernel), None)


RULE = Rule("undefined-symbol", "The device link lacks a definition", Severity.ERROR, PAGE)
