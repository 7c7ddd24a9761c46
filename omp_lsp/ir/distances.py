"""Which of a kernel's pointers the host code derives from one, and how far apart they then are."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from omp_lsp.ir.code import Kind
from omp_lsp.ir.host_functions import HostFunctions
from omp_lsp.ir.ranges import Input, Interval

_MOST_STEPS = 24
_MOST_CALLS = 200


class _Derivation(NamedTuple):
    """`value` plus the first offset. Each further one is added to the pointer stored there."""

    value: str
    offsets: tuple[int, ...]


class PointerOrigins:
    def __init__(self, host: HostFunctions, number: Callable[[str, str], Interval]) -> None:
        """`number` gives the range of an integer in a function."""
        self._host = host
        self._number = number

    def distances(
        self, kernel: str, pointers: Collection[Input]
    ) -> dict[tuple[Input, Input], set[int]]:
        """For each pair, the bytes from the first to the second in any call that shows them."""
        found: dict[tuple[Input, Input], set[int]] = defaultdict(set)
        start = {
            p: _Derivation(p.name, (0,) if p.offset is None else (p.offset, 0)) for p in pointers
        }
        work = [(kernel, start)] if kernel in self._host.bodies else []
        for symbol, given in itertools.islice(work, _MOST_CALLS):
            origins = {pointer: self._traced(symbol, each) for pointer, each in given.items()}
            for (one, first), (other, second) in itertools.permutations(origins.items(), 2):
                if (first.value, first.offsets[:-1]) == (second.value, second.offsets[:-1]):
                    found[one, other].add(second.offsets[-1] - first.offsets[-1])
            work += self._in_callers(symbol, origins)
        return dict(found)

    def _in_callers(
        self, symbol: str, origins: Mapping[Input, _Derivation]
    ) -> list[tuple[str, dict[Input, _Derivation]]]:
        parameters, found = self._host.function(symbol).parameters, []
        for site in self._host.call_sites(symbol):
            passed = dict(zip(parameters, site.arguments, strict=False))
            outer = {
                pointer: _Derivation(value, origin.offsets)
                for pointer, origin in origins.items()
                if (value := passed.get(origin.value, origin.value)).startswith("@")
                or (origin.value in passed and value not in ("", "null"))
            }
            if len(outer) > 1:
                found.append((site.caller, outer))
        return found

    def _traced(self, symbol: str, origin: _Derivation) -> _Derivation:
        """As far back as one function shows. A place that it stores to once holds that value."""
        terms = self._host.function(symbol).terms
        value, offsets = origin
        for _ in range(_MOST_STEPS):
            value, moved = self._address(symbol, value)
            offsets = (offsets[0] + moved, *offsets[1:])
            definition = terms.definitions.get(value)
            stores = terms.stores.get((value, offsets[0]), ()) if offsets[1:] else ()
            if definition and definition.kind is Kind.LOAD:
                value, offsets = definition.operands[0], (0, *offsets)
            elif len(stores) == 1 and stores[0].name == "store" and stores[0].operands[1] != "null":
                value, offsets = stores[0].operands[1], offsets[1:]
            else:
                break
        return _Derivation(value, offsets)

    def _address(self, symbol: str, pointer: str) -> tuple[str, int]:
        """As `Terms.address`, but an index may be a variable that has only one value."""
        definitions, offset = self._host.function(symbol).terms.definitions, 0
        while (step := definitions.get(pointer)) and step.kind is Kind.SUM and step.is_pointer:
            indexes = [self._number(symbol, index) for index in step.operands[1:]]
            if any(index.low != index.high for index in indexes):
                break
            scaled = zip(indexes, step.scales[1:], strict=True)
            offset += step.constant + sum(int(index.low) * scale for index, scale in scaled)
            pointer = step.operands[0]
        return pointer, offset
