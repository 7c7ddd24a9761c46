"""Completes what the vendor's tools say of each kernel: its occupancy, and its stack's causes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from omp_lsp.analysis.cost.causes import explain_memory
from omp_lsp.analysis.cost.occupancy import with_occupancy
from omp_lsp.analysis.cost.team_size import started_threads
from omp_lsp.engine.run import Run
from omp_lsp.engine.supply.programs import ProgramStore
from omp_lsp.facts import chains
from omp_lsp.facts.code import CODE
from omp_lsp.facts.loops import LOOPS
from omp_lsp.ir import bitcode
from omp_lsp.ir.stack_use import StackUse
from omp_lsp.model import Kernel, MemoryCause, Resources
from omp_lsp.source.directives.clauses import OmpDirective, directive_on_line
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
        code = store.get(run, CODE)
        sources = code.sources
        for kernel, loops in store.get(run, LOOPS).items():
            symbol = kernel.function.symbol
            linked, span = found.get(symbol, Resources()), code.directive(kernel)
            at_least = _least_by_attribute(directive_on_line(sources.text(span.path), span.line))
            threads = started_threads(arch, loops.bounds.threads, linked.registers, at_least)
            used = with_occupancy(replace(linked, thread_bound=loops.bounds.threads), arch, threads)
            causes = []
            for description, frames in explain_memory(symbol, used, arch, figures.uses):
                trail = chains.follow(sources, (), frames)
                causes.append(
                    MemoryCause(description, sources.call(trail.frame) if trail else None)
                )
            found[symbol] = replace(used, causes=tuple(causes))
    return found


def _least_by_attribute(directive: OmpDirective | None) -> int | None:
    """Returns the least size of a team, if only an `ompx_attribute` bounds it.

    The device's IR has one bound for an attribute and for a clause, so the text must tell.
    """
    if directive is None or not directive.shows_all_clauses or not directive.has("teams"):
        return None
    attributes = directive.named("ompx_attribute")
    if not attributes or directive.named("thread_limit", "num_threads"):
        return None
    words = " ".join(item.text for clause in attributes for item in clause.items)
    least = re.search(r"amdgpu_flat_work_group_size\s*\(\s*(\d+)", words)
    return int(least[1]) if least else 1


def with_costs(kernels: Sequence[Kernel], costs: Costs) -> Iterator[Kernel]:
    """A kernel whose binary was not linked gets figures that are all unknown."""
    for kernel in kernels:
        own = costs.get((kernel.program, kernel.arch), {})
        yield replace(kernel, resources=own.get(kernel.symbol, Resources()))
