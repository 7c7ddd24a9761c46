"""Runs the data checks on one program: from `main`, and then from each function that it misses."""

import gc
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from omp_lsp.analysis.data.judging.launches import LaunchLog
from omp_lsp.analysis.data.judging.ledger import CopyLedger
from omp_lsp.analysis.data.judging.races import races_in
from omp_lsp.analysis.data.judging.replay import Replay
from omp_lsp.analysis.data.results import DataReport, KernelRace, MappingFault
from omp_lsp.analysis.data.tracing.executor import Executor, TooLong
from omp_lsp.analysis.data.tracing.library import spelled
from omp_lsp.analysis.data.tracing.linker import ResolvedSymbol, SymbolTable
from omp_lsp.analysis.data.tracing.machine import Machine
from omp_lsp.analysis.data.tracing.trace import LaunchStep
from omp_lsp.ir.listing.reader import HostModule
from omp_lsp.ir.listing.simplify import HostListing

MOST_INSTRUCTIONS = 100_000
MORE_FOR_EACH_LINE = 2
"""That are executed, and how many more for each line of IR. Each call counts again."""
_RECURSION_LIMIT = 100_000
"""The executor calls itself for each call and loop of the program's."""
_LAUNCHES_TRIED = 2
"""For races, of each kernel with each pattern of arguments that share a buffer."""
_SHARE_OF_ONE_FUNCTION = 2
_MODULES_KEPT = 32
_decoded: dict[bytes, HostModule] = {}
"""The files of the last program, if it was small. The next one mostly shares them."""


def check_program(listings: Sequence[HostListing], two_sided: Collection[int] = ()) -> DataReport:
    """`two_sided` are the places of the listings whose code may differ on the device."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
    modules = [
        _decoded.pop(each.packed) if each.packed in _decoded else HostModule(each)
        for each in listings
    ]
    _decoded.clear()
    if len(modules) <= _MODULES_KEPT:
        _decoded.update(zip((each.packed for each in listings), modules, strict=True))
    limit = MOST_INSTRUCTIONS + MORE_FOR_EACH_LINE * sum(each.line_count for each in modules)
    # A trace is one large graph that only grows, so looking for garbage in it is wasted.
    gc.disable()
    try:
        return _ProgramCheck(modules, {modules[place] for place in two_sided}, limit).run()
    finally:
        gc.enable()


class _ProgramCheck:
    def __init__(
        self, modules: Sequence[HostModule], two_sided: set[HostModule], limit: int
    ) -> None:
        self._symbols, self._two_sided, self._limit = SymbolTable(modules), two_sided, limit
        self._is_unified = any(module.has_unified_memory for module in modules)
        self._ledger, self._launches = CopyLedger(), LaunchLog()
        self._faults: dict[MappingFault, None] = {}
        self._races: dict[object, KernelRace] = {}
        self._tried: Counter[object] = Counter()
        self._visited: set[ResolvedSymbol] = set()
        self._too_long: list[str] = []

    def run(self) -> DataReport:
        main = self._symbols.home(None, "main")
        is_whole = False
        if main.module and main.module.is_function("main"):
            is_whole = self._execute(main, self._limit, is_main=True)[1]
        left = self._limit
        for home in self._other_roots():
            if left <= 0:
                self._too_long.append(spelled(home.symbol))
                break
            share = max(self._limit // _SHARE_OF_ONE_FUNCTION, 1)
            left -= self._execute(home, min(left, share), is_main=False)[0]
        races, launches = tuple(self._races.values()), tuple(self._launches)
        if self._is_unified:
            return DataReport(
                (), races, (), launches, tuple(self._too_long), has_unified_memory=True
            )
        needless = () if self._too_long else tuple(self._ledger.needless(is_whole))
        return DataReport(tuple(self._faults), races, needless, launches, tuple(self._too_long))

    def _other_roots(self) -> Iterator[ResolvedSymbol]:
        """Those that nothing calls come first, since a caller may own the buffers."""
        symbols = self._symbols
        tops = [home for home in symbols.offloading if not symbols.callers.get(home)]
        for home in (*tops, *symbols.launchers):
            if home not in self._visited:
                self._visited.add(home)
                yield home

    def _execute(self, root: ResolvedSymbol, limit: int, is_main: bool) -> tuple[int, bool]:
        """The instructions that it took, and whether all of them could be followed."""
        machine = Machine(self._symbols)
        executor, route = Executor(machine, limit, self._two_sided), machine.start()
        first = [
            self._symbols.home(m, name) for m in self._symbols.modules for name in m.constructors
        ]
        if not is_main:
            machine.globals.escape(0, only_on_device=False)
        try:
            for home in (*first, root) if is_main else (root,):
                if home.module and not executor.enter(route, home):
                    break
        except TooLong:
            self._too_long.append(spelled(root.symbol))
            self._visited.add(root)
            return executor.executed, False
        launches = [step for step in machine.steps if isinstance(step, LaunchStep)]
        self._visited.add(root)
        for step in launches:
            activation = step.offload.spot.activation
            self._visited.add(ResolvedSymbol(activation.module, activation.routine.symbol))
            self._find_races(step)
        replay = Replay(machine.steps, self._ledger, self._launches)
        replay.run()
        for buffer, fault in replay.seen.faults():
            self._ledger.give_up(buffer)
            self._faults[fault] = None
        return executor.executed, not machine.gaps

    def _find_races(self, step: LaunchStep) -> None:
        buffers = [entry.begin and entry.begin.buffer for entry in step.offload.entries]
        pattern = (step.offload.kernel, tuple(map(buffers.index, buffers)))
        self._tried[pattern] += 1
        for race in races_in(step) if self._tried[pattern] <= _LAUNCHES_TRIED else ():
            self._races.setdefault((race.kernel, race.write[:1]), race)
