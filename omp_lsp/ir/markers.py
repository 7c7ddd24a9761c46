"""Marks the calls to the device runtime, to see which of them the optimizer destroys.

Each call gets a marker before it and another after it. LLVM may not remove a marker that it can
reach, so where only the first is left, it has decided that the call never returns.
"""

import re
from collections.abc import Collection

from omp_lsp.ir.summary import Destroyed
from omp_lsp.ir.syntax import Locations
from omp_lsp.ir.text import bodies, definitions, rewritten
from omp_lsp.model.patterns import lazy

_CALL = lazy(
    r"^(  (?:%\S+ = )?(?:tail )?call [^@\n]*"
    r'@"?(?!__kmpc_error)(__kmpc_\w+|omp_\w+|ompx_\w+|llvm_omp_\w+)"?\([^\n]*)'
    r"\n(?!  unreachable)",
    re.M,
)
_MARKER = lazy(
    r"call void @omp_lsp\.(before|after)\.(\w+)\.(\d+)\(\)[^\n]*?(?:!dbg (!\d+)|$)", re.M
)
_HARMLESS = (
    "nounwind nosync nofree nocallback memory(inaccessiblemem: readwrite) "
    '"llvm.assume"="ompx_spmd_amenable,omp_no_openmp"'
)


def with_markers(text: str, symbols: Collection[str]) -> str:
    """Marks these functions, in a front end's IR as its compiler prints it, runtime and all."""
    functions = bodies(text).values()
    runtime = {each.symbol for each in functions if "!dbg" not in each.tail}
    markers: list[str] = []

    def mark(call: re.Match[str]) -> str:
        line, callee = call.groups()
        if callee not in runtime:
            return call[0]
        location = "".join(re.findall(r", !dbg !\d+", line))
        pair = [f"@omp_lsp.{side}.{callee}.{len(markers)}()" for side in ("before", "after")]
        markers.extend(pair)
        return f"  call void {pair[0]}{location}\n{line}\n  call void {pair[1]}{location}\n"

    text = rewritten(text, ((f, _CALL.sub(mark, f.text)) for f in functions if f.symbol in symbols))
    return text + "".join(f"declare void {marker} {_HARMLESS}\n" for marker in markers)


def destroyed_functions(text: str) -> tuple[Destroyed, ...]:
    """`text` is what the passes made of `with_markers`."""
    locations, found = Locations(text), []
    for function in definitions(text):
        markers = _MARKER.findall(function.body)
        passed = {number for side, _, number, _ in markers if side == "after"}
        for _, callee, _, node in [each for each in markers if each[2] not in passed][:1]:
            whole = "\n  ret " not in function.body
            found.append(Destroyed(function.symbol, callee, locations.frames(node), whole))
    return tuple(found)


def with_lost_code(text: str) -> frozenset[str]:
    """The functions of optimized IR that bear the marks of a path which LLVM took for dead."""
    lost = re.compile(r"^  unreachable|@llvm\.assume\(", re.M)
    return frozenset(each.symbol for each in definitions(text) if lost.search(each.body))
