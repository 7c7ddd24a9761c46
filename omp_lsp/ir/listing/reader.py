"""Looks up the functions, globals and places of a listing, and decodes each on first use."""

import os
import re
from functools import cached_property

from omp_lsp.ir.listing.decoding import decode_routine
from omp_lsp.ir.listing.instructions import GlobalVariable, Routine
from omp_lsp.ir.listing.simplify import HostListing
from omp_lsp.ir.listing.types import TypeTable, leading_type
from omp_lsp.ir.summary import Frame
from omp_lsp.ir.syntax import NAME, SYMBOL, Locations, split_list, unquote
from omp_lsp.model.patterns import lazy

_DEFINITION = lazy(rf"\ndefine (\w+)[^@\n]*@({NAME})\(")
_GLOBAL = lazy(rf"\n@({NAME}) = ((?:[\w()]+ )*?)(global|constant|alias) (.*)")
_DECLARE_TARGET = lazy(r' = !\{i32 1, !("[^"]*"), i32 (\d+), i32 \d+\}')
_REQUIREMENTS = lazy(
    r"__tgt_(?:register_requires\(i64 (?:noundef )?(\d+)\)"
    r"|offload_entry \{ ptr null, [^{}\n]*i32 16, i32 (\d+) \}"
    r"|offload_entry \{ i64 0, i16 \d+, i16 \d+, i32 16, [^{}\n]*i64 (\d+), ptr null \})"
)
_UNIFIED_SHARED_MEMORY = 8
_TO_OR_ENTER = ("0", "2")
_LOCAL = ("private", "internal")
_REPLACEABLE = ("weak", "linkonce", "available_externally", "common")


class HostModule:
    def __init__(self, listing: HostListing) -> None:
        self._text = text = listing.unpack()
        self.line_count = text.count("\n")
        self._types = TypeTable(text, listing.layouts)
        self._starts: dict[str, int] = {}
        self._variables: dict[str, tuple[bool, str]] = {}
        self._routines: dict[str, Routine] = {}
        self._decoded_variables: dict[str, GlobalVariable] = {}
        self.aliases: dict[str, str] = {}
        linkages = {}
        for found in _DEFINITION.finditer(text):
            self._starts[unquote(found[2])] = found.end()
            linkages[unquote(found[2])] = found[1]
        for name, words, kind, rest in _GLOBAL.findall(text):
            if words.startswith("extern"):
                continue
            linkages[unquote(name)] = words.partition(" ")[0]
            if kind == "alias":
                self.aliases[unquote(name)] = unquote(SYMBOL.findall(rest)[-1])
            else:
                self._variables[unquote(name)] = kind == "constant", rest
        self.defined = frozenset(linkages)
        self.local = frozenset(name for name, word in linkages.items() if word in _LOCAL)
        self.replaceable = frozenset(n for n, w in linkages.items() if w.startswith(_REPLACEABLE))
        self.declare_target = frozenset(
            unquote(name) for name, flags in _DECLARE_TARGET.findall(text) if flags in _TO_OR_ENTER
        )

    @property
    def functions(self) -> list[str]:
        return list(self._starts)

    @cached_property
    def has_unified_memory(self) -> bool:
        flags = (int("".join(groups)) for groups in _REQUIREMENTS.findall(self._text))
        return any(each & _UNIFIED_SHARED_MEMORY for each in flags)

    @cached_property
    def constructors(self) -> list[str]:
        """The functions that run before `main`."""
        _, listed = self._variables.get("llvm.global_ctors", (False, ""))
        return [unquote(name) for name in re.findall(rf"i32 \d+, ptr @({NAME})", listed)]

    def is_function(self, symbol: str) -> bool:
        return symbol in self._starts

    def mentions(self, symbol: str) -> set[str]:
        """The symbols in a function's body."""
        start = self._starts[symbol]
        return set(map(unquote, SYMBOL.findall(self._text, start, self._text.index("\n}", start))))

    def routine(self, symbol: str) -> Routine:
        if symbol not in self._routines:
            start = self._starts[symbol]
            head, _, body = self._text[start : self._text.index("\n}", start)].partition("\n")
            self._routines[symbol] = decode_routine(symbol, split_list(head)[0], body, self._types)
        return self._routines[symbol]

    def variable(self, symbol: str) -> GlobalVariable:
        if symbol not in self._decoded_variables:
            self._decoded_variables[symbol] = self._decode_variable(symbol)
        return self._decoded_variables[symbol]

    def _decode_variable(self, symbol: str) -> GlobalVariable:
        is_constant, rest = self._variables[symbol]
        typed = split_list(rest)[0][0]
        kind = leading_type(typed)
        value = typed[len(kind) + 1 :]
        is_zeroed = value == "zeroinitializer"
        is_listed = not is_zeroed and bool(self._types.leaves(kind))
        return GlobalVariable(
            self._types.size(kind),
            is_constant,
            is_zeroed,
            tuple(self._types.initial_values(typed)) if is_listed else (),
            () if is_listed or value[0] == "c" else tuple(map(unquote, SYMBOL.findall(value))),
            unquote(value[1:]).rstrip("\0") if value.startswith('c"') else "",
        )

    def frame(self, location: str) -> Frame | None:
        frames = self._locations.frames(location)
        return frames[0] if frames and frames[0].line else None

    def path(self, name: str) -> str:
        """A file's name in the runtime's own location strings, as debug locations spell it."""
        return os.path.join(self._directory, name)

    @cached_property
    def _locations(self) -> Locations:
        return Locations(self._text)

    @cached_property
    def _directory(self) -> str:
        folders = re.findall(r'^!\d+ = !DIFile\(.*, directory: ("[^"]+")', self._text, re.M)
        return unquote(folders[0]) if folders else ""
