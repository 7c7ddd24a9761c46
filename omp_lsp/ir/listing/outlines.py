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
from omp_lsp.model.patterns import lazy

Outlines = dict[str, frozenset[tuple[object, ...]]]

_COMPUTES = lazy(
    r"f?(add|sub|mul|neg)|[suf](div|rem)|shl|[al]shr|and|x?or|[if]cmp|select|atomicrmw|cmpxchg"
)
_LITERAL = lazy(r"(?<![\w%@.#!(-])(?<!align )(?:-?\d[\w.+-]*|true|false)(?![\w.]| x )")
_OF_THE_RUNTIME = lazy(
    r"%\.|@__kmpc_(?!alloc_shared)|%captured_vars|\.casted|\.zero\.addr|%dyn_ptr|%agg\.captured"
)
_COMBINES_REDUCTIONS = lazy(
    r"^\.omp\.reduction\.(?:case1|then).*?^\.omp\.reduction\.(?:default|done)", re.M | re.S
)
_DEVICE_INSTRUCTION = lazy(r" asm |@llvm\.(?:nvvm|amdgcn)\.")
_INITIAL_VALUE = lazy(rf"^@({NAME}) = [\w() ]*?(?:global|constant) (.*?)(?:, align|$)", re.M)
_VARIABLE = lazy(r"[%@]([A-Za-z_$][\w$]*)(?:\.addr\d*)?")
_TEMPORARY = lazy(r"(?:_?tmp|retval|coerce|vla|this)\d*")
_MEMBER = lazy(rf"%{NAME}, [^,]*, i32 0, i32 \d+$")
_NO_OPERAND = lazy(rf"label %{NAME}|[%@]{NAME}\(|, %{NAME} \]")
"""A block, or a callee."""
_MOST_SOURCES = 8
_CONSTRUCTS = {
    "parallel": lazy(r"@__kmpc_(?:fork_call|parallel_\d+)\("),
    "distribute": lazy(r"@__kmpc_\w+_static_init\w+\([^,]*, [^,]*, i32 9[12],"),
    "for": lazy(r"@__kmpc_(?:for_static|dispatch)_init\w+\([^,]*, [^,]*, i32 (?!9[12],)"),
    "exclusive": lazy(r"@__kmpc_(?:critical|single|master|masked|ordered)"),
    "reduction": lazy(r"@__kmpc_\w*reduce"),
    "shared memory": lazy(r"addrspace\(3\) @|@__kmpc_(?:aligned_)?alloc\("),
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
    sources = _Provenance(body)
    for _, result, opcode, _, rest in LINE.findall(body):
        operands = rest.partition(", !")[0]
        used = sources.note(result, opcode, operands)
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
                yield line, callee[1], literals, used
            elif "@llvm.mem" in operands and len(used) > 1:
                yield line, "copy", used
        elif _COMPUTES.fullmatch(opcode) or result.startswith(("%arrayidx", "%add.ptr")):
            yield line, opcode, literals, used
        elif opcode in ("ret", "br", "switch") and used:
            yield line, opcode, used
        elif opcode == "store" and (len(used) > 1 or not operands.startswith("ptr")):
            is_parameter_copy = not literals and line == frames[0].function_line and len(used) < 2
            if not is_parameter_copy:
                yield line, opcode, literals, used


class _Provenance:
    """The variables and members that each register of a function is computed from, in order."""

    def __init__(self, body: str) -> None:
        self._names = {found[1] for found in _VARIABLE.finditer(body)}
        self._of: dict[str, tuple[str, ...]] = {}

    def note(self, result: str, opcode: str, operands: str) -> tuple[str, ...]:
        """Those of an instruction's operands."""
        if opcode == "alloca" or "@__kmpc_alloc_shared(" in operands:
            return ()
        values = VALUE.findall(_NO_OPERAND.sub("", operands))
        found = [name for v in values for name in self._of.get(v, self._variable(v))]
        if opcode == "getelementptr" and _MEMBER.match(operands):
            found += self._variable(result)
        self._of[result] = tuple(dict.fromkeys(found))[-_MOST_SOURCES:]
        return self._of[result]

    def _variable(self, value: str) -> tuple[str, ...]:
        """Without the number that tells a register from an earlier one of its name."""
        found = _VARIABLE.fullmatch(value)
        if not found or _TEMPORARY.fullmatch(name := found[1]):
            return ()
        stems = (name[:end] for end in range(len(name.rstrip("0123456789")), len(name)))
        return (next((stem for stem in stems if stem in self._names), name),)
