"""Completes what the vendor's tools say of each kernel: its occupancy, and its stack's causes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from omp_lsp.analysis.cost.causes import explain_memory
from omp_lsp.analysis.cost.occupancy import with_occupancy
from omp_lsp.engine.run import Run
from omp_lsp.engine.supply.programs import ProgramStore
from omp_lsp.facts import chains
from omp_lsp.facts.code import CODE
from omp_lsp.facts.loops import LOOPS
from omp_lsp.ir import bitcode
from omp_lsp.ir.stack_use import StackUse
from omp_lsp.model import Kernel, MemoryCause, Resources
from omp_lsp.toolchain.binary import Part

Costs = Mapping[tuple[str, str], Mapping[str, Resources]]
"""By the program and the architecture, then by the kernel's symbol."""


class LinkFigures(NamedTuple):
    """What one link and its IR tell. It holds nothing of the user's text, so it can be cached."""

    resources: Mapping[str, Resources]
    uses: Mapping[str, StackUse]


def link_figures(
    run: Run, parts: Sequence[Part], resources: Mapping[str, Resources]
) -> LinkFigures:
    uses: dict[str, StackUse] = {}
    if any(each.stack_bytes or each.spills for each in resources.values()):
        for part in parts:
            uses |= run.read_ir(part.plan, bitcode.read_stack_uses, part.ir)
    return LinkFigures(resources, uses)


def kernel_costs(run: Run, program: ProgramStore, figures: LinkFigures) -> dict[str, Resources]:
    found, arch = dict(figures.resources), program.image.arch
    for store in program.components:
        sources = store.get(run, CODE).sources
        for kernel, loops in store.get(run, LOOPS).items():
            symbol = kernel.function.symbol
            used = with_occupancy(found.get(symbol, Resources()), arch, loops.bounds.threads)
            causes = []
            for description, frames in explain_memory(symbol, used, arch, figures.uses):
                trail = chains.follow(sources, (), frames)
                causes.append(
                    MemoryCause(description, sources.call(trail.frame) if trail else None)
                )
            found[symbol] = replace(used, causes=tuple(causes))
    return found


def with_costs(kernels: Sequence[Kernel], costs: Costs) -> Iterator[Kernel]:
    """A kernel whose binary was not linked gets figures that are all unknown."""
    for kernel in kernels:
        own = costs.get((kernel.program, kernel.arch), {})
        yield replace(kernel, resources=own.get(kernel.symbol, Resources()))
