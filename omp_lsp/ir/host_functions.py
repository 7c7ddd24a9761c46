"""A host module's functions, each decoded when it is first asked for, and who calls them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from omp_lsp.ir.code import Kind, Operation
from omp_lsp.ir.code_reader import function_reader
from omp_lsp.ir.ranges import Terms
from omp_lsp.ir.syntax import SYMBOL, unquote
from omp_lsp.ir.text import bodies

FORKS = {"__kmpc_fork_call", "__kmpc_fork_teams"}
_REGION = 2
"""The argument of a fork that is the region. Those after it are the region's, from this index."""


class HostFunction(NamedTuple):
    parameters: list[str]
    terms: Terms
    users: Mapping[str, list[Operation]]
    calls: list[Operation]


class CallSite(NamedTuple):
    caller: str
    call: Operation
    arguments: tuple[str, ...]


def callee_and_arguments(call: Operation) -> tuple[str, tuple[str, ...]]:
    if call.name in FORKS:
        return unquote(call.operands[_REGION][1:]), ("",) * _REGION + call.operands[_REGION + 1 :]
    return call.name, call.operands


class HostFunctions:
    def __init__(self, text: str) -> None:
        self.bodies = bodies(text)
        self.function: Callable[[str], HostFunction] = cache(self._decoded)
        self.naming: dict[str, list[str]] = defaultdict(list)
        """For each symbol, the functions that use it."""
        self._read = function_reader(text)
        for symbol, definition in self.bodies.items():
            for name in set(SYMBOL.findall(definition.body)):
                self.naming[unquote(name)].append(symbol)

    def call_sites(self, symbol: str) -> Iterator[CallSite]:
        for caller in self.naming[symbol]:
            for call in self.function(caller).calls:
                callee, arguments = callee_and_arguments(call)
                if callee == symbol:
                    yield CallSite(caller, call, arguments)

    def _decoded(self, symbol: str) -> HostFunction:
        definition = self.bodies[symbol]
        code, users = self._read(definition), defaultdict(list)
        operations = [operation for block in code.blocks.values() for operation in block]
        for operation in operations:
            for operand in set(operation.operands):
                users[operand].append(operation)
        parameters = [parameter.rpartition(" ")[2] for parameter in definition.parameters]
        calls = [operation for operation in operations if operation.kind is Kind.CALL]
        return HostFunction(parameters, Terms(code), users, calls)
