"""Reads `Code` from the text that llvmlite prints."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from omp_lsp.ir import preload
from omp_lsp.ir.code import Code, Kind, Operation, RegionBody
from omp_lsp.ir.listing.types import leading_type
from omp_lsp.ir.syntax import CALLEE, LABEL, LINE, NAME, VALUE, Locations, split_list, unquote
from omp_lsp.ir.text import Definition, definitions
from omp_lsp.model.patterns import lazy

_DEBUG_RECORD = lazy(r"\n +#dbg_.*")
_EXPRESSION = lazy(r"\b(getelementptr|addrspacecast|bitcast|ptrtoint|inttoptr)([ \w]*)\(")
_ORDERING = lazy(r'( syncscope\(".*?"\))? (unordered|monotonic|acquire|release|acq_rel|seq_cst)\b')
_GLOBAL = lazy(
    rf"^(@{NAME}) = (?:\w+ )*?(addrspace\(\d+\) )?(?:\w+ )?(global|constant) "
    r"(?:\[(\d+) x i8\])?",
    re.M,
)
_CASTS = {"addrspacecast", "bitcast", "ptrtoint", "inttoptr", "sext", "zext", "trunc", "freeze"}
_WRAPPING = {
    **dict.fromkeys(("add", "sub", "mul", "shl"), lazy(r"^i(8|16|32) ")),
    **dict.fromkeys(("sext", "zext"), lazy(r"^i(8|16) ")),
    "trunc": lazy(r" to i(8|16|32)$"),
}
_ENDS = {"br", "switch", "ret", "unreachable", "resume", "indirectbr"}
_IDLE = ("llvm.lifetime.", "llvm.dbg.", "llvm.assume", "llvm.experimental.", "llvm.invariant")
_Layout = tuple[int, tuple[int, ...]]


def read_code(text: str, symbols: Sequence[str], with_regions: str) -> dict[str, Code]:
    """`with_regions` is a form of the module that has the bodies of its parallel regions."""
    module = _ModuleText(text)
    outlined = (each for each in definitions(with_regions) if "omp_outlined" in each.symbol)
    regions = {each.symbol: _region_body(each) for each in outlined if each.body}
    return {
        each.symbol: _Reader(module).read(each, regions)
        for each in definitions(text)
        if each.symbol in symbols and each.body
    }


def function_reader(text: str) -> Callable[[Definition], Code]:
    """Reads a module's functions one by one, with no word of their parallel regions."""
    module = _ModuleText(text)
    return lambda definition: _Reader(module).read(definition, {})


def _wraps_at(opcode: str, flags: str, rest: str) -> int:
    pattern = None if "nsw" in flags else _WRAPPING.get(opcode)
    found = pattern.search(rest) if pattern else None
    return int(found[1]) if found else 0


def _region_body(function: Definition) -> RegionBody:
    body = function.body
    used = set(VALUE.findall(re.sub(rf"^  %{NAME} = load .*", "", body, flags=re.M)))
    names = (parameter.rpartition(" ")[2] for parameter in function.parameters)
    loaded, stored = (
        set(re.findall(rf" {op} .*, ptr (%{NAME}),", body)) for op in ("load", "store")
    )
    in_place = any(name.startswith("%arrayidx") for name in loaded & stored)
    return RegionBody(
        frozenset(index for index, name in enumerate(names) if name not in used),
        in_place or "atomicrmw" in body or "_parallel_reduce_" in body,
    )


class _ModuleText:
    def __init__(self, text: str) -> None:
        self._text = text
        self._layouts: dict[str, _Layout] = {}
        self._structs = dict(re.findall(rf"^(%{NAME}) = type (.*)", text, re.M))
        self.locations = Locations(text)
        variables = _GLOBAL.findall(text)
        self.constants = frozenset(name for name, _, kind, _ in variables if kind == "constant")
        self.shared = {
            name: int(size) if size else None
            for name, space, _, size in variables
            if space == "addrspace(3) "
        }
        self.not_inlined = frozenset(
            each.symbol
            for each in definitions(text)
            if re.search(r"@(__kmpc_(barrier|parallel)|llvm\.mem)", each.body)
        )
        limited = r'^attributes (#\d+) = .*"omp_target_thread_limit"="1"'
        self.single = set(re.findall(limited, text, re.M))
        groups = re.findall(r"^attributes (#\d+) = .* memory\(none\)", text, re.M)
        self.pure = {
            each.symbol for each in definitions(text) if set(groups) & set(each.tail.split())
        }

    def layout(self, kind: str) -> _Layout:
        if kind not in self._layouts:
            self._layouts |= preload.layouts(self._text, [kind])
        return self._layouts[kind]

    def members(self, kind: str) -> list[str]:
        """A struct's fields, or the one type of an array's or a vector's elements."""
        kind = self._structs.get(kind, kind)
        if "{" in kind[:2]:
            return split_list(kind, kind.index("{") + 1)[0]
        return [kind[1:-1].partition(" x ")[2]]


class _Reader:
    def __init__(self, module: _ModuleText) -> None:
        self._module = module
        self._expressions: dict[str, Operation] = {}

    def read(self, definition: Definition, regions: Mapping[str, RegionBody]) -> Code:
        blocks: dict[str, list[Operation]] = {}
        current: list[Operation] | None = None
        body = _DEBUG_RECORD.sub("", definition.body)
        for label, result, opcode, flags, rest in LINE.findall(body):
            if label or current is None:
                current = blocks[unquote(label)] = []
            if opcode:
                frames = self._module.locations.frames_in(rest)
                rest = re.sub(r", !.*", "", rest)
                decoded, bits = self._decode(result, opcode, rest), _wraps_at(opcode, flags, rest)
                current += (each._replace(frames=frames, wraps_at=bits) for each in decoded)
        next(iter(blocks.values()))[:0] = self._expressions.values()
        pointers = (each.rpartition(" ")[2] for each in definition.parameters if each[:3] == "ptr")
        return Code(
            {label: tuple(operations) for label, operations in blocks.items()},
            frozenset(pointers),
            self._module.constants,
            self._module.shared,
            regions,
            self._module.not_inlined,
            not self._module.single.isdisjoint(definition.tail.split()),
        )

    def _value(self, typed: str) -> str:
        """The name of an operand that is written with its type and attributes."""
        expression = _EXPRESSION.search(typed)
        if expression is None:
            named = VALUE.findall(typed)
            return named[-1] if named and typed.endswith(named[-1]) else typed.rpartition(" ")[2]
        name = typed[expression.start() :]
        if name not in self._expressions:
            inner = typed[expression.end() : -1]
            self._expressions[name] = next(self._decode(name, expression[1], inner))
        return name

    def _decode(self, result: str, opcode: str, rest: str) -> Iterator[Operation]:
        labels = tuple(dict.fromkeys(map(unquote, LABEL.findall(rest))))
        items = split_list(_ORDERING.sub("", rest))[0]
        if opcode in ("call", "invoke"):
            yield from self._call(result, rest)
            if labels:
                yield Operation(Kind.BRANCH, labels=labels[:1])
        elif opcode in _ENDS:
            tested = (self._value(items[0]),) if len(labels) > 1 else ()
            yield Operation(Kind.BRANCH, operands=tested, name=opcode, labels=labels)
        elif opcode == "alloca":
            yield Operation(Kind.ALLOCA, result, is_pointer=True)
        elif opcode == "load":
            size, pointer = self._module.layout(items[0])[0], "ptr" in items[0]
            address = self._value(items[1])
            yield Operation(Kind.LOAD, result, (address,), size=size, is_pointer=pointer)
        elif opcode == "store":
            yield self._store("", items[1], items[0], opcode)
        elif opcode in ("atomicrmw", "cmpxchg"):
            yield self._store(result, items[0], items[1], opcode)
        elif opcode == "getelementptr":
            yield self._address(result, items)
        elif opcode in _CASTS and not (opcode == "trunc" and rest.endswith((" i1", " i8", " i16"))):
            source, _, kind = rest.rpartition(" to ") if opcode != "freeze" else (rest, "", rest)
            cast = (self._value(source),)
            yield Operation(Kind.SUM, result, cast, scales=(1,), is_pointer=kind[:3] == "ptr")
        elif opcode == "phi":
            items[0] = items[0][items[0].rindex("[ ", 0, items[0].rindex(", %")) :]
            pairs = [split_list(item, 1)[0] for item in items]
            operands = tuple(self._value(value) for value, _ in pairs)
            sources = tuple(unquote(label[1:]) for _, label in pairs)
            yield Operation(
                Kind.PHI, result, operands, labels=sources, is_pointer=rest[:3] == "ptr"
            )
        else:
            yield self._arithmetic(result, opcode, items)

    def _store(self, result: str, address: str, typed: str, opcode: str) -> Operation:
        kind = leading_type(typed)
        operands = (self._value(address), self._value(typed))
        return Operation(Kind.STORE, result, operands, opcode, size=self._module.layout(kind)[0])

    def _call(self, result: str, rest: str) -> Iterator[Operation]:
        callee = None if " asm " in f" {rest}" else CALLEE.search(rest)
        name = unquote(callee[1][1:]) if callee and callee[1][0] == "@" else ""
        if name.startswith(_IDLE):
            return
        arguments = split_list(rest, callee.end())[0] if callee else VALUE.findall(rest)
        operands = tuple(map(self._value, arguments))
        if name.startswith(("llvm.memcpy", "llvm.memmove", "llvm.memset")):
            size = int(operands[2]) if operands[2].isdigit() else None
            kind = Kind.STORE if name.startswith("llvm.memset") else Kind.COPY
            yield Operation(kind, "", operands[:3], name.split(".")[1], size=size)
        else:
            returned = rest[: callee.start()].partition("(")[0] if callee else ""
            pointer = bool(re.search(r"\bptr\b", returned))
            touches = name not in self._module.pure
            yield Operation(
                Kind.CALL, result, operands, name, is_pointer=pointer, touches_memory=touches
            )

    def _address(self, result: str, items: list[str]) -> Operation:
        kind = f"[0 x {items[0]}]"
        operands, scales, constant = [self._value(items[1])], [1], 0
        for index in map(self._value, items[2:]):
            members = self._module.members(kind)
            fields = self._module.layout(kind)[1] if kind[0] != "[" else ()
            if fields:
                kind, constant = members[int(index)], constant + fields[int(index)]
            else:
                kind = members[0]
                operands.append(index)
                scales.append(self._module.layout(kind)[0])
        return Operation(
            Kind.SUM, result, tuple(operands), "", tuple(scales), constant, is_pointer=True
        )

    def _arithmetic(self, result: str, opcode: str, items: list[str]) -> Operation:
        operands = tuple(map(self._value, items))
        if opcode in ("add", "sub"):
            return Operation(Kind.SUM, result, operands, scales=(1, 1 if opcode == "add" else -1))
        if opcode == "shl" and operands[1].isdigit() and int(operands[1]) < 64:
            return Operation(Kind.SUM, result, operands[:1], scales=(1 << int(operands[1]),))
        if opcode == "select":
            return Operation(Kind.SELECT, result, operands, is_pointer=items[1][:3] == "ptr")
        name = f"{opcode} {items[0].partition(' ')[0]}" if opcode.endswith("cmp") else opcode
        if " to " in "".join(items):
            operands = (self._value(items[0].rpartition(" to ")[0]),)
        return Operation(Kind.PURE, result, operands, name)
