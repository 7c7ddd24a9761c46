"""Reads what a module asks of the link and of the back end."""

import re
from collections.abc import Iterator
from functools import cached_property

from omp_lsp.ir import names
from omp_lsp.ir.constancy import changed_in, exposed_in
from omp_lsp.ir.constructs import constructs_in
from omp_lsp.ir.summary import Construct, Demands, Frames, Use
from omp_lsp.ir.syntax import SYMBOL, Locations, unquote
from omp_lsp.ir.text import definitions, global_symbols
from omp_lsp.model.patterns import lazy

_FOR_A_GPU = lazy(r'^target triple = "(nvptx|amdg)', re.M)
_HIDDEN = {"private", "internal", "hidden", "linkonce_odr"}


def read_demands(text: str, finished: bool = False) -> Demands:
    """Of the front end's IR, only what `Function.calls` lacks. Of finished IR, every use."""
    return _DemandReader(text, finished).demands()


class _DemandReader:
    def __init__(self, text: str, finished: bool) -> None:
        self._text = text
        self._finished = finished
        self._functions = list(definitions(text))
        self._variables = [each for each in global_symbols(text) if each.kind != "ifunc"]

    @cached_property
    def _locations(self) -> Locations:
        return Locations(self._text)

    def demands(self) -> Demands:
        declared = {f.symbol: f.words for f in self._functions if not f.body}
        declared |= {s: w for s, w, *_ in self._variables if {"external", "extern_weak"} & {*w}}
        # The launch provides dynamic shared memory, and a weak reference may stay null. A
        # thread-local variable stops a GPU's back end before there is a link.
        gpu = _FOR_A_GPU.search(self._text)
        undefined = {
            symbol
            for symbol, words in declared.items()
            if not symbol.startswith("llvm.")
            and not {"extern_weak", "addrspace(3)"} & {*words}
            and not (gpu and any(word.startswith("thread_local") for word in words))
        }
        leading = undefined | {f.symbol for f in self._functions if self._is_followed(f.symbol)}
        writable = frozenset(s for s, _, kind, _ in self._variables if kind == "global")
        constants = frozenset(s for s, _, kind, _ in self._variables if kind == "constant")
        # On the host, a constant that points to a variable tells what `declare target` would copy.
        uses = self._in_initializers(leading if gpu else leading | writable)
        leading |= uses.keys()
        constructs: list[Construct] = []
        for symbol, _, _, tail, body, _ in self._functions:
            if not body or not (self._finished or "!dbg" in tail):
                continue
            uses[symbol] = tuple(dict.fromkeys(self._in_body(body, leading)))
            for offset, operation, probe in constructs_in(body, gpu[1] == "amdg") if gpu else ():
                constructs.append(Construct(operation, symbol, self._frames(body, offset), probe))
        return Demands(
            {holder: own for holder, own in uses.items() if own or self._finished},
            tuple(dict.fromkeys(constructs)),
            frozenset(undefined),
            frozenset(self._kept()) - {*declared},
            writable,
            frozenset(() if gpu else self._changed(writable)),
            frozenset(() if gpu else constants),
            frozenset(self._exposed((writable | constants) & undefined if gpu else constants)),
        )

    def _kept(self) -> Iterator[str]:
        for symbol, words, _, value in self._variables:
            if _HIDDEN.isdisjoint(words):
                yield symbol
            elif "$ref" in symbol:
                # Clang keeps a `static` variable under `declare target` alive through this pointer.
                yield from map(unquote, SYMBOL.findall(value))

    def _changed(self, writable: frozenset[str]) -> Iterator[str]:
        for function in self._functions:
            yield from changed_in(function.body, writable)
        # The table that tells the runtime of a `declare target` variable changes nothing by itself.
        for symbol, *_, value in self._variables:
            if "offloading.entry" not in symbol:
                yield from writable.intersection(map(unquote, SYMBOL.findall(value)))

    def _exposed(self, variables: frozenset[str]) -> Iterator[str]:
        # Clang's own tables for the runtime have a number for a name, or one with "offload".
        variables = frozenset(s for s in variables if not s.isdigit() and ".offload" not in s)
        if self._finished or not variables:
            return
        for function in self._functions:
            yield from exposed_in(function.body, variables)
        for symbol, *_, value in self._variables:
            if " @" in value and "offloading.entry" not in symbol:
                yield from variables & {symbol, *map(unquote, SYMBOL.findall(value))}

    def _is_followed(self, symbol: str) -> bool:
        if symbol.startswith("llvm."):
            return False
        return self._finished or not names.is_generated(symbol)

    def _in_initializers(self, leading: set[str]) -> dict[str, tuple[Use, ...]]:
        """The variables that lead to one of these symbols, directly or through other variables."""
        named = {
            symbol: [*dict.fromkeys(map(unquote, SYMBOL.findall(value)))]
            for symbol, _, _, value in self._variables
            if "@" in value and ' c"' not in value and not symbol.startswith("llvm.")
        }
        wanted = set(leading)
        while more := [s for s in named.keys() - wanted if not wanted.isdisjoint(named[s])]:
            wanted.update(more)
        return {
            symbol: tuple(Use(other, ()) for other in others if other in wanted)
            for symbol, others in named.items()
            if symbol in wanted
        }

    def _in_body(self, body: str, leading: set[str]) -> Iterator[Use]:
        for found in SYMBOL.finditer(body):
            is_call = body.startswith("(", found.end())
            if (self._finished or not is_call) and (symbol := unquote(found[1])) in leading:
                yield Use(symbol, self._frames(body, found.end()))

    def _frames(self, body: str, offset: int) -> Frames:
        """Of the instruction at an offset. A body's last line is its closing brace."""
        return self._locations.frames_in(body[offset : body.index("\n", offset)])
