"""The pairs of accesses in a converted kernel that no barrier keeps apart."""

from collections import defaultdict
from collections.abc import Iterator

from omp_lsp.analysis.conversion.accesses import MemoryAccess, Renewals, accesses_of, overlap
from omp_lsp.analysis.conversion.addresses import Addresses
from omp_lsp.analysis.conversion.flow import Flow, Position
from omp_lsp.analysis.conversion.hazard import Evidence, Hazard, HazardKind
from omp_lsp.analysis.conversion.liveness import needed_by_all
from omp_lsp.analysis.conversion.objects import Memory, Objects
from omp_lsp.ir.code import Kind
from omp_lsp.ir.graph import closure
from omp_lsp.model.patterns import lazy

_BARRIER = lazy(
    r"__kmpc_(parallel_\d+|(cancel_)?barrier\w*)|ompx_sync_block\w*|llvm\.nvvm\.bar.*"
    r"|llvm\.amdgcn\.s\.barrier"
)
_ZEROS = ("0", "0.000000e+00", "null")


class Races:
    def __init__(self, flow: Flow) -> None:
        objects = Objects(flow)
        needed = needed_by_all(flow, objects)
        self._flow = flow
        self._addresses = Addresses(flow, objects)
        self._accesses = [a for a in accesses_of(flow, objects) if a.writes or a.position in needed]
        self._shared: defaultdict[Position, list[MemoryAccess]] = defaultdict(list)
        for access in filter(lambda each: each.is_shared, self._accesses):
            self._shared[access.position].append(access)

    def hazards(self) -> Iterator[Hazard]:
        for first in (each for each in self._accesses if each.is_shared and self._by_all(each)):
            if first.writes and (cause := _cause(first)):
                yield _hazard(cause, Evidence.REPEATED, first, None)
                yield from self._within_move(first)
            for later, renewals in self._before_next_barrier(first):
                yield from self._race(first, later, renewals)
        yield from self._guarded_on_the_stack()

    def _by_all(self, access: MemoryAccess) -> bool:
        return access.position[0] in self._flow.by_all

    def _within_move(self, write: MemoryAccess) -> Iterator[Hazard]:
        """Only a `memmove` may overlap its source, and it is written because it does."""
        for read in self._shared[write.position] if write.operation.name == "memmove" else ():
            moves = self._addresses.of(read.pointer) != self._addresses.of(write.pointer)
            if moves and overlap(self._flow, self._addresses, read, write, Renewals()):
                sure = len(write.targets) == 1 and write.targets.keys() == read.targets.keys()
                evidence = Evidence.SURE if sure else Evidence.POSSIBLE
                yield _hazard(HazardKind.COPY, evidence, write, read)

    def _before_next_barrier(self, first: MemoryAccess) -> Iterator[tuple[MemoryAccess, Renewals]]:
        """The writes that a fast thread can make while a slow one is still at `first`."""
        flow = self._flow
        renewing = self._addresses.renewed_at(self._addresses.of(first.pointer))
        queue = [(first.position[0], first.position[1] + 1, Renewals())]
        seen = set(queue)
        for label, start, renewals in queue:
            block = flow.code.blocks[label]
            for index in range(start, len(block)):
                if label in flow.by_all and _BARRIER.fullmatch(block[index].name):
                    break
                here = self._shared.get((label, index), ())
                yield from ((each, renewals) for each in here if each.writes)
                renewals |= renewing & {(label, index)}
            else:
                following = {(each, 0, renewals) for each in flow.successors[label]} - seen
                seen |= following
                queue += sorted(following, key=lambda state: state[0])

    def _race(
        self, first: MemoryAccess, write: MemoryAccess, renewals: Renewals
    ) -> Iterator[Hazard]:
        guarded = not self._by_all(write)
        is_constant = write.operation.kind is Kind.STORE and write.operation.operands[1][0] != "%"
        if first is write and (renewals or is_constant):
            return  # A loop's write moves on, or stores the same again.
        blamed, other = (first, write) if first.writes and guarded else (write, first)
        cause = HazardKind.READ_THEN_STORE if guarded and not first.writes else _cause(blamed)
        if cause and (evidence := overlap(self._flow, self._addresses, first, write, renewals)):
            # Of two writes that every thread makes, the second is always the last.
            may_be_harmless = (first.writes and not guarded) or _may_change_nothing(first, write)
            yield _hazard(cause, Evidence.POSSIBLE if may_be_harmless else evidence, blamed, other)

    def _guarded_on_the_stack(self) -> Iterator[Hazard]:
        own = [a for a in self._accesses if any(o.memory is Memory.PRIVATE for o in a.targets)]
        for write in (each for each in own if each.writes and not self._by_all(each)):
            later = closure([write.position[0]], self._flow.successors.__getitem__)
            for read in own:
                if not read.writes and read.position[0] in later and write.may_meet(read):
                    last = self._addresses.last_writes(read.position, read.pointer)
                    sure = write.position in last and len(write.targets) == len(read.targets) == 1
                    evidence = Evidence.SURE if sure else Evidence.POSSIBLE
                    yield _hazard(HazardKind.OWN_COPY, evidence, write, read)


def _may_change_nothing(first: MemoryAccess, write: MemoryAccess) -> bool:
    """A bit-field's store leaves its neighbours as they were, and a zero may follow a zero."""
    stored = write.operation.operands[1]
    clears = first.writes and first.operation.operands[1] in _ZEROS
    return stored.startswith("%bf.") or (clears and stored in _ZEROS)


def _cause(write: MemoryAccess) -> HazardKind | None:
    """None for an amenable callee's store to other memory, which makes its promise false."""
    if write.operation.name.startswith("mem"):
        return HazardKind.COPY
    in_variable = any(each.memory is Memory.TEAM for each in write.targets)
    return HazardKind.SHARED_VARIABLE if in_variable else None


def _hazard(
    cause: HazardKind, evidence: Evidence, write: MemoryAccess, other: MemoryAccess | None
) -> Hazard:
    moved = all(each.memory is Memory.TEAM for each in write.targets)
    return Hazard(
        cause,
        evidence,
        write.operation.frames,
        other.operation.frames if other else (),
        other is not None and not other.writes,
        next(iter(write.targets)).name[1:] if moved else "",
    )
