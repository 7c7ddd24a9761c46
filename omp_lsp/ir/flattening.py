"""Makes one function of a kernel, in which its loops can be followed from their start to their end.

A parallel region becomes a plain call, all calls are inlined, and LLVM turns locals into values.
"""

import itertools
import re
from collections.abc import Iterator, Sequence

from omp_lsp.ir import names, preload
from omp_lsp.ir.code import FINAL_VALUE, SCOPE_START, FlatKernel
from omp_lsp.ir.code_reader import read_code
from omp_lsp.ir.inlining import inline_kernels, with_stack_locals, without_runtime
from omp_lsp.ir.loops import LoopReader
from omp_lsp.ir.syntax import NAME, SYMBOL, Locations, split_list, unquote
from omp_lsp.ir.text import Definition, definitions, rewritten
from omp_lsp.model.patterns import lazy

_PARALLEL = lazy(r"^  call void @__kmpc_parallel_\d+\((.*?)(, !dbg !\d+)?$", re.M)
_REGION, _CAPTURED = 5, 7
"""The arguments of a parallel call that hold the region's function, and its variables."""
_GLOBALIZED = lazy(rf"^  %{NAME} = alloca \[\d+ x i8\], align 16.*\n", re.M)
_FUNCTION = lazy(r"^define .*?^}", re.M | re.S)
_CHOSEN_POINTER = lazy(rf"^  (%{NAME}) = select (i1 %{NAME}), ptr (%{NAME}), ptr (%{NAME})", re.M)
_LOAD = lazy(rf"^  (%[-\w$.]+) = load (\w+), ptr (%{NAME}),.*", re.M)
_SIZE = lazy(r" dereferenceable\((\d+)\)")
_DEINIT = "  call void @__kmpc_target_deinit("
_THREAD = "@omp-lsp.thread"


def flatten(texts: Sequence[str], kernels: Sequence[str]) -> dict[str, FlatKernel]:
    """`texts` are the front end's modules, and the first has the kernels."""
    first, *others = (_prepared(with_stack_locals(without_runtime(text))) for text in texts)
    text = preload.promoted(inline_kernels(first, others, kernels))
    if _CHOSEN_POINTER.search(text):
        text = preload.promoted(_FUNCTION.sub(lambda each: _with_chosen_values(each[0]), text))
    text = re.sub(r"@llvm\.lifetime\.start\.\w+\(", f"@{SCOPE_START}(", text)
    codes = read_code(text, kernels, "")
    loops = LoopReader(text, Locations(text), {})
    # In C++ a captured variable may be a reference, and two of those may be one object.
    has_references = "DW_LANG_C_plus_plus" in texts[0]
    found = {}
    for each in definitions(text):
        if each.symbol in codes and each.body:
            parameters = {_name(parameter): parameter for parameter in each.parameters}
            sizes = {n: int(size[1]) for n, p in parameters.items() if (size := _SIZE.search(p))}
            found[each.symbol] = FlatKernel(
                codes[each.symbol],
                loops.natural_loops(each.body),
                sizes | dict.fromkeys(_of_variable_length(list(parameters)) & sizes.keys(), 0),
                frozenset(() if has_references else sizes),
                " volatile " in each.body,
            )
    return found


def _of_variable_length(parameters: Sequence[str]) -> set[str]:
    """Clang passes such an array after its length, and gives it the size of one element."""
    pairs = itertools.pairwise(parameters)
    return {name for before, name in pairs if re.fullmatch(r"%vla\d*", before)}


def _with_chosen_values(function: str) -> str:
    """`std::max` chooses one of two references. A choice of their values shows a reduction."""
    choices = {name: rest for name, *rest in _CHOSEN_POINTER.findall(function)}

    def both(load: re.Match[str]) -> str:
        if load[3] not in choices:
            return load[0]
        (test, *pointers), kind = choices[load[3]], load[2]
        values = [f"%omp-lsp.{side}.{load[1][1:]}" for side in ("true", "false")]
        lines = [f"  {v} = load {kind}, ptr {p}" for v, p in zip(values, pointers, strict=True)]
        return "\n".join(
            [*lines, f"  {load[1]} = select {test}, {kind} {values[0]}, {kind} {values[1]}"]
        )

    return _LOAD.sub(both, function)


def _name(parameter: str) -> str:
    return parameter.rpartition(" ")[2]


def _prepared(text: str) -> str:
    found = {each.symbol: each for each in definitions(text)}
    numbers = itertools.count()

    def direct(call: re.Match[str]) -> str:
        operands = split_list(call[1])[0]
        named = SYMBOL.findall(operands[_REGION])
        if not named or unquote(named[0]) not in found:
            return call[0]
        region, captured = found[unquote(named[0])], _name(operands[_CAPTURED])
        return "\n".join(_call_region(region, captured, numbers)) + (call[2] or "")

    def prepared(function: Definition) -> str:
        code = _with_final_values(function, _with_static_locals(function.text), numbers)
        return _PARALLEL.sub(direct, code)

    chosen = (
        each
        for each in found.values()
        if each.body
        and ("__kmpc_" in each.body or names.is_generated(each.symbol) or "x i8]" in each.body)
    )
    text = rewritten(text, ((each, prepared(each)) for each in chosen))
    markers = sorted(set(re.findall(rf'@"{re.escape(FINAL_VALUE)}[^"]*"', text)))
    declarations = (f"declare void {marker}(...)" for marker in markers)
    return "\n".join([text, f"{_THREAD} = external constant i32", *declarations])


def _call_region(region: Definition, captured: str, numbers: Iterator[int]) -> Iterator[str]:
    """What the runtime does to start a region: it passes each entry of the list by itself."""
    arguments = [f"ptr {_THREAD}"] * 2
    for index, parameter in enumerate(region.parameters[2:]):
        value = f"%omp-lsp.{next(numbers)}"
        yield f"  {value}.at = getelementptr ptr, ptr {captured}, i64 {index}"
        yield f"  {value} = load ptr, ptr {value}.at"
        if parameter.startswith("ptr"):
            arguments.append(f"ptr {value}")
        else:
            yield f"  {value}.number = ptrtoint ptr {value} to i64"
            arguments.append(f"i64 {value}.number")
    yield f'  call void @"{region.symbol}"({", ".join(arguments)})'


def _with_static_locals(function: str) -> str:
    """LLVM promotes only the locals of the first block, and a kernel globalizes in a later one."""
    head, entry, rest = function.partition("\nentry:\n")
    return head + entry + "".join(_GLOBALIZED.findall(rest)) + _GLOBALIZED.sub("", rest)


def _with_final_values(function: Definition, code: str, numbers: Iterator[int]) -> str:
    """Each captured scalar is used at the end, so that a loop that assigns it gets a `phi`."""
    if not names.is_generated(function.symbol):
        return code

    def uses(end: re.Match[str]) -> str:
        lines = []
        for parameter in function.parameters:
            name = _name(parameter)[1:].strip('"')
            marker = f'@"{FINAL_VALUE}{name}"'
            if scalar := _captured_scalar(parameter, code):
                (kind, place), value = scalar, f"%omp-lsp.{next(numbers)}"
                lines.append(f"  {value} = load {kind}, ptr {place}")
                lines.append(f"  call void (...) {marker}({kind} {value})")
            if "." not in name and _is_unfollowed(parameter, code, scalar is not None):
                lines.append(f"  call void (...) {marker}()")
        return "\n".join([*lines, end[0]])

    ending = _DEINIT if _DEINIT in code else "  ret void"
    return re.sub(rf"^{re.escape(ending)}", uses, code, flags=re.M)


def _is_unfollowed(parameter: str, code: str, is_scalar: bool) -> bool:
    """Clang copies a small `firstprivate` struct to a local, whose name it adds a number to."""
    name = _name(parameter)
    if not _SIZE.search(parameter):
        return not name[1:].isidentifier()
    copy = rf"^  {re.escape(name)}\d+ = (?:alloca|addrspacecast) "
    return not is_scalar or re.search(copy, code, re.M) is not None


def _captured_scalar(parameter: str, code: str) -> tuple[str, str] | None:
    """The type to load a parameter's variable with, and its address."""
    name, size = _name(parameter), _SIZE.search(parameter)
    if not name[1:].isidentifier() or f" {name}.addr = " not in code or "addrspace" in parameter:
        return None
    if size:
        return (f"i{int(size[1]) * 8}", name) if size[1] in ("1", "2", "4", "8") else None
    slot = f"{name}.addr.ascast" if f"{name}.addr.ascast = " in code else f"{name}.addr"
    # One whose address is taken lives on in a globalized copy, named after it.
    copy = rf"(%\w+) = load (\w+), ptr {slot},.*\n(?:.*\n){{0,3}}?  store \w+ \1, ptr ({name}\d+),"
    found = re.search(copy, code)
    if found and re.search(rf"{found[3]} = (alloca \[|addrspacecast .* %slot\.)", code):
        return found[2], found[3]
    # To hand on a pointer that nothing assigns would only make a local behind it escape.
    uses = re.findall(rf"^  (?!%\w+ = load )\S.* ptr {slot}[,)]", code, re.M)
    return (parameter.partition(" ")[0], slot) if len(uses) > 1 else None
