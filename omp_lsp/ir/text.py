"""Cuts the functions and globals out of a module's text form, and edits it."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from omp_lsp.ir.graph import closure
from omp_lsp.ir.syntax import NAME, SYMBOL, split_list, unquote
from omp_lsp.model.patterns import lazy

HEADER = lazy(rf"^(define|declare) ([^@\n]*)@({NAME})\(([^\n]*)", re.M)
_GLOBAL = lazy(rf"^@({NAME}) = ((?:\w+(?:\(\w+\))? )*?)(global|constant|alias|ifunc) (.*)", re.M)
_MARKS = lazy(r"^define (?:linkonce_odr |dso_local |hidden |protected )*")
_ON_DEMAND = {"internal", "private", "linkonce_odr"}
"""Clang emits a function of these linkages only where something uses it."""


class Definition(NamedTuple):
    """A function as the text has it. A declaration's body is empty."""

    symbol: str
    words: list[str]
    parameters: list[str]
    tail: str
    body: str
    text: str


class GlobalSymbol(NamedTuple):
    """A variable, a constant or an alias, as the text has it."""

    symbol: str
    words: list[str]
    kind: str
    value: str


def definitions(text: str) -> Iterator[Definition]:
    for header in HEADER.finditer(text):
        parameters, end = split_list(header[4])
        stop = text.index("\n}", header.end()) + 2 if header[1] == "define" else header.end()
        body, whole = text[header.end() : stop], text[header.start() : stop]
        yield Definition(
            unquote(header[3]), header[2].split(), parameters, header[4][end:], body, whole
        )


def global_symbols(text: str) -> Iterator[GlobalSymbol]:
    for name, words, kind, value in _GLOBAL.findall(text):
        yield GlobalSymbol(unquote(name), words.split(), kind, value)


def rewritten(text: str, changes: Iterable[tuple[Definition, str]]) -> str:
    """With new text for some functions. The changes must be in the order of the text."""
    pieces, position = list[str](), 0
    for definition, replacement in changes:
        start = text.index(definition.text, position)
        pieces += (text[position:start], replacement)
        position = start + len(definition.text)
    return "".join(pieces) + text[position:]


def internalized(text: str, symbols: Collection[str]) -> str:
    """The module, with internal linkage for these functions and the inline ones only they use."""
    found = bodies(text)
    in_globals = SYMBOL.findall("\n".join(re.findall(r"^@.*", text, re.M)))
    emitted = (s for s, d in found.items() if s not in symbols and _ON_DEMAND.isdisjoint(d.words))
    used = reached_from(found, [*emitted, *map(unquote, in_globals)])
    unused = {s for s, d in found.items() if "linkonce_odr" in d.words and s not in used}
    chosen = (d for s, d in found.items() if s in symbols or s in unused)
    return rewritten(text, ((d, _MARKS.sub("define internal ", d.text)) for d in chosen))


def bodies(text: str) -> dict[str, Definition]:
    """The functions that a module defines, by symbol."""
    return {each.symbol: each for each in definitions(text) if each.body}


def named_in(found: Mapping[str, Definition], symbol: str, pattern: re.Pattern[str]) -> list[str]:
    """The functions of `found` that `pattern` matches in the body of one of them."""
    named = map(unquote, pattern.findall(found[symbol].body))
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
