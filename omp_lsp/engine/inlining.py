"""Gives the prover a function with its callees inlined, from the cache or from a worker."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from omp_lsp.analysis.prover import Inliner
from omp_lsp.analysis.world import Node, World
from omp_lsp.engine import compiles
from omp_lsp.engine.component import Component
from omp_lsp.engine.host_code import HostCode, host_code
from omp_lsp.engine.run import Run
from omp_lsp.engine.targets import Job
from omp_lsp.ir import bitcode
from omp_lsp.ir.graph import closure
from omp_lsp.ir.summary import Base, Module
from omp_lsp.toolchain.cache import key
from omp_lsp.toolchain.workers import WorkerDied


@dataclass(frozen=True, slots=True)
class FrontEndCode:
    """Where one of a world's modules came from."""

    key: str
    bitcode: Callable[[], bytes]
    job: Job | None
    """Its host side may set the device's globals. None for a module that is the host's."""


def device_inliner(run: Run, component: Component) -> Inliner:
    modules = [
        FrontEndCode(m.compiled.key, partial(compiles.raw_bitcode, run, m.job, m.compiled), m.job)
        for m in component.members
    ]
    return partial(_inlined, run, component.world, modules)


def host_inliner(run: Run, world: World, codes: Sequence[HostCode]) -> Inliner:
    modules = [FrontEndCode(code.key, partial(bytes, code.bitcode), None) for code in codes]
    return partial(_inlined, run, world, modules)


def _inlined(
    run: Run, world: World, modules: Sequence[FrontEndCode], node: Node, whole_program: bool
) -> tuple[Module, str] | None:
    """None where the function is too large, or llvmlite cannot read it."""
    nodes = closure([node], lambda each: (*each.successors, *world.mentioned(each)))
    if whole_program:
        nodes |= closure([node], lambda each: world.predecessors.get(each, ()))
    indexes = list(dict.fromkeys(each.module for each in nodes))
    chosen = [modules[index] for index in indexes]
    symbol = node.function.symbol
    written = frozenset(
        str(target.key)
        for index in indexes
        for function in world.modules[index].functions.values()
        for write in function.writes
        for target in write.targets
        if target.base is Base.GLOBAL
    )

    def inline(changing: frozenset[str]) -> tuple[Module, str, frozenset[str]] | None:
        def make() -> list[tuple[Module, str, frozenset[str]] | None]:
            data = [each.bitcode() for each in chosen]
            return [run.in_worker(bitcode.read_inlined, data, symbol, changing, whole_program)]

        keys = [each.key for each in chosen]
        name = key("inlined", keys, symbol, sorted(changing), whole_program)
        return run.tools.cache.remember(name, make)[0]

    try:
        result = inline(written)
        if result and (from_host := _set_by_host(run, chosen, result[2])):
            result = inline(written | from_host)
    except (bitcode.Unreadable, WorkerDied):
        return None
    return result[:2] if result else None


def _set_by_host(
    run: Run, modules: Sequence[FrontEndCode], symbols: frozenset[str]
) -> frozenset[str]:
    """The device's globals whose host copy may change, and so reach it by `target update`."""
    steady = symbols
    for job in (each.job for each in modules if each.job and symbols):
        code = host_code(run, job)
        read = partial(run.in_worker, bitcode.read_only_loaded, code.bitcode, symbols)
        steady &= run.tools.cache.remember(key("only loaded", code.key, sorted(symbols)), read)
    return symbols - steady
