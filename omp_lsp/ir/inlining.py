"""Inlines all that a function calls, so that LLVM's own passes follow its pointers and constants.

The passes are those that remove only dead code and locals. Every write that can run stays.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from omp_lsp.ir import names, preload
from omp_lsp.ir.graph import postorder
from omp_lsp.ir.summary import Frame
from omp_lsp.ir.syntax import NAME, SYMBOL, Locations, unquote
from omp_lsp.ir.text import Definition, bodies, named_in, reached_from, rewritten
from omp_lsp.model.patterns import lazy

MOST_LINES = 60_000
"""Of one function after inlining, which can double it at each level of calls."""
_ACCESSOR_LINES = 60

_LINKAGE = lazy(
    r"^define (?:(?:private|internal|available_externally|linkonce\w*|weak\w*|dso_local"
    r"|hidden|protected) )*"
)
_INLINING_MARKS = lazy(r" (?:noinline|alwaysinline|optnone)\b")
_VARIABLE = lazy(
    rf"^@({NAME}) = ((?:\w+ )*?)(addrspace\(\d+\) )?(?:externally_initialized )?global (.*)", re.M
)
_REFERENCE = lazy(r'^(@"[^"]*\$ref" = [^@\n]*constant ptr(?: addrspace\(\d\))?) .*', re.M)
_ALLOCATE = lazy(
    rf"^  (%{NAME}) = (?:tail )?call [^@\n]*@__kmpc_alloc_shared\(i64 (?:noundef )?(\d+)\).*", re.M
)
_RELEASE = lazy(r"^  (?:tail )?call [^@\n]*@__kmpc_free_shared\(.*\n", re.M)
_CALLED = lazy(rf"@({NAME})\(")
_ROOT = "omp-lsp.root"
_EFFECT = lazy(
    r"^  (?:%\S+ = )?(?:store|atomicrmw|cmpxchg|ret|(?:tail )?call) .*(!dbg !\d+).*", re.M
)
_MARK = r"  call void @omp-lsp.mark(), \1\n\g<0>"
_MARK_DECLARATION = "declare void @omp-lsp.mark() nounwind memory(inaccessiblemem: write)"


class LivePlaces(NamedTuple):
    places: frozenset[Frame]
    folded: frozenset[str]
    """The globals that LLVM was free to take for constants, though the host could update them."""


def inline_function(
    texts: Sequence[str], symbol: str, written: Collection[str]
) -> tuple[str, str] | None:
    """The joined modules, and the function's symbol there. None if it is too large.

    `texts` are a front end's modules, and the first has the function. The stores to the globals in
    `written` stay, even if nothing reads them.
    """
    text, root = _joined(texts, symbol, written)
    found = bodies(text)
    if inlined_size(found, root) > MOST_LINES:
        return None
    reached = reached_from(found, [root])
    marked = _marked(text, [found[each] for each in reached if each != root])
    text = preload.inlined(marked, whole_module=True)
    found = bodies(text)
    reached = reached_from(found, [root])
    return _declare_all(text, [each for s, each in found.items() if s not in reached]), root


def live_places(texts: Sequence[str], changing: Collection[str]) -> LivePlaces | None:
    """The stores, calls and returns that are left of all functions, once inlined into the kernels.

    That takes the modules for the whole program, in which only `changing` is written from outside.
    """
    text = preload.linked(_prepared(texts, changing))
    found = bodies(text)
    kernels = [each for each in found if each.startswith(names.KERNEL_PREFIX)]
    called = [each for each in found if not each.startswith(names.KERNEL_PREFIX)]
    if any(inlined_size(found, each) > MOST_LINES for each in kernels):
        return None
    mentioned = {unquote(name) for each in called for name in SYMBOL.findall(found[each].text)}
    visible = (
        unquote(name) for name, words, _, _ in _VARIABLE.findall(text) if "internal" not in words
    )
    # No `target update` can name a function's own `static`.
    folded = {s for s in mentioned.intersection(visible) if not s.startswith("_ZZ")} - {*changing}
    text = rewritten(text, [(found[s], _EFFECT.sub(_MARK, found[s].text)) for s in called])
    text += f"\n{_MARK_DECLARATION}\n"
    others = [each for symbol, each in bodies(text).items() if symbol not in kernels]
    text = preload.inlined(_internalized(_marked(text, others)), whole_module=True)
    text = preload.inlined(text, whole_module=True)
    locations = Locations(text)
    marks = re.findall(r"call (?:fastcc )?void @omp-lsp\.mark\(\).*!dbg (!\d+)", text)
    return LivePlaces(frozenset(locations.frames(each)[0] for each in marks), frozenset(folded))


def _prepared(texts: Sequence[str], kept: Collection[str]) -> list[str]:
    parts = [_release_statics(with_stack_locals(without_runtime(t)), kept) for t in texts]
    return [_hold_variables(part, kept, index) for index, part in enumerate(parts)]


def _joined(texts: Sequence[str], symbol: str, kept: Collection[str]) -> tuple[str, str]:
    """A link may rename a local function, so a global holds on to it."""
    parts = _prepared(texts, kept)
    parts[0] += f'\n@{_ROOT} = global ptr @"{symbol}"\n'
    text = preload.linked(parts)
    name = re.findall(rf"^@{_ROOT} = global ptr @({NAME})", text, re.M)[0]
    alias = re.search(rf"^@{re.escape(name)} = .*alias .*@({NAME})", text, re.M)
    return text, unquote(alias[1] if alias else name)


def inline_kernels(converted: str, callees: Sequence[str], kernels: Collection[str]) -> str:
    """`converted` is what `openmp-opt` left, and `callees` the front end's IR of other files."""
    own = bodies(converted)
    needed = reached_from(own, kernels, _CALLED)
    parts = [_declare_all(converted, [d for s, d in own.items() if s not in needed])]
    parts += (with_stack_locals(without_runtime(text)) for text in callees)
    parts[0] = without_runtime(parts[0])
    text = preload.linked(parts) if callees else parts[0]
    found = bodies(text)
    small = [k for k in kernels if k in found and inlined_size(found, k) <= MOST_LINES]
    reached = reached_from(found, small, _CALLED)
    marked = _marked(text, [found[each] for each in reached if each not in kernels])
    return preload.inlined(marked, whole_module=False)


def inline_accessors(text: str) -> str:
    """Inlines the small functions that return a value, such as `std::min` and `size()`."""
    found = bodies(text)
    short = {s: d for s, d in found.items() if d.text.count("\n") <= _ACCESSOR_LINES}
    small = [
        definition
        for symbol, definition in short.items()
        if "void" not in definition.words and inlined_size(short, symbol) <= _ACCESSOR_LINES
    ]
    return preload.promoted(preload.inlined(_marked(text, small), False)) if small else text


def inlined_size(found: Mapping[str, Definition], root: str) -> int:
    """In lines. A circle of calls counts once, since LLVM does not unroll it."""
    graph = {each: named_in(found, each, _CALLED) for each in reached_from(found, [root], _CALLED)}
    sizes: dict[str, int] = {}
    for each in postorder(root, graph):
        callees = sum(sizes.get(other, 0) for other in graph[each])
        sizes[each] = found[each].text.count("\n") + callees
    return sizes[root]


def without_runtime(text: str) -> str:
    """The device runtime and the math library are known by name, and their bodies are noise."""
    found = bodies(text).values()
    linked_in = [d for d in found if names.is_library(d.symbol) and "!dbg" not in d.tail]
    return _declare_all(text, linked_in)


def with_stack_locals(text: str) -> str:
    """A globalized local is its thread's own until `openmp-opt` says otherwise."""
    space = re.search(r'^target datalayout = "[^"]*-A(\d+)', text, re.M)

    def on_the_stack(call: re.Match[str]) -> str:
        slot = f"alloca [{call[2]} x i8], align 16"
        if not space:
            return f"  {call[1]} = {slot}"
        name, kind = f"%slot.{call.start()}", f"addrspace({space[1]})"
        return f"  {name} = {slot}, {kind}\n  {call[1]} = addrspacecast ptr {kind} {name} to ptr"

    return _RELEASE.sub("", _ALLOCATE.sub(on_the_stack, text))


def _head(definition: Definition) -> str:
    """The first line, up to the end of the parameters."""
    return definition.text.partition("\n")[0].removesuffix(definition.tail) + ")"


def _declare_all(text: str, found: Sequence[Definition]) -> str:
    aliased = {unquote(name) for name in re.findall(rf"^@.* alias .*@({NAME})", text, re.M)}

    def declared(each: Definition) -> str:
        group = re.search(r" #\d+", each.tail)
        return _LINKAGE.sub("declare ", _head(each)) + (group[0] if group else "")

    return rewritten(text, [(d, declared(d)) for d in found if d.symbol not in aliased])


def _marked(text: str, found: Sequence[Definition]) -> str:
    """With `alwaysinline` on these functions alone. Another file may replace a weak one."""
    # A group of attributes must not be left empty.
    text = re.sub(r"(?m)^attributes .*", lambda g: _INLINING_MARKS.sub(' "omp-lsp"', g[0]), text)
    chosen = {each.symbol for each in found if not {"weak", "linkonce"} & set(each.words)}

    def marked(each: Definition) -> str:
        before = re.match(r"\)(?: \w*unnamed_addr)?(?: addrspace\(\d+\))?", each.tail)
        cut = len(_head(each)) - 1 + (before.end() if before else 1)
        return f"{each.text[:cut]} alwaysinline{each.text[cut:]}"

    return rewritten(text, [(d, marked(d)) for s, d in bodies(text).items() if s in chosen])


def _release_statics(text: str, changing: Collection[str]) -> str:
    """Clang keeps the address of each `static` under `declare target`. No host can update one."""

    def released(line: re.Match[str]) -> str:
        held = unquote(SYMBOL.findall(line[0])[-1])
        return line[0] if held in changing else f"{line[1]} null"

    return _REFERENCE.sub(released, text)


def _hold_variables(text: str, changing: Collection[str], module: int) -> str:
    """LLVM neither folds a global whose address another holds, nor drops the stores to it."""
    holders = (
        f'\n@"omp-lsp.{module}.{number}" = global ptr {space}@{name}'
        for number, (name, _, space, _) in enumerate(_VARIABLE.findall(text))
        if unquote(name) in changing
    )
    return text + "".join(holders)


def _internalized(text: str) -> str:
    def variable(line: re.Match[str]) -> str:
        if line[2].split()[:1] in (["external"], ["extern_weak"], ["appending"]):
            return line[0]
        if "omp-lsp." in line[1]:
            return line[0]
        return f"@{line[1]} = internal {line[3] or ''}global {line[4]}"

    found = (d for s, d in bodies(text).items() if not s.startswith(names.KERNEL_PREFIX))
    text = rewritten(text, [(d, _LINKAGE.sub("define internal ", d.text)) for d in found])
    return _VARIABLE.sub(variable, text)
