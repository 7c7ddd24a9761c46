"""The sizes of a module's types, and the values of its constants."""

import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from omp_lsp.ir.listing.instructions import GlobalAddress, Leaf, Operand, Scalar
from omp_lsp.ir.syntax import NAME, split_list, unquote
from omp_lsp.model.patterns import lazy

MOST_LEAVES = 512

_SIMPLE_TYPE = lazy(rf"%{NAME}|\w+(?: addrspace\(\d+\))?")
_SEQUENCE = lazy(r"[\[<](\d+) x (.*)[\]>]$")
_FLOATS = {"half": 2, "bfloat": 2, "float": 4, "double": 8}
_EXPRESSION = lazy(r"\b(getelementptr|ptrtoint|inttoptr|bitcast|addrspacecast)\b")
_LAST_NAME = lazy(rf"[%@]{NAME}$")
_INTEGER = lazy(r"-?\d+$")
_DECIMAL = lazy(r"-?\d+\.\d+e[-+]\d+$")
_WORDS = {"null": 0, "true": 1, "false": 0, "zeroinitializer": 0}


def leading_type(typed: str) -> str:
    """The type that an operand, or the rest of an instruction, starts with."""
    if typed[0] in "[{<":
        return typed[: split_list(typed, 1)[1] + 1]
    found = _SIMPLE_TYPE.match(typed)
    return found[0] if found else typed


def bits_of(kind: str) -> int:
    """Of an integer type. Any other counts as 64."""
    return int(kind[1:]) if kind[0] == "i" and kind[1:].isdigit() else 64


class TypeTable:
    def __init__(self, text: str, layouts: Mapping[str, tuple[int, tuple[int, ...]]]) -> None:
        self._bodies = dict(re.findall(rf"^(%{NAME}) = type (.*)", text, re.M))
        self._layouts = dict(layouts)
        self._operands: dict[str, Operand] = {}
        self._members: dict[str, list[str]] = {}
        self._leaves: dict[str, tuple[Leaf, ...]] = {}

    def size(self, kind: str) -> int:
        return self._layout(kind)[0]

    def member(self, kind: str, index: int) -> tuple[str, int]:
        """The type and the offset of a field or an element."""
        if element := self.element(kind):
            return element, index * self.size(element)
        return self._fields(kind)[index], self._layout(kind)[1][index]

    def element(self, kind: str) -> str | None:
        """The type of an array's or a vector's elements."""
        found = _SEQUENCE.match(kind)
        return found[2] if found else None

    def leaves(self, kind: str) -> tuple[Leaf, ...]:
        """Empty for `void`, and for a type with too many scalars."""
        if kind not in self._leaves:
            found = tuple(islice(self._walk(kind, 0), MOST_LEAVES + 1))
            self._leaves[kind] = found if len(found) <= MOST_LEAVES else ()
        return self._leaves[kind]

    def indexed(self, kind: str, indices: Sequence[Operand]) -> tuple[int, dict[int, int]]:
        """A `getelementptr`'s constant offset, and the scale of each other index by its place."""
        offset, scales, kind = 0, {}, f"[0 x {kind}]"
        for place, index in enumerate(indices):
            if isinstance(index, int):
                kind, step = self.member(kind, index)
                offset += step
            else:
                kind = self.element(kind) or "i8"
                scales[place] = self.size(kind)
        return offset, scales

    def operand(self, typed: str) -> Operand:
        """The value of an operand that is written with its type and attributes."""
        if typed not in self._operands:
            self._operands[typed] = self._operand(typed)
        return self._operands[typed]

    def _operand(self, typed: str) -> Operand:
        if typed[-1] == ")":
            return self._expression(typed)
        if named := _LAST_NAME.search(typed):
            return named[0] if named[0][0] == "%" else GlobalAddress(unquote(named[0][1:]))
        word = typed.rpartition(" ")[2]
        if _INTEGER.match(word):
            return int(word)
        if _DECIMAL.match(word):
            return float(word)
        if re.fullmatch(r"0x[0-9A-F]{16}", word):
            return float(struct.unpack(">d", bytes.fromhex(word[2:]))[0])
        return _WORDS.get(word)

    def initial_values(self, typed: str, at: int = 0) -> Iterator[tuple[Leaf, Operand]]:
        kind = leading_type(typed)
        value = typed[len(kind) :].strip()
        leaves = (leaf._replace(offset=at + leaf.offset) for leaf in self.leaves(kind))
        if value[0] in "[{<":
            items = split_list(value, 2 if value.startswith("<{") else 1)[0]
            for index, item in enumerate(items):
                yield from self.initial_values(item, at + self.member(kind, index)[1])
        elif not value.startswith('c"'):
            yield from ((leaf, self.operand(typed)) for leaf in leaves)

    def _expression(self, typed: str) -> Operand:
        found = _EXPRESSION.search(typed)
        if not found:
            return None
        inner = re.sub(r"^[a-z ]*(?:inrange\(.*?\) )?\(", "", typed[found.end() : -1])
        if found[1] != "getelementptr":
            return self.operand(inner.rpartition(" to ")[0])
        kind, *items = split_list(inner)[0]
        base, *indices = map(self.operand, items)
        offset, scales = self.indexed(kind, indices)
        if isinstance(base, GlobalAddress) and not scales:
            return base._replace(offset=base.offset + offset)
        return base + offset if isinstance(base, int) and not scales else None

    def _fields(self, kind: str) -> list[str]:
        if kind not in self._members:
            body = self._bodies.get(kind, kind)
            is_struct = "{" in body[:2]
            self._members[kind] = split_list(body, body.index("{") + 1)[0] if is_struct else []
        return self._members[kind]

    def _layout(self, kind: str) -> tuple[int, tuple[int, ...]]:
        if kind not in self._layouts:
            self._layouts[kind] = self._lay_out(kind)
        return self._layouts[kind]

    def _lay_out(self, kind: str) -> tuple[int, tuple[int, ...]]:
        """For the types that have no name, and so no layout from LLVM."""
        if sequence := _SEQUENCE.match(kind):
            return int(sequence[1]) * self.size(sequence[2]), ()
        if kind[0] in "{<":
            offsets, end = [], 0
            for field in self._fields(kind):
                end += 0 if kind[0] == "<" else -end % self._alignment(field)
                offsets.append(end)
                end += self.size(field)
            return end + -end % self._alignment(kind), tuple(offsets)
        if kind[0] == "%" or kind == "void":
            return 0, ()
        if kind.startswith(("i", "ptr")):
            return 1 << max((bits_of(kind) - 1).bit_length() - 3, 0), ()
        return _FLOATS.get(kind, 16), ()

    def _alignment(self, kind: str) -> int:
        if self._bodies.get(kind, kind).startswith("<{"):
            return 1
        if kind[0] == "[":
            return self._alignment(self.element(kind) or "i8")
        if kind[0] in "{%":
            return max(map(self._alignment, self._fields(kind)), default=1)
        return self.size(kind) or 1

    def _walk(self, kind: str, at: int) -> Iterator[Leaf]:
        sequence = _SEQUENCE.match(kind)
        if sequence or kind[0] in "{<%":
            count = int(sequence[1]) if sequence else len(self._fields(kind))
            for index in range(min(count, MOST_LEAVES + 1)):
                member, offset = self.member(kind, index)
                yield from self._walk(member, at + offset)
        elif kind != "void":
            scalar = {"i": Scalar.INTEGER, "pt": Scalar.POINTER}.get(
                kind[:2] if kind[0] == "p" else kind[0], Scalar.FLOAT
            )
            yield Leaf(at, self.size(kind), scalar)
