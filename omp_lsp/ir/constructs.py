"""The instructions that some GPU back ends cannot compile, each with a probe that asks one.

A probe is a module that holds the one instruction, in a dialect that every clang reads.
"""

import re
from collections.abc import Iterator, Sequence

from omp_lsp.ir.summary import ConstructKind
from omp_lsp.ir.syntax import NAME, split_list
from omp_lsp.model.patterns import lazy

_WIDE_FLOAT = r"(?:fp128|x86_fp80|ppc_fp128)"
_WIDE_INTEGER = r"i(?:12[89]|1[3-9]\d|[2-9]\d\d|\d{4,})"
_SCALAR = r"(?:i\d+|half|bfloat|float|double|fp128|x86_fp80|ppc_fp128|ptr(?: addrspace\(\d+\))?)"
_FLAGS = r"(?:(?:nnan|ninf|nsz|arcp|contract|afn|reassoc|fast|exact|nneg) )*"
_ORDERED = r'((?:syncscope\("[^"]*"\) )?(?:acquire|release|acq_rel|seq_cst))'
_MATH = r"(?:pow|exp(?:2|10)?|log(?:2|10)?|a?(?:sin|cos|tan)h?|atan2|sincos|ldexp|ll?r(?:ound|int))"
_THREAD_LOCAL = r'@llvm\.threadlocal\.address|@"?_ZTW'
"""C++ reaches a global one through a wrapper function."""
_CLUE = lazy(
    rf"alloca [^\n]*, i\d+ %|fp128|x86_fp80|i\d\d\d| atomic |fence |indirectbr | asm "
    rf"|alloc_shared\(|{_THREAD_LOCAL}"
    rf"|@llvm\.(?:{_MATH}\.|x86\.|aarch64\.|ppc\.|\w+address|stacksave)"
)
_DYNAMIC_SIZE = lazy(r"= alloca .*, i\d+ %|@__kmpc_alloc_shared\(i\d+ [a-z ]*%")
"""Clang globalizes a callee's array, and LLVM may move it back to the stack."""
_BINARY = lazy(
    rf"= (f(?:add|sub|mul|div|rem)|[su](?:div|rem)|fcmp) {_FLAGS}([a-z]{{3}} )?"
    rf"({_WIDE_FLOAT}|{_WIDE_INTEGER}) "
)
_CAST = lazy(rf"= (fpext|fptrunc|fpto[su]i|[su]itofp) {_FLAGS}({_SCALAR}) \S+ to ({_SCALAR})\b")
_ATOMIC = lazy(rf" (load|store) atomic (?:volatile )?({_SCALAR})(?=[ ,]).* {_ORDERED}(, align \d+)")
_FENCE = lazy(rf" fence {_ORDERED}")
_CALL = lazy(
    rf" call ({_FLAGS}).*?(void|{_SCALAR}|\{{[^}}]*\}}|<[^>]*>) "
    rf'(@llvm\.[\w.]+|asm [a-z ]*"[^"]*", "[^"]*")\('
)
_OPERAND = lazy(rf"({_SCALAR}|<[^>]*>)(?: (elementtype\([^%]*\)))?.*? ([%@]{NAME}|\S+)$")
_INTRINSICS = (
    (ConstructKind.WIDE_FLOAT, r"\.(f80|f128|ppcf128)\b"),
    (ConstructKind.DYNAMIC_STACK, r"^@llvm\.stacksave"),
    (ConstructKind.MATH_BUILTIN, rf"^@llvm\.{_MATH}\."),
    (ConstructKind.HOST_BUILTIN, r"^@llvm\.(x86\.|aarch64\.|ppc\.|\w+address)"),
)
_JUMP = """define void @probe(ptr %io, i1 %c) {
  %to = select i1 %c, ptr blockaddress(@probe, %a), ptr blockaddress(@probe, %b)
  store volatile ptr %to, ptr %io
  %at = load volatile ptr, ptr %io
  indirectbr ptr %at, [label %a, label %b]
a:
  store volatile i32 1, ptr %io
  ret void
b:
  ret void
}
"""


def constructs_in(body: str, amd: bool) -> Iterator[tuple[int, ConstructKind, str]]:
    """Each one's offset in a function's body, its kind, and its probe."""
    end = 0
    while clue := _CLUE.search(body, end):
        start, end = body.rfind("\n", 0, clue.start()) + 1, body.index("\n", clue.start())
        if found := _construct(body[start:end], amd):
            yield start, *found


def _construct(line: str, amd: bool) -> tuple[ConstructKind, str] | None:
    if _DYNAMIC_SIZE.search(line):
        space = " addrspace(5)" * amd
        text = f"alloca double, i32 %0, align 8{space and ','}{space}"
        return ConstructKind.DYNAMIC_STACK, _probe(text, f"ptr{space}", ["i32"])
    if re.search(_THREAD_LOCAL, line):
        return ConstructKind.THREAD_LOCAL, _thread_local_probe(amd)
    if found := _CALL.search(line):
        return _call(found)
    if found := _BINARY.search(line):
        opcode, test, kind = found.groups("")
        text, result = f"{opcode} {test}{kind} %0, %1", "i1" if test else kind
        return _wide(kind), _probe(text, result, [kind, kind])
    if found := _CAST.search(line):
        opcode, source, result = found.groups()
        if re.search(f"{_WIDE_FLOAT}|{_WIDE_INTEGER}", f"{source} {result}"):
            text = f"{opcode} {source} %0 to {result}"
            return _wide(f"{source} {result}"), _probe(text, result, [source])
    if found := _ATOMIC.search(line):
        opcode, kind, order, align = found.groups()
        value, result = (kind, kind) if opcode == "load" else (f"{kind} %0", "void")
        text = f"{opcode} atomic {value}, ptr %io {order}{align}"
        return ConstructKind.ORDERED_ATOMIC, _probe(text, result, [kind])
    if found := _FENCE.search(line):
        return ConstructKind.FENCE, _probe(f"fence {found[1]}", "void", [])
    return (ConstructKind.COMPUTED_GOTO, _JUMP) if line.startswith("  indirectbr ") else None


def _thread_local_probe(amd: bool) -> str:
    space = " addrspace(1)" if amd else ""
    callee = f"ptr{space} @llvm.threadlocal.address.p{int(amd)}"
    return (
        _probe(f"call {callee}(ptr{space} @variable)", f"ptr{space}", [])
        + f"@variable = thread_local{space} global i32 0\ndeclare {callee}(ptr{space})\n"
    )


def _wide(types: str) -> ConstructKind:
    return ConstructKind.WIDE_FLOAT if re.search(_WIDE_FLOAT, types) else ConstructKind.WIDE_INTEGER


def _call(call: re.Match[str]) -> tuple[ConstructKind, str] | None:
    flags, result, callee = call.groups()
    kinds, arguments = [], []
    for index, operand in enumerate(split_list(call.string, call.end())[0]):
        if not (found := _OPERAND.match(operand)):
            return None
        kind, element, value = found.groups("")
        # Builtins and assembly may insist on a constant.
        value = value if re.fullmatch(r"-?\d+|true|false", value) else f"%{index}"
        kinds.append(kind)
        arguments.append(f"{kind} {element} {value}")
    text = f"call {flags}{result} {callee}({', '.join(arguments)})"
    if callee.startswith("asm"):
        return ConstructKind.ASSEMBLY, _probe(text, result, kinds)
    intrinsic = next((kind for kind, pattern in _INTRINSICS if re.search(pattern, callee)), None)
    declaration = f"declare {result} {callee}({', '.join(kinds)})\n"
    return (intrinsic, _probe(text, result, kinds) + declaration) if intrinsic else None


def _probe(instruction: str, result: str, operands: Sequence[str]) -> str:
    """Volatile accesses keep the back end from folding the operands or dropping the result."""
    lines = [f"%{n} = load volatile {kind}, ptr %io" for n, kind in enumerate(operands)]
    if result == "void":
        lines.append(instruction)
    else:
        lines += [f"%result = {instruction}", f"store volatile {result} %result, ptr %io"]
    return "\n  ".join(["define void @probe(ptr %io) {\nentry:", *lines, "ret void\n}\n"])
