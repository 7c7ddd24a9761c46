"""The values that a file's host code can give a kernel, by the call of its host copy.

The order of statements is ignored: a variable may have any value that is ever stored in it, within
the comparisons that guard its use. A file without `main` may have users that are out of sight.
"""

from collections.abc import Collection, Iterator, Mapping
from functools import partial

from omp_lsp.ir import names
from omp_lsp.ir.code import Kind, Operation
from omp_lsp.ir.distances import PointerOrigins
from omp_lsp.ir.host_functions import FORKS, CallSite, HostFunctions, callee_and_arguments
from omp_lsp.ir.ranges import Asked, Given, Input, Interval, evaluate, exactly, hull
from omp_lsp.ir.syntax import SYMBOL, unquote
from omp_lsp.ir.text import global_symbols
from omp_lsp.model.patterns import lazy

_MOST_STEPS = 400
_MOST_DEPTH = 8
_LOCAL = {"internal", "private"}
_OF_THE_RUNTIME = ("%.offload_", "%kernel_args")
_INITIAL = lazy(r"i\d+ (-?\d+)\b")


def given_to_kernels(
    text: str, wanted: Mapping[str, Asked], used_elsewhere: Collection[str]
) -> dict[str, Given]:
    """`text` is the host's IR with its locals in registers, and `wanted` goes by the kernel.

    `used_elsewhere` has the source's names of what other files of the program may call or assign.
    """
    host = HostFunctions(text)
    values = _HostValues(host, text, used_elsewhere)
    origins = PointerOrigins(host, values.number)
    return {
        kernel: Given(
            {each: values.given(kernel, each) for each in asked.numbers},
            origins.distances(kernel, asked.pointers),
        )
        for kernel, asked in wanted.items()
    }


class _HostValues:
    def __init__(self, host: HostFunctions, text: str, used_elsewhere: Collection[str]) -> None:
        self._host = host
        self._bodies, self._function, self._naming = host.bodies, host.function, host.naming
        self._used_elsewhere = used_elsewhere
        self._globals = {each.symbol: each for each in global_symbols(text)}
        values = (each.value for each in self._globals.values() if "offloading" not in each.symbol)
        self._stored = {unquote(name) for value in values for name in SYMBOL.findall(value)}
        self._steps = 0

    def given(self, kernel: str, wanted: Input) -> Interval:
        self._steps = 0
        return self._input(kernel, wanted, 0) if kernel in self._bodies else Interval()

    def number(self, symbol: str, value: str) -> Interval:
        self._steps = 0
        return self._value(symbol, value, None, 0)

    def _value(
        self, symbol: str, value: str | Input, user: Operation | None, depth: int
    ) -> Interval:
        terms = self._function(symbol).terms
        term = terms.of(value, terms.block_of(user) if user else "")
        return evaluate(term, partial(self._input, symbol, depth=depth + 1))

    def _input(self, symbol: str, wanted: Input, depth: int) -> Interval:
        self._steps += 1
        if depth > _MOST_DEPTH or self._steps > _MOST_STEPS:
            return Interval()
        function, (name, offset, size) = self._function(symbol), wanted
        if name in function.parameters:
            index = function.parameters.index(name)
            sites = (site for site in self._call_sites(symbol) if site.arguments[index:])
            return hull(self._passed(site, index, wanted, depth) for site in sites)
        definition = function.terms.definitions.get(name)
        if offset is None or size is None:
            return Interval()
        if definition and definition.kind is Kind.ALLOCA:
            return hull(self._stores(symbol, name, range(offset, offset + size), depth))
        return self._global(name, range(offset, offset + size), depth)

    def _passed(self, site: CallSite, index: int, wanted: Input, depth: int) -> Interval:
        if wanted.offset is None:
            return self._value(site.caller, site.arguments[index], site.call, depth)
        base, offset = self._function(site.caller).terms.address(site.arguments[index])
        stored = Input(base, wanted.offset + offset, wanted.size)
        return self._value(site.caller, stored, site.call, depth)

    def _is_closed(self, symbol: str, words: Collection[str]) -> bool:
        """Whether this file's functions are all that use a symbol."""
        if symbol in self._stored:
            return False
        # Each file that calls an inline function has its own copy of the kernels in it.
        if not _LOCAL.isdisjoint(words) or ("linkonce_odr" in words and symbol in self._bodies):
            return True
        name = names.unqualified(names.demangle(symbol))
        return "main" in self._bodies and name not in self._used_elsewhere

    def _call_sites(self, symbol: str) -> list[CallSite]:
        """Empty if there may be others."""
        users = (self._function(each).users.get(f"@{symbol}", ()) for each in self._naming[symbol])
        if not self._is_closed(symbol, self._bodies[symbol].words) or any(
            user.name not in FORKS for own in users for user in own
        ):
            return []
        return list(self._host.call_sites(symbol))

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
                callee, arguments = callee_and_arguments(user)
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
                yield self._value(symbol, user.operands[1], user, depth)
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
