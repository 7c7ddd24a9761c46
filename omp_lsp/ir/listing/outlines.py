"""What a function's source does, in terms that the host's and the device's front ends share.

The data checks read the host's copy of a kernel. Where the two outlines of a function differ, as
by `#ifdef __NVPTX__` or `declare variant`, that copy does not tell what the device does.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import chain

from omp_lsp.ir import names
from omp_lsp.ir.graph import closure
from omp_lsp.ir.listing.simplify import FUNCTION
from omp_lsp.ir.syntax import CALLEE, LINE, NAME, SYMBOL, VALUE, Locations, unquote

Outlines = dict[str, frozenset[tuple[object, ...]]]

_COMPUTES = re.compile(
    r"f?(add|sub|mul|neg)|[suf](div|rem)|shl|[al]shr|and|x?or|[if]cmp|select|atomicrmw|cmpxchg"
)
_LITERAL = re.compile(r"(?<![\w%@.#!(-])(?<!align )(?:-?\d[\w.+-]*|true|false)(?![\w.]| x )")
_OF_THE_RUNTIME = re.compile(
    r"%\.|@__kmpc_(?!alloc_shared)|%captured_vars|\.casted|\.zero\.addr|%dyn_ptr|%agg\.captured"
)
_COMBINES_REDUCTIONS = re.compile(
    r"^\.omp\.reduction\.(?:case1|then).*?^\.omp\.reduction\.(?:default|done)", re.M | re.S
)
_DEVICE_INSTRUCTION = re.compile(r" asm |@llvm\.(?:nvvm|amdgcn)\.")
_INITIAL_VALUE = re.compile(rf"^@({NAME}) = [\w() ]*?(?:global|constant) (.*?)(?:, align|$)", re.M)
_CONSTRUCTS = {
    "parallel": re.compile(r"@__kmpc_(?:fork_call|parallel_\d+)\("),
    "distribute": re.compile(r"@__kmpc_\w+_static_init\w+\([^,]*, [^,]*, i32 9[12],"),
    "for": re.compile(r"@__kmpc_(?:for_static|dispatch)_init\w+\([^,]*, [^,]*, i32 (?!9[12],)"),
    "exclusive": re.compile(r"@__kmpc_(?:critical|single|master|masked|ordered)"),
    "reduction": re.compile(r"@__kmpc_\w*reduce"),
    "shared memory": re.compile(r"addrspace\(3\) @|@__kmpc_(?:aligned_)?alloc\("),
}


def outlines(text: str) -> Outlines:
    """Of each of the user's functions and kernels, with the regions that are outlined from it."""
    bodies = {unquote(found[1]): found[0] for found in FUNCTION.finditer(text)}
    locations, initial_values = Locations(text), dict(_INITIAL_VALUE.findall(text))

    def regions(symbol: str) -> Iterator[str]:
        for name in map(unquote, SYMBOL.findall(bodies[symbol])):
            if name in bodies and ("omp_outlined" in name or name == f"{symbol}_debug__"):
                yield name

    found = {}
    for symbol in bodies:
        if names.kernel_parent(symbol) or _is_the_users(symbol):
            parts = (
                _features(bodies[each], locations, initial_values)
                for each in closure([symbol], regions)
            )
            found[symbol] = frozenset(chain.from_iterable(parts))
    return found


def _is_the_users(symbol: str) -> bool:
    """The device's math functions are variants, which go by the names of the host's."""
    name = names.demangle(symbol) if "$ompvariant$" in symbol else symbol
    is_library = names.is_library(name) or any(map(names.is_host_library, (name, symbol)))
    return not is_library and not names.is_generated(symbol)


def _features(
    body: str, locations: Locations, initial_values: Mapping[str, str]
) -> Iterator[tuple[object, ...]]:
    """Leaves out what each side does in its own way: directives, the ABI and library calls."""
    body = _COMBINES_REDUCTIONS.sub("combined", body)
    yield from ((name,) for name, pattern in _CONSTRUCTS.items() if pattern.search(body))
    of_the_runtime: set[str] = set()
    for _, result, opcode, _, rest in LINE.findall(body):
        operands = rest.partition(", !")[0]
        if _OF_THE_RUNTIME.search(operands) or not of_the_runtime.isdisjoint(
            VALUE.findall(operands)
        ):
            of_the_runtime.add(result)
            continue
        if not (frames := locations.frames_in(rest)):
            continue
        line, literals = frames[0].line, tuple(_LITERAL.findall(operands))
        for name in SYMBOL.findall(operands):
            if name in initial_values and not name.startswith((".", "__PRETTY", "__func__")):
                yield from ((line, each) for each in _LITERAL.findall(initial_values[name]))
        if opcode in ("call", "invoke"):
            callee = CALLEE.search(operands)
            if _DEVICE_INSTRUCTION.search(operands):
                yield line, "device instruction"
            elif callee and callee[1][0] == "@" and _is_the_users(unquote(callee[1][1:])):
                yield line, callee[1], literals
        elif _COMPUTES.fullmatch(opcode) or result.startswith("%arrayidx"):
            yield line, opcode, literals
        elif opcode == "store" and not operands.startswith("ptr"):
            is_parameter_copy = not literals and line == frames[0].function_line
            if not is_parameter_copy:
                yield line, opcode, literals
