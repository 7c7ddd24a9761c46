"""Follows the pointers in one function back to the objects that they point into."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from omp_lsp.ir.summary import Base, Origin, Origins
from omp_lsp.ir.syntax import VALUE, split_list, unquote
from omp_lsp.model.patterns import lazy

NOTHING: Origins = frozenset()
UNKNOWN = Origin(Base.UNKNOWN)
_DERIVING = {
    "addrspacecast",
    "bitcast",
    "extractelement",
    "extractvalue",
    "freeze",
    "insertelement",
    "insertvalue",
    "phi",
    "select",
    "shufflevector",
}
_POINTER_TYPE = lazy(r"\bptr\b|^(?:volatile |atomic |weak )*[\[{< \dx]*%")


class Instruction(NamedTuple):
    result: str
    opcode: str
    rest: str
    """The text after the opcode, up to the attached metadata."""
    last_line: str
    """It has the debug location."""


def may_hold_pointer(typed: str) -> bool:
    """Whether text that starts with a type is, or may contain, a pointer."""
    return _POINTER_TYPE.search(typed) is not None


def is_local(origin: Origin) -> bool:
    return origin.base <= Base.VARIABLE


class Pointers:
    """Blind to the order of instructions and to fields, so it errs towards more origins.

    Pointers that pass through a local are followed. A local is exposed once its address goes to
    a call or into memory that is not local; from then on it may hold anything.
    """

    def __init__(
        self,
        parameters: Sequence[str],
        instructions: Sequence[Instruction],
        roots: Mapping[str, Origin],
        stores: Iterable[tuple[str, str]],
        passed: Iterable[str],
    ) -> None:
        self._origins: defaultdict[object, set[Origin]] = defaultdict(set)
        self._flows: defaultdict[object, list[object]] = defaultdict(list)
        self._loads: defaultdict[object, list[object]] = defaultdict(list)
        self._stores: defaultdict[object, list[object]] = defaultdict(list)
        self._work: list[tuple[object, Origin]] = []
        for index, parameter in enumerate(parameters):
            if may_hold_pointer(parameter) and (names := VALUE.findall(parameter)):
                self._add(names[-1], Origin(Base.ARGUMENT, index))
        for name, origin in roots.items():
            self._add(name, origin)
        for instruction in instructions:
            if instruction.result and instruction.result not in roots:
                self._define(instruction)
        for value, address in stores:
            for name in self._names(address):
                self._stores[name] += self._names(value)
        for operand in passed:
            for name in self._names(operand):
                self._flows[name].append(UNKNOWN)
        self._solve()
        if any(self._origins.get(local) for local in roots.values()):
            self._expose_punned(instructions)

    def of(self, operand: str) -> Origins:
        if not may_hold_pointer(operand):
            return NOTHING
        found: set[Origin] = {UNKNOWN} if "inttoptr" in operand else set()
        for name in VALUE.findall(operand):
            found |= {_global(name)} if name[0] == "@" else self._origins.get(name, set())
        return frozenset(found)

    def is_exposed(self, local: Origin) -> bool:
        return local in self._origins[UNKNOWN]

    def _names(self, text: str) -> list[str]:
        names: list[str] = VALUE.findall(text)
        for name in names:
            if name[0] == "@":
                self._add(name, _global(name))
        return names

    def _define(self, instruction: Instruction) -> None:
        result, opcode, rest, _ = instruction
        if opcode == "getelementptr":
            for name in self._names(split_list(rest)[0][1]):
                self._flows[name].append(result)
        elif opcode in _DERIVING:
            if "ptr" in rest or opcode.endswith("value") or may_hold_pointer(rest):
                for name in self._names(rest):
                    self._flows[name].append(result)
        elif opcode == "load":
            kind, address = split_list(rest)[0][:2]
            if may_hold_pointer(kind):
                for name in self._names(address):
                    self._loads[name].append(result)
        elif opcode in ("call", "invoke", "inttoptr", "atomicrmw", "cmpxchg", "va_arg"):
            self._add(result, UNKNOWN)

    def _expose_punned(self, instructions: Sequence[Instruction]) -> None:
        """A pointer in a local cannot be followed once the local is also used as plain data."""
        accesses = (split_list(i.rest)[0] for i in instructions if i.opcode in ("load", "store"))
        for value, address, *_ in accesses:
            for origin in () if may_hold_pointer(value) else self.of(address):
                if is_local(origin) and self._origins.get(origin):
                    self._add(UNKNOWN, origin)
        self._solve()

    def _add(self, holder: object, origin: Origin) -> None:
        if origin not in self._origins[holder]:
            self._origins[holder].add(origin)
            self._work.append((holder, origin))

    def _connect(self, source: object, target: object) -> None:
        self._flows[source].append(target)
        for origin in list(self._origins[source]):
            self._add(target, origin)

    def _solve(self) -> None:
        """A holder is a value's name, a local (its contents), or UNKNOWN (all that is exposed)."""
        while self._work:
            holder, origin = self._work.pop()
            for target in self._flows.get(holder, ()):
                self._add(target, origin)
            for result in self._loads.get(holder, ()):
                if is_local(origin):
                    self._connect(origin, result)
                else:
                    self._add(result, UNKNOWN)
            for value in self._stores.get(holder, ()):
                self._connect(value, origin if is_local(origin) else UNKNOWN)
            if holder is UNKNOWN and is_local(origin):
                self._add(origin, UNKNOWN)
                self._connect(origin, UNKNOWN)


def _global(name: str) -> Origin:
    return Origin(Base.GLOBAL, unquote(name[1:]))
