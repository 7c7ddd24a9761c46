"""Examines the iterations of the loops that a component's kernels do not share in full."""

from collections.abc import Mapping

from omp_lsp.analysis.parallelism.independence import Independence, LoopPath, examine_loops
from omp_lsp.analysis.parallelism.shape import KernelLoops
from omp_lsp.analysis.parallelism.waste import suspects
from omp_lsp.analysis.world import Node
from omp_lsp.engine.compiling import compiles
from omp_lsp.engine.compiling.component import Component
from omp_lsp.engine.run import Run
from omp_lsp.facts.sources import Sources
from omp_lsp.ir import bitcode
from omp_lsp.ir.graph import closure
from omp_lsp.toolchain.cache import key
from omp_lsp.toolchain.workers import WorkerDied

Examined = Mapping[LoopPath, Independence]


def examine_kernels(
    run: Run, component: Component, sources: Sources, loops: Mapping[Node, KernelLoops]
) -> dict[Node, Examined]:
    """A library's kernel is left out, as its directive is not the user's to change."""
    by_file: dict[int, dict[Node, frozenset[LoopPath]]] = {}
    for kernel, found in loops.items():
        place = kernel.function.place
        if place and sources.is_own(place) and (wanted := suspects(found)):
            by_file.setdefault(kernel.module, {})[kernel] = wanted
    files = run.all("", list(by_file.values()), lambda each: _of_file(run, component, each))
    return {kernel: examined for each in files for kernel, examined in each.items()}


def _of_file(
    run: Run, component: Component, wanted: Mapping[Node, frozenset[LoopPath]]
) -> dict[Node, Examined]:
    own = component.world.modules[next(iter(wanted)).module].defined
    reached = closure(wanted, lambda node: node.successors)
    needed = (n.module for n in reached if n in wanted or n.function.symbol not in own)
    members = [component.members[index] for index in dict.fromkeys(needed)]
    paths = {kernel.function.symbol: each for kernel, each in wanted.items()}

    def examine() -> list[dict[str, Examined]]:
        modules = [compiles.raw_bitcode(run, each.job, each.compiled) for each in members]
        try:
            flat = run.in_worker(bitcode.read_flattened, modules, list(paths))
        except bitcode.Unreadable:
            flat = {}
        return [{symbol: examine_loops(kernel, paths[symbol]) for symbol, kernel in flat.items()}]

    asked = [(symbol, sorted(each)) for symbol, each in paths.items()]
    try:
        (found,) = run.tools.cache.remember(
            key("loops", [m.compiled.key for m in members], asked), examine
        )
    except WorkerDied:
        found = {}
    return {kernel: found.get(kernel.function.symbol, {}) for kernel in wanted}
