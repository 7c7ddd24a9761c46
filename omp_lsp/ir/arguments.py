"""The values that a file's host code can give a kernel, by the call of its host copy.

The order of statements is ignored: a variable may have any value that is ever stored in it. In a
file with `main`, other files are taken neither to call its functions nor to change its globals.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache, partial
from typing import NamedTuple

from omp_lsp.ir.code import Kind, Operation
from omp_lsp.ir.code_reader import function_reader
from omp_lsp.ir.ranges import Input, Interval, Terms, evaluate, exactly, hull
from omp_lsp.ir.syntax import SYMBOL, unquote
from omp_lsp.ir.text import bodies, global_symbols

_MOST_STEPS = 400
_MOST_DEPTH = 8
_LOCAL = {"internal", "private"}
_OF_THE_RUNTIME = ("%.offload_", "%kernel_args")
_FORKS = {"__kmpc_fork_call", "__kmpc_fork_teams"}
_REGION = 2
"""The argument of a fork that is the region. Those after it are the region's, from this index."""
_INITIAL = re.compile(r"i\d+ (-?\d+)\b")


class _HostFunction(NamedTuple):
    parameters: list[str]
    terms: Terms
    users: Mapping[str, list[Operation]]
    calls: list[Operation]


def argument_ranges(
    text: str, wanted: Mapping[str, Collection[Input]]
) -> dict[str, dict[Input, Interval]]:
    """`text` is the host's IR with its locals in registers, and `wanted` goes by the kernel."""
    host = _HostValues(text)
    return {
        kernel: {each: host.given(kernel, each) for each in inputs}
        for kernel, inputs in wanted.items()
    }


def _callee_and_arguments(call: Operation) -> tuple[str, tuple[str, ...]]:
    if call.name in _FORKS:
        return unquote(call.operands[_REGION][1:]), ("",) * _REGION + call.operands[_REGION + 1 :]
    return call.name, call.operands


class _HostValues:
    def __init__(self, text: str) -> None:
        self._bodies = bodies(text)
        self._globals = {each.symbol: each for each in global_symbols(text)}
        self._read = function_reader(text)
        self._function: Callable[[str], _HostFunction] = cache(self._decoded)
        self._naming: dict[str, list[str]] = defaultdict(list)
        for symbol, definition in self._bodies.items():
            for name in set(SYMBOL.findall(definition.body)):
                self._naming[unquote(name)].append(symbol)
        values = (each.value for each in self._globals.values() if "offloading" not in each.symbol)
        self._stored = {unquote(name) for value in values for name in SYMBOL.findall(value)}
        self._steps = 0

    def given(self, kernel: str, wanted: Input) -> Interval:
        self._steps = 0
        return self._input(kernel, wanted, 0) if kernel in self._bodies else Interval()

    def _decoded(self, symbol: str) -> _HostFunction:
        definition = self._bodies[symbol]
        code, users = self._read(definition), defaultdict(list)
        operations = [operation for block in code.blocks.values() for operation in block]
        for operation in operations:
            for operand in set(operation.operands):
                users[operand].append(operation)
        parameters = [parameter.rpartition(" ")[2] for parameter in definition.parameters]
        calls = [operation for operation in operations if operation.kind is Kind.CALL]
        return _HostFunction(parameters, Terms(code), users, calls)

    def _value(self, symbol: str, value: str, depth: int) -> Interval:
        term = self._function(symbol).terms.of(value)
        return evaluate(term, partial(self._input, symbol, depth=depth + 1))

    def _input(self, symbol: str, wanted: Input, depth: int) -> Interval:
        self._steps += 1
        if depth > _MOST_DEPTH or self._steps > _MOST_STEPS:
            return Interval()
        function, (name, offset, size) = self._function(symbol), wanted
        if name in function.parameters:
            arguments = self._arguments(symbol, function.parameters.index(name))
            return hull(self._passed(*argument, wanted, depth) for argument in arguments)
        definition = function.terms.definitions.get(name)
        if offset is None or size is None:
            return Interval()
        if definition and definition.kind is Kind.ALLOCA:
            return hull(self._stores(symbol, name, range(offset, offset + size), depth))
        return self._global(name, range(offset, offset + size), depth)

    def _passed(self, caller: str, argument: str, wanted: Input, depth: int) -> Interval:
        if wanted.offset is None:
            return self._value(caller, argument, depth)
        base, offset = self._function(caller).terms.address(argument)
        return self._input(caller, Input(base, wanted.offset + offset, wanted.size), depth + 1)

    def _is_closed(self, symbol: str, words: Collection[str]) -> bool:
        """Whether this file's functions are all that use a symbol."""
        is_own = "main" in self._bodies or not {*_LOCAL, "linkonce_odr"}.isdisjoint(words)
        return is_own and symbol not in self._stored

    def _arguments(self, symbol: str, index: int) -> list[tuple[str, str]]:
        """Each caller with what it passes. Empty if there may be others."""
        if not self._is_closed(symbol, self._bodies[symbol].words):
            return []
        passed = []
        for caller in self._naming[symbol]:
            function = self._function(caller)
            if any(user.name not in _FORKS for user in function.users.get(f"@{symbol}", ())):
                return []
            calls = map(_callee_and_arguments, function.calls)
            passed += [
                (caller, own[index]) for name, own in calls if name == symbol and own[index:]
            ]
        return passed

    def _global(self, name: str, place: range, depth: int) -> Interval:
        symbol = unquote(name[1:])
        variable = self._globals.get(symbol) if name.startswith("@") else None
        initial = _INITIAL.match(variable.value) if variable and not place.start else None
        if not variable or not initial or not self._is_closed(symbol, variable.words):
            return Interval()
        stores = (self._stores(user, name, place, depth) for user in self._naming[symbol])
        return hull([exactly(int(initial[1])), *(value for each in stores for value in each)])

    def _stores(self, symbol: str, pointer: str, place: range, depth: int) -> Iterator[Interval]:
        """The values that a function and its callees put at some bytes behind a pointer."""
        self._steps += 1
        if depth > _MOST_DEPTH or self._steps > _MOST_STEPS:
            yield Interval()
            return
        function = self._function(symbol)
        for user in function.users.get(pointer, ()):
            if user.kind is Kind.SUM:
                yield from self._behind(symbol, pointer, user, place, depth)
            elif user.kind is Kind.CALL:
                callee, arguments = _callee_and_arguments(user)
                parameters = self._function(callee).parameters if callee in self._bodies else []
                if len(parameters) != len(arguments):
                    yield Interval()
                for parameter, argument in zip(parameters, arguments, strict=False):
                    if argument == pointer:
                        yield from self._stores(callee, parameter, place, depth + 1)
            elif user.kind is Kind.STORE and user.operands[0] != pointer:
                if not function.terms.address(user.operands[0])[0].startswith(_OF_THE_RUNTIME):
                    yield Interval()
            elif user.name == "store" and user.size and place == range(user.size):
                yield self._value(symbol, user.operands[1], depth)
            elif user.kind in (Kind.STORE, Kind.COPY):
                is_apart = place.stop <= 0 or (user.size is not None and user.size <= place.start)
                if user.operands[0] == pointer and not is_apart:
                    yield Interval()
            elif user.kind is not Kind.LOAD and not user.name.startswith("icmp"):
                yield Interval()

    def _behind(
        self, symbol: str, pointer: str, step: Operation, place: range, depth: int
    ) -> Iterator[Interval]:
        """Through the address of a member or an element. An index stays within its own array."""
        address = self._function(symbol).terms.address
        (base, start), (other, end) = address(pointer), address(step.result)
        if base == other:
            moved = range(place.start - (end - start), place.stop - (end - start))
            yield from self._stores(symbol, step.result, moved, depth)
        elif place.stop > step.constant:
            yield Interval()
