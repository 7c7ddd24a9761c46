"""Cuts and edits that work on a compiler's own text form of the IR."""

import re
from collections.abc import Collection, Iterable, Mapping

from omp_lsp.ir.graph import closure
from omp_lsp.ir.module import Definition, definitions
from omp_lsp.ir.syntax import SYMBOL, unquote

_MARKS = re.compile(r"^define (?:linkonce_odr |dso_local |hidden |protected )*")
_ON_DEMAND = {"internal", "private", "linkonce_odr"}
"""Clang emits a function of these linkages only where something uses it."""


def internalized(text: str, symbols: Collection[str]) -> str:
    """The module, with internal linkage for these functions and the inline ones only they use."""
    found = bodies(text)
    in_globals = SYMBOL.findall("\n".join(re.findall(r"^@.*", text, re.M)))
    emitted = (s for s, d in found.items() if s not in symbols and _ON_DEMAND.isdisjoint(d.words))
    used = reached_from(found, [*emitted, *map(unquote, in_globals)])
    for symbol, definition in found.items():
        if symbol in symbols or ("linkonce_odr" in definition.words and symbol not in used):
            text = text.replace(definition.text, _MARKS.sub("define internal ", definition.text))
    return text


def bodies(text: str) -> dict[str, Definition]:
    """The functions that a module defines, by symbol."""
    return {each.symbol: each for each in definitions(text) if each.body is not None}


def named_in(found: Mapping[str, Definition], symbol: str, pattern: re.Pattern[str]) -> list[str]:
    """The functions of `found` that `pattern` matches in the body of one of them."""
    named = map(unquote, pattern.findall(found[symbol].body or ""))
    return [each for each in named if each in found]


def reached_from(
    found: Mapping[str, Definition], roots: Iterable[str], pattern: re.Pattern[str] = SYMBOL
) -> dict[str, None]:
    """The functions that the roots name, and so on, nearest first."""
    return closure(filter(found.__contains__, roots), lambda each: named_in(found, each, pattern))


def kernel_listing(text: str, symbol: str) -> str:
    """A kernel with its globals and the functions that it reaches, and no debug locations."""
    found = {definition.symbol: definition for definition in definitions(text)}
    order = reached_from(found, [symbol])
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
