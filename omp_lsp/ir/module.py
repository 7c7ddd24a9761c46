"""Summarizes a module from its text form."""

import re
from collections.abc import Iterable, Mapping

from omp_lsp.ir import names
from omp_lsp.ir.body import BodyReader, not_captured
from omp_lsp.ir.graph import closure
from omp_lsp.ir.loops import LoopReader
from omp_lsp.ir.summary import Entry, Function, Linkage, Module
from omp_lsp.ir.syntax import NAME, SYMBOL, Locations, attribute_groups, location_in, unquote
from omp_lsp.ir.text import HEADER, Definition, definitions, global_symbols
from omp_lsp.model import Mode, Specialization
from omp_lsp.model.patterns import lazy

_ENVIRONMENT = lazy(r"\{ i8 (\d+), i8 \d+, i8 (\d+),")
_OLD_INIT = lazy(r"@__kmpc_target_init\(.*, i8 (?:\w+ )*\d+, i1 (?:\w+ )*(true|false)")
_ANNOTATION = lazy(rf'^!\d+ = !\{{ptr @({NAME}),.*!"kernel", i32 1', re.M)
_MODES = {1: Mode.GENERIC, 2: Mode.SPMD, 3: Mode.SPMDIZED}
_SPECIALIZATIONS = {
    6: Specialization.NO_LOOP,
    7: Specialization.BIG_JUMP_LOOP,
    8: Specialization.CROSS_TEAM_REDUCTION,
}
_LINKAGES = {
    "private": Linkage.LOCAL,
    "internal": Linkage.LOCAL,
    "linkonce_odr": Linkage.INLINE,
    "weak_odr": Linkage.INLINE,
    "available_externally": Linkage.INLINE,
    "weak": Linkage.WEAK,
    "linkonce": Linkage.WEAK,
    "common": Linkage.WEAK,
    "external": Linkage.DECLARED,
    "extern_weak": Linkage.DECLARED,
}


def _linkage(words: list[str], defined: bool = True) -> Linkage:
    if not defined:
        return Linkage.DECLARED
    return _LINKAGES.get(words[0], Linkage.STRONG) if words else Linkage.STRONG


def entries(text: str) -> dict[str, Entry]:
    """Each kernel's mode, from the globals that the runtime reads it from."""
    found: dict[str, Entry] = {}
    for symbol, _, _, value in global_symbols(text):
        if symbol.endswith("_kernel_environment") and (fields := _ENVIRONMENT.search(value)):
            kernel = _kernel_of(symbol, "_kernel_environment")
            entry = _entry(int(fields[2]), runtime_machine=fields[1] == "1")
            if entry and not (kernel in found and found[kernel].specialization):
                found[kernel] = entry
        elif symbol.endswith("_exec_mode") and (mode := re.match(r"i8 (\d+)", value)):
            kernel = _kernel_of(symbol, "_exec_mode")
            # Clang 16 passes the choice of machine to a call that is later inlined.
            entry = _entry(int(mode[1]), runtime_machine=mode[1] == "1")
            # ROCm's clang writes both globals, and only the environment knows the machine.
            if entry and (kernel not in found or entry.specialization):
                found[kernel] = entry
    return found


def _entry(mode: int, runtime_machine: bool) -> Entry | None:
    if mode in _SPECIALIZATIONS:
        return Entry(Mode.SPMD, runtime_machine=False, specialization=_SPECIALIZATIONS[mode])
    return Entry(_MODES[mode], runtime_machine) if mode in _MODES else None


def _specialized(entry: Entry | None, code: str) -> Entry:
    """For a kernel that starts with `__kmpc_specialized_kernel_init`, whatever its mode's value."""
    kind = (entry and entry.specialization) or Specialization.OTHER
    if "@__kmpc_xteamr_" in code:
        kind = Specialization.CROSS_TEAM_REDUCTION
    return Entry(Mode.SPMD, runtime_machine=False, specialization=kind)


def _kernel_of(symbol: str, suffix: str) -> str:
    return symbol.removesuffix(suffix).removesuffix("_debug__")


def summarize(text: str, with_loops: bool = False, calls_only: bool = False) -> Module:
    found = {definition.symbol: definition for definition in definitions(text)}
    variables = {each.symbol: each for each in global_symbols(text)}
    aliases = {
        symbol: unquote(targets[-1])
        for symbol, _, kind, value in variables.values()
        if kind == "alias" and (targets := SYMBOL.findall(value))
    }
    locations = Locations(text)
    reader = BodyReader(attribute_groups(text), locations, aliases)
    functions = {s: _declare(d, reader, locations) for s, d in found.items()}

    def read(symbol: str) -> Iterable[str]:
        """Fills in a function's body, and gives the functions that it uses."""
        function, body = functions[symbol], found[symbol].body
        if function.linkage is not Linkage.DECLARED:
            functions[symbol] = function = (
                reader.read_calls(function, body)
                if calls_only
                else reader.read(function, found[symbol].parameters, body)
            )
        return found.keys() & function.mentions.union(call.callee or "" for call in function.calls)

    seen = closure((s for s, d in found.items() if "!dbg" in d.tail or not _is_linked_in(s)), read)
    _mark_kernels(text, functions, found)
    functions = {symbol: function for symbol, function in functions.items() if symbol in seen}
    if with_loops:
        loops = LoopReader(text, locations, aliases)
        for symbol, function in functions.items():
            if function.linkage is not Linkage.DECLARED:
                functions[symbol] = loops.read(function, found[symbol].tail, found[symbol].body)
    for alias, target in aliases.items():
        if target in functions and (linkage := _linkage(variables[alias].words)) != Linkage.LOCAL:
            functions[alias] = functions[target]._replace(
                symbol=alias, linkage=linkage, writes_memory=True, is_alias=True
            )
    stored = frozenset(
        aliases.get(symbol, symbol)
        for name, _, kind, value in variables.values()
        if kind != "alias" and not name.startswith("llvm.") and "@" in value
        for symbol in map(unquote, SYMBOL.findall(value))
    )
    words = {symbol: (_linkage(w), w) for symbol, w, _, _ in variables.values()}
    words |= {s: (_linkage(d.words, bool(d.body)), d.words) for s, d in found.items()}
    return _with_symbols(functions, stored, words, aliases)


def _is_linked_in(symbol: str) -> bool:
    """The runtime's own helpers, which are read only if the user's code leads to them."""
    return names.is_library(symbol) or symbol.startswith(("_ZN12_GLOBAL__N_1", "_ZL", "_ZN4impl"))


def _declare(definition: Definition, reader: BodyReader, locations: Locations) -> Function:
    symbol, words, parameters, tail, body, _ = definition
    attributes = reader.attributes(tail)
    node = location_in(tail)
    own = bool(body and (node or not names.is_library(symbol)))
    return Function(
        symbol,
        names.demangle(symbol),
        _linkage(words, own),
        locations.scope(node) if node and own else None,
        attributes.assumptions,
        attributes.writes_memory,
        not_captured(parameters),
        tuple(
            index
            for index, text in enumerate(parameters)
            if text.startswith("ptr") and not re.search(r" (sret|byval|byref)\(", text)
        ),
        returns_value=words[-1:] != ["void"] or any(" sret(" in text for text in parameters),
    )


def _mark_kernels(
    text: str, functions: dict[str, Function], found: Mapping[str, Definition]
) -> None:
    annotated = {unquote(name) for name in _ANNOTATION.findall(text)}
    modes = entries(text)
    for symbol, definition in found.items():
        convention = "ptx_kernel" in definition.words or "amdgpu_kernel" in definition.words
        if not definition.body or not (convention or symbol in annotated):
            continue
        # With -g, clang moves the kernel's code into a function of its own.
        inner = found.get(f"{symbol}_debug__")
        code = definition.body + (inner.body if inner else "")
        entry = modes.get(symbol)
        if entry and (old := _OLD_INIT.search(code)):
            entry = entry._replace(runtime_machine=old[1] == "true")
        if "@__kmpc_specialized_kernel_init(" in code:
            entry = _specialized(entry, code)
        parent = names.kernel_parent(symbol)
        if parent and not entry and not re.search(r"@__kmpc_\w*(target|kernel)_init", code):
            # `ompx_bare` starts no runtime, and all its threads run from the start.
            entry = Entry(Mode.SPMD, runtime_machine=False)
        if entry or "@__kmpc_target_init(" in code:
            name = names.demangle(parent[0]) if parent else functions[symbol].name
            functions[symbol] = functions[symbol]._replace(name=name, is_kernel=True, entry=entry)


def _with_symbols(
    functions: Mapping[str, Function],
    stored: frozenset[str],
    words: Mapping[str, tuple[Linkage, list[str]]],
    aliases: Mapping[str, str],
) -> Module:
    def having(*linkages: Linkage) -> frozenset[str]:
        return frozenset(
            symbol
            for symbol, (linkage, _) in words.items()
            if linkage in linkages and not symbol.startswith("llvm.")
        )

    defined = having(Linkage.STRONG, Linkage.INLINE, Linkage.WEAK)
    public = frozenset(symbol for symbol in defined if _is_public(words[symbol][1]))
    weak = having(Linkage.WEAK).union(s for s, (_, own) in words.items() if "extern_weak" in own)
    weak |= {aliases[alias] for alias in weak & aliases.keys()}
    strong, needed = having(Linkage.STRONG), having(Linkage.DECLARED)
    return Module(functions, stored, defined, strong, needed, public, weak)


def _is_public(words: list[str]) -> bool:
    omittable = "linkonce_odr" in words and "unnamed_addr" in words
    return "hidden" not in words and not omittable


def declared_functions(text: str) -> frozenset[str]:
    return frozenset(unquote(m[3]) for m in HEADER.finditer(text) if m[1] == "declare")


def public_symbols(text: str) -> frozenset[str]:
    """`Module.public`, without the cost of a summary."""
    symbols = [(each.symbol, each.words) for each in global_symbols(text)]
    symbols += [(unquote(m[3]), m[2].split()) for m in HEADER.finditer(text) if m[1] == "define"]
    return frozenset(
        symbol
        for symbol, words in symbols
        if _linkage(words) not in (Linkage.LOCAL, Linkage.DECLARED) and _is_public(words)
    )
