"""Summarizes one function's instructions."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from omp_lsp.ir.pointers import Instruction, Pointers, is_local, may_hold_pointer
from omp_lsp.ir.summary import (
    Access,
    Allocation,
    Base,
    Call,
    Escape,
    Exit,
    Function,
    Origin,
    Origins,
    Write,
)
from omp_lsp.ir.syntax import NAME, VALUE, Attributes, Locations, split_list, unquote
from omp_lsp.model.patterns import lazy

_INSTRUCTION = lazy(
    rf"^  (?:(%{NAME}) = )?(?:(?:must|no)?tail )?([a-z_]+) ?([^\n]*)(?:\n +to label ([^\n]*))?",
    re.M,
)
_CALLEE = lazy(rf'([%@]{NAME}|\basm [a-z ]*"[^"]*", "[^"]*"|\b(?:null|undef|poison)|\))\(')
_DIRECT_CALL = lazy(rf"@({NAME})\((.*)(?:\n +to label (.*))?")
_SYMBOL_USE = lazy(rf"@({NAME})(\(?)")
_GROUP = lazy(r" (#\d+)")
_CONSTANT = lazy(r" (?:-?\d+|true|false|null)$")
_TESTS = {"icmp", "br", "select", "switch", "and", "zext", "sext"}
_TESTED = lazy(
    rf"(?:icmp [\w ]+ (?=%{NAME}, [^%])|(?:br|select|zext) i1 "
    rf"|(?:switch|and) i\d+ |[sz]ext i(?:8|16) )(%{NAME})"
)
_BULK = ("llvm.memcpy", "llvm.memmove", "llvm.memset")
_IDLE = (
    "llvm.lifetime.",
    "llvm.dbg.",
    "llvm.assume",
    "llvm.experimental.noalias",
    "llvm.invariant",
)
_STACK = Origin(Base.STACK)
ALLOCATE, RELEASE = "__kmpc_alloc_shared", "__kmpc_free_shared"


class _Site(NamedTuple):
    instruction: Instruction
    target: str
    operands: list[str]
    attributes: Attributes


def not_captured(operands: Sequence[str]) -> frozenset[int]:
    marks = ("captures(none)", " nocapture", " byval(", " sret(")
    return frozenset(n for n, text in enumerate(operands) if any(mark in text for mark in marks))


class BodyReader:
    """Reads the functions of one module, and shares equal values between them."""

    def __init__(
        self, groups: Mapping[str, Attributes], locations: Locations, aliases: Mapping[str, str]
    ) -> None:
        self._groups = groups
        self._locations = locations
        self._aliases = aliases
        self._shared: dict[Origins, Origins] = {}

    def attributes(self, tail: str) -> Attributes:
        group = _GROUP.search(tail)
        return self._groups.get(group[1], Attributes()) if group else Attributes()

    def read(self, function: Function, parameters: Sequence[str], body: str) -> Function:
        instructions = [_instruction(*found) for found in _INSTRUCTION.findall(body)]
        sites = [self._site(i) for i in instructions if i.opcode in ("call", "invoke")]
        sites = [site for site in sites if not site.target.startswith(_IDLE, 1)]
        allocations = [site for site in sites if site.target[1:] == ALLOCATE]
        sites = [site for site in sites if site.target[1:] not in (ALLOCATE, RELEASE)]
        operands = ((i, split_list(i.rest)[0]) for i in instructions if i.opcode == "store")
        stores = [(i, words[0], words[1]) for i, words in operands]
        roots = {
            i.result: Origin(Base.STACK, i.result) for i in instructions if i.opcode == "alloca"
        }
        for index, site in enumerate(allocations):
            roots[site.instruction.result] = Origin(Base.VARIABLE, index)
        pointers = Pointers(
            parameters,
            instructions,
            roots,
            [(v, a) for _, v, a in stores if may_hold_pointer(v)],
            [operand for site in sites for operand in site.operands if may_hold_pointer(operand)],
        )
        writes: list[Write] = []
        escapes: list[Escape] = []
        for instruction, value, address in stores:
            self._note_write(writes, instruction, pointers.of(address), Access.STORE)
            if way := _exit_by_store(pointers, pointers.of(address)):
                self._note_escape(escapes, instruction, pointers.of(value), way)
        for instruction in instructions:
            self._read_other(instruction, pointers, writes, escapes)
        calls = []
        virtual = set(re.findall(r"(%[\w.]+) = load ptr, ptr %(?:vfn|vtable)", body))
        for site in sites:
            if site.target.startswith(_BULK, 1):
                targets = pointers.of(site.operands[0])
                self._note_write(writes, site.instruction, targets, Access.BULK)
            elif _matters(site):
                calls.append(self._call(site, pointers, site.target in virtual))
        return function._replace(
            calls=tuple(calls),
            writes=tuple(dict.fromkeys(writes)),
            escapes=tuple(dict.fromkeys(escapes)),
            tested=_tested(parameters, instructions),
            variables=tuple(map(self._allocation, allocations)),
            mentions=self._mentions(body),
        )

    def read_calls(self, function: Function, body: str) -> Function:
        """Only whom it calls by name and where, and whose address it takes."""
        calls = (
            Call(self._locations.frames_in(continuation or rest), self._symbol(callee))
            for callee, rest, continuation in _DIRECT_CALL.findall(body)
            if not callee.startswith("llvm.")
        )
        return function._replace(calls=tuple(calls), mentions=self._mentions(body))

    def _mentions(self, body: str) -> frozenset[str]:
        return frozenset(self._symbol(name) for name, call in _SYMBOL_USE.findall(body) if not call)

    def _symbol(self, name: str) -> str:
        symbol = unquote(name)
        return self._aliases.get(symbol, symbol)

    def _site(self, instruction: Instruction) -> _Site:
        callee = _CALLEE.search(instruction.rest)
        if not callee:
            return _Site(instruction, "", [], Attributes())
        operands, end = split_list(instruction.rest, callee.end())
        return _Site(instruction, callee[1], operands, self.attributes(instruction.rest[end:]))

    def _call(self, site: _Site, pointers: Pointers, virtual: bool) -> Call:
        callee = self._symbol(site.target[1:]) if site.target.startswith("@") else None
        third = site.operands[2].rpartition(" ")[2] if len(site.operands) > 2 else ""
        return Call(
            self._locations.frames_in(site.instruction.last_line),
            callee,
            tuple(self._outward(pointers.of(operand)) for operand in site.operands),
            site.attributes.assumptions,
            site.attributes.writes_memory,
            not_captured(site.operands),
            int(third) if third.isdigit() and site.target.startswith("@__kmpc_") else None,
            virtual,
            site.target.startswith("asm"),
            tuple(n for n, operand in enumerate(site.operands) if _CONSTANT.search(operand)),
            _requested_threads(site),
        )

    def _allocation(self, site: _Site) -> Allocation:
        size = site.operands[0].rpartition(" ")[2]
        return Allocation(
            self._locations.frames_in(site.instruction.last_line),
            unquote(site.instruction.result[1:]),
            int(size) if size.isdigit() else None,
        )

    def _read_other(
        self, instruction: Instruction, pointers: Pointers, writes: list[Write], exits: list[Escape]
    ) -> None:
        _, opcode, rest, _ = instruction
        if opcode in ("atomicrmw", "cmpxchg"):
            address, *operands = split_list(rest)[0]
            self._note_write(writes, instruction, pointers.of(address), Access.ATOMIC)
            for operand in operands:
                self._note_escape(exits, instruction, pointers.of(operand), Exit.UNTRACKED)
        elif opcode == "fence" or (opcode == "load" and rest.startswith(("volatile ", "atomic "))):
            if " unordered" not in rest:
                frames = self._locations.frames_in(instruction.last_line)
                writes.append(Write(frames, frozenset(), Access.ORDERING))
        elif opcode == "ret":
            self._note_escape(exits, instruction, pointers.of(rest), Exit.RETURNED)
        elif opcode == "ptrtoint":
            self._note_escape(exits, instruction, pointers.of(rest), Exit.UNTRACKED)

    def _note_write(
        self, writes: list[Write], instruction: Instruction, targets: Origins, access: Access
    ) -> None:
        targets = self._outward(targets)
        if access is Access.ATOMIC or targets != {_STACK}:
            frames = self._locations.frames_in(instruction.last_line)
            writes.append(Write(frames, targets, access))

    def _note_escape(
        self, escapes: list[Escape], instruction: Instruction, pointer: Origins, way: Exit
    ) -> None:
        if any(origin.base in (Base.ARGUMENT, Base.VARIABLE) for origin in pointer):
            frames = self._locations.frames_in(instruction.last_line)
            escapes.append(Escape(frames, self._outward(pointer), way))

    def _outward(self, origins: Origins) -> Origins:
        """Outside the function, one stack slot is like another."""
        if origins not in self._shared:
            self._shared[origins] = frozenset(
                _STACK if origin.base is Base.STACK else origin for origin in origins
            )
        return self._shared[origins]


def _instruction(result: str, opcode: str, text: str, continuation: str) -> Instruction:
    rest = text if "asm " in text else text.partition(", !")[0]
    return Instruction(result, opcode, rest, continuation or text)


def _tested(parameters: Sequence[str], instructions: Sequence[Instruction]) -> tuple[int, ...]:
    lines = (f"{i.opcode} {i.rest}" for i in instructions if i.opcode in _TESTS)
    values = {found[1] for line in lines if (found := _TESTED.match(line))}
    return tuple(n for n, text in enumerate(parameters) if text.rpartition(" ")[2] in values)


def _requested_threads(site: _Site) -> int | None:
    parallel = site.target.startswith("@__kmpc_parallel_") and len(site.operands) > 3
    number = site.operands[3].rpartition(" ")[2] if parallel else ""
    return int(number) if number.isdigit() else None


def _matters(site: _Site) -> bool:
    """Intrinsics block nothing. The prover needs the target's own, and those that get a pointer."""
    if not site.target.startswith("@llvm."):
        return True
    own = site.target.startswith(("@llvm.nvvm.", "@llvm.amdgcn.", "@llvm.readcycle", "@llvm.trap"))
    return own or any(VALUE.search(o) and may_hold_pointer(o) for o in site.operands)


def _exit_by_store(pointers: Pointers, targets: Origins) -> Exit | None:
    if any("captured_vars_addrs" in str(target.key) for target in targets):
        return Exit.SHARED
    if targets and all(target.base in (Base.GLOBAL, Base.ARGUMENT) for target in targets):
        return Exit.STORED
    private = all(is_local(target) and not pointers.is_exposed(target) for target in targets)
    return None if private else Exit.UNTRACKED
