"""Cuts and edits that work on a compiler's own text form of the IR."""

import re
from collections.abc import Collection

from omp_lsp.ir.module import definitions
from omp_lsp.ir.syntax import SYMBOL, unquote


def internalized(text: str, symbols: Collection[str]) -> str:
    """The module, with internal linkage for these functions."""
    for definition in definitions(text):
        if definition.symbol in symbols and definition.body is not None:
            marks = r"^define (?:dso_local |hidden |protected )*"
            text = text.replace(definition.text, re.sub(marks, "define internal ", definition.text))
    return text


def kernel_listing(text: str, symbol: str) -> str:
    """A kernel with its globals and the functions that it reaches, and no debug locations."""
    found = {definition.symbol: definition for definition in definitions(text)}
    order = [symbol] if symbol in found else []
    for name in order:
        used = map(unquote, SYMBOL.findall(found[name].body or ""))
        order += [other for other in dict.fromkeys(used) if other in found and other not in order]
    own = re.findall(rf'^@"?{re.escape(symbol)}\w*[^\n]*', text, re.M)
    code = re.sub(r",? !dbg !\d+", "", "\n\n".join(found[name].text for name in order))
    used_groups = set(re.findall(r" (#\d+)", code))
    groups = re.findall(r"^(attributes (#\d+) = .*)", text, re.M)
    kept = [line for line, group in groups if group in used_groups]
    return "\n\n".join(filter(None, ("\n".join(own), code, "\n".join(kept)))) + "\n"


def asks_mode(text: str, symbol: str) -> bool:
    """Whether a kernel calls the query, or reads the runtime's variable that is behind it."""
    query = r"call [^\n]*@__kmpc_is_spmd_exec_mode|load [^\n]*IsSPMDMode"
    return re.search(query, kernel_listing(text, symbol)) is not None
