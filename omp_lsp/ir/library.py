"""Which functions of a device library LLVM can see all the way through, once it is linked in."""

import re
from collections.abc import Sequence

from omp_lsp.ir.graph import closure
from omp_lsp.ir.syntax import NAME, unquote
from omp_lsp.ir.text import definitions
from omp_lsp.model.patterns import lazy

_CALL = lazy(rf"\b(?:call|invoke) [^@\n]*?(?:(asm) [^\n]*|(%{NAME})\(|@({NAME})\()")
_WRITE = lazy(r"^\s*(?:%\S+ = )?(?:store|atomicrmw|cmpxchg) (?!.*, ptr addrspace\(5\))", re.M)
_Function = tuple[int, str]
"""A module's index and a symbol, since several modules may have a local function of one name."""


def transparent_functions(modules: Sequence[str]) -> dict[str, bool]:
    """The public functions that reach no unknown code, each with whether it writes to memory.

    Unknown code is inline assembly, a call through a pointer, or a function that none defines.
    """
    bodies: dict[_Function, str] = {}
    public: dict[str, _Function] = {}
    for index, text in enumerate(modules):
        for each in definitions(text):
            if each.body:
                bodies[index, each.symbol] = each.body
                if not {"internal", "private"}.intersection(each.words):
                    public.setdefault(each.symbol, (index, each.symbol))
    callers: dict[_Function, list[_Function]] = {}
    unknown = []
    for function, body in bodies.items():
        for assembly, pointer, name in _CALL.findall(body):
            own = (function[0], unquote(name))
            if callee := own if own in bodies else public.get(own[1]):
                callers.setdefault(callee, []).append(function)
            elif assembly or pointer or not name.startswith("llvm."):
                unknown.append(function)
    writers = (function for function, body in bodies.items() if _WRITE.search(body))
    opaque, writing = (closure(seeds, lambda f: callers.get(f, ())) for seeds in (unknown, writers))
    return {symbol: each in writing for symbol, each in public.items() if each not in opaque}
