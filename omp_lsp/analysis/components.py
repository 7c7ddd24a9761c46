"""Splits a program into groups of files that have nothing to do with each other."""

from collections.abc import Sequence

from omp_lsp.ir.names import KERNEL_PREFIX, is_library
from omp_lsp.ir.summary import Linkage, Module


def _links(module: Module) -> frozenset[str]:
    """Equal copies of an inline function tie no files together: each keeps a private one."""
    weak = (s for s, function in module.functions.items() if function.linkage is Linkage.WEAK)
    kernels = (symbol for symbol in module.public if symbol.startswith(KERNEL_PREFIX))
    own = module.strong.union(weak, kernels, module.needed)
    return frozenset(symbol for symbol in own if not is_library(symbol))


def components(modules: Sequence[Module]) -> list[list[int]]:
    """Indexes of the modules, in their first order."""
    leaders = list(range(len(modules)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    definers: dict[str, int] = {}
    for index, module in enumerate(modules):
        for symbol in module.defined:
            definers.setdefault(symbol, index)
    for index, module in enumerate(modules):
        for symbol in _links(module):
            if symbol in definers:
                first, second = sorted((leader(index), leader(definers[symbol])))
                leaders[second] = first
    groups: dict[int, list[int]] = {}
    for index in range(len(modules)):
        groups.setdefault(leader(index), []).append(index)
    return list(groups.values())
