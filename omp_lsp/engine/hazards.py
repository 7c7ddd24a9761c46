"""Gives each converted kernel its hazards, from the passes that converted it."""

import zlib
from collections.abc import Iterable
from dataclasses import replace

from omp_lsp.analysis.world import direct_calls
from omp_lsp.engine import compiles
from omp_lsp.engine.component import Component
from omp_lsp.engine.conversions import UNSEEN, Hazards, find_hazards
from omp_lsp.engine.links import Outcome
from omp_lsp.engine.run import Run
from omp_lsp.ir.graph import closure
from omp_lsp.model import Certainty, Mode
from omp_lsp.rules.scope import Examined
from omp_lsp.toolchain.cache import key


def with_hazards(
    run: Run, component: Component, link: Outcome | Certainty, kernels: Iterable[Examined]
) -> list[Examined]:
    """A conversion that is only predicted has no IR to read."""
    found = dict(link.hazards) if isinstance(link, Outcome) else {}
    for index in component.undecided:
        found |= _of_file(run, component, index)
    return [
        replace(each, hazards=found.get(each.kernel.symbol, UNSEEN))
        if each.kernel.mode is Mode.SPMDIZED
        else each
        for each in kernels
    ]


def _of_file(run: Run, component: Component, index: int) -> Hazards:
    member = component.members[index]
    optimized = member.optimized
    if optimized is None or not optimized.trace:
        return {}
    symbols = [s for s, entry in optimized.entries.items() if entry.mode is Mode.SPMDIZED]
    kernels = filter(None, (component.world.find(symbol, index) for symbol in symbols))
    called = closure(kernels, lambda node: (target for _, target in direct_calls(node)))
    own = member.compiled.module.defined
    elsewhere = {node.module for node in called if node.function.symbol not in own} - {index}
    others = [component.members[each] for each in sorted(elsewhere)]

    def find() -> Hazards:
        callees = [compiles.raw_bitcode(run, each.job, each.compiled) for each in others]
        return find_hazards(run, zlib.decompress(optimized.trace), symbols, callees)

    keys = [each.compiled.key for each in (member, *others)]
    return run.tools.cache.remember(key("hazards", keys), find)
