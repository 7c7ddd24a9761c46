"""Decodes one function of a listing."""

import re
from collections.abc import Iterator

from omp_lsp.ir.listing.instructions import BasicBlock, HostInstruction, Routine
from omp_lsp.ir.listing.loops import dead_ends, nested_order
from omp_lsp.ir.listing.types import TypeTable, bits_of, leading_type
from omp_lsp.ir.syntax import CALLEE, LABEL, LINE, VALUE, location_in, split_list, unquote
from omp_lsp.model.patterns import lazy

_TRAILER = lazy(r'(?: syncscope\(".*?"\))?(?: (?:unordered|monotonic|acq\w+|release|seq_cst))+')
_RETURN_TYPE = lazy(r"[{\[<%]|\b(?:void|ptr|i\d+|float|double|half|bfloat|\w*fp\d+)\b")
_NESTED_LIST = lazy(r'[({"]|<[^>]*,')
_COMPILER_BARRIER = lazy(r'void asm [a-z ]*"", "[^"]*"\(\)')
_CASTS = {"trunc", "zext", "sext", "bitcast", "ptrtoint", "inttoptr", "addrspacecast"}
_ENDS = {"br", "switch", "ret", "unreachable", "resume", "indirectbr", "callbr"}


def decode_routine(symbol: str, parameters: list[str], body: str, types: TypeTable) -> Routine:
    blocks = dict(_Decoder(types).blocks(body))
    names = [parameter.rpartition(" ")[2] for parameter in parameters if parameter != "..."]
    typed = list(zip(names, parameters, strict=False))
    copied = {
        name: types.size(split_list(text, text.index("byval(") + 6)[0][0])
        for name, text in typed
        if "byval(" in text
    }
    successors = {label: block.end.labels for label, block in blocks.items()}
    is_readable = not any(block.end.opcode in ("indirectbr", "callbr") for block in blocks.values())
    return Routine(
        symbol,
        tuple(names),
        frozenset(name for name, text in typed if text.startswith("ptr")),
        copied,
        blocks,
        nested_order(successors) if is_readable else (),
        dead_ends(blocks),
        "@__cxa_begin_catch(" in body,
    )


class _Decoder:
    def __init__(self, types: TypeTable) -> None:
        self._types = types
        self._named_at: dict[str, str] = {}
        """For each computed address, the place where its expression starts."""

    def blocks(self, body: str) -> Iterator[tuple[str, BasicBlock]]:
        label, phis, others = "", list[HostInstruction](), list[HostInstruction]()
        for new_label, result, opcode, flags, rest in LINE.findall(body):
            if new_label:
                label = unquote(new_label)
                continue
            location = location_in(rest)
            rest = rest.partition(", !")[0]
            if ".copyload" in result and not re.search(rf"{re.escape(result)}(?![\w.]| =)", body):
                # SROA has split a struct's copy, and nothing uses this member.
                continue
            if opcode == "phi":
                phis.append(self._phi(result, rest))
            elif opcode not in _ENDS:
                others.append(self._decode(opcode, result, rest, location, "atomic" in flags))
            if opcode in _ENDS or opcode == "invoke":
                yield (
                    label,
                    BasicBlock(tuple(phis), tuple(others), self._end(opcode, rest, location)),
                )
                phis, others = [], []

    def _end(self, opcode: str, rest: str, location: str) -> HostInstruction:
        labels = tuple(map(unquote, LABEL.findall(rest)))
        if opcode == "invoke":
            # Exceptions are not followed.
            return HostInstruction("br", labels=labels[:1], location=location)
        has_value = len(labels) > 1 or (opcode == "ret" and rest != "void")
        operands = (self._types.operand(split_list(rest)[0][0]),) if has_value else ()
        cases = re.findall(r"i\d+ (-?\d+|true|false), label", rest.partition("[")[2])
        numbers = tuple(int({"true": "1", "false": "0"}.get(case, case)) for case in cases)
        return HostInstruction(opcode, "", operands, location, numbers=numbers, labels=labels)

    def _phi(self, result: str, rest: str) -> HostInstruction:
        kind = leading_type(rest)
        pairs = [split_list(item, 1)[0] for item in split_list(rest[len(kind) :])[0]]
        return HostInstruction(
            "phi",
            result,
            tuple(self._types.operand(value) for value, _ in pairs),
            leaves=self._types.leaves(kind),
            labels=tuple(unquote(label[1:]) for _, label in pairs),
        )

    def _decode(
        self, opcode: str, result: str, rest: str, location: str, is_atomic: bool
    ) -> HostInstruction:
        types = self._types
        if opcode in ("zext", "and"):
            # SROA widens a value by padding it with `undef`, which zero may stand for.
            rest = rest.replace(" undef", " 0")
        if opcode in ("call", "invoke"):
            self._named_at[result] = location
            return self._call(result, rest, location)
        if opcode in _CASTS:
            source, _, kind = rest.rpartition(" to ")
            operands, bits = (types.operand(source),), (bits_of(leading_type(source)),)
            return HostInstruction(opcode, result, operands, location, bits_of(kind), numbers=bits)
        is_update = opcode in ("atomicrmw", "cmpxchg")
        rest = _TRAILER.sub("", rest) if is_atomic or is_update else rest
        items = split_list(rest)[0] if _NESTED_LIST.search(rest) or not rest else rest.split(", ")
        if opcode in ("load", "store") or is_update:
            address = types.operand(items[0 if is_update else 1])
            kind = leading_type(items[1 if is_update else 0])
            stored = () if opcode == "load" else (types.operand(items[-2 if is_update else 0]),)
            return HostInstruction(
                "update" if is_update else opcode,
                result,
                (address, *stored),
                self._named_at.get(str(address)) or location,
                types.size(kind),
                types.leaves(kind),
                modifier="atomic" if is_atomic or is_update else "",
            )
        if opcode == "getelementptr":
            return self._address(result, items, location)
        if opcode == "alloca":
            counts = [types.operand(each) for each in items[1:] if each[0] == "i"]
            return HostInstruction(opcode, result, tuple(counts or [1]), size=types.size(items[0]))
        if opcode in ("extractvalue", "insertvalue"):
            return self._member(opcode, result, items)
        return self._computation(opcode, result, items, rest)

    def _call(self, result: str, rest: str, location: str) -> HostInstruction:
        callee = None if " asm " in f" {rest}" else CALLEE.search(rest)
        if _COMPILER_BARRIER.match(rest):
            return HostInstruction("fence", result)
        if not callee:
            named = (self._types.operand(each) for each in VALUE.findall(rest.partition("\n")[0]))
            return HostInstruction("call", result, (None, *named), location)
        arguments = split_list(rest, callee.end())[0]
        # An attribute such as `range(i32 0, 2)` may stand before the type.
        returned = re.sub(r"\w+\([^()]*\)", "", rest[: callee.start()])
        kind = _RETURN_TYPE.search(returned)
        leaves = self._types.leaves(leading_type(returned[kind.start() :])) if kind else ()
        operands = tuple(map(self._types.operand, (callee[1], *arguments)))
        return HostInstruction("call", result, operands, location, leaves=leaves)

    def _address(self, result: str, items: list[str], location: str) -> HostInstruction:
        base, *indices = map(self._types.operand, items[1:])
        offset, scales = self._types.indexed(items[0], indices)
        self._named_at[result] = location
        operands = (base, *(indices[place] for place in scales))
        numbers = tuple(scales.values())
        return HostInstruction("getelementptr", result, operands, location, offset, numbers=numbers)

    def _member(self, opcode: str, result: str, items: list[str]) -> HostInstruction:
        count = 1 if opcode == "extractvalue" else 2
        kind, offset = leading_type(items[0]), 0
        for index in items[count:]:
            kind, step = self._types.member(kind, int(index))
            offset += step
        operands = tuple(map(self._types.operand, items[:count]))
        return HostInstruction(
            opcode, result, operands, size=offset, leaves=self._types.leaves(kind)
        )

    def _computation(
        self, opcode: str, result: str, items: list[str], rest: str
    ) -> HostInstruction:
        if not items or opcode in ("landingpad", "fence"):
            return HostInstruction("fence", result)
        predicate = ""
        if opcode in ("icmp", "fcmp"):
            predicate, _, items[0] = items[0].partition(" ")
        if " to " in rest and len(items) == 1:
            items = [rest.rpartition(" to ")[0]]
        kind = leading_type(items[1 if opcode == "select" else 0])
        return HostInstruction(
            opcode if kind[0] != "<" else f"vector {opcode}",
            result,
            tuple(map(self._types.operand, items)),
            size=bits_of(kind),
            leaves=self._types.leaves(kind) if opcode == "select" else (),
            modifier=predicate,
        )
