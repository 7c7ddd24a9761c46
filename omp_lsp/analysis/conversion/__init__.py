"""The races that LLVM leaves in a kernel when it converts it to SPMD mode.

All threads then run the code that one thread ran. LLVM leaves each store to the first thread, and
puts a barrier after it. It puts none before the store, and it guards neither a `memcpy` nor the
stores of an SPMD-amenable callee. It does guard a callee's store to a thread's own stack, if it
cannot tell where that store goes.
"""

import re
from collections.abc import Iterator
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from omp_lsp.analysis import runtime
from omp_lsp.analysis.conversion.addresses import Addresses, Sum
from omp_lsp.analysis.conversion.flow import Flow, Position
from omp_lsp.analysis.conversion.liveness import needed_by_all
from omp_lsp.analysis.conversion.objects import Memory, Objects, Targets
from omp_lsp.analysis.runtime import Role
from omp_lsp.ir.code import Code, Kind, Operation
from omp_lsp.ir.graph import closure
from omp_lsp.ir.summary import Frames

__all__ = ["Cause", "Evidence", "Hazard", "hazards"]

_BARRIER = re.compile(
    r"__kmpc_(parallel_\d+|(cancel_)?barrier\w*)|ompx_sync_block\w*|llvm\.nvvm\.bar.*"
    r"|llvm\.amdgcn\.s\.barrier"
)
_UNSHARED = (Memory.PRIVATE, Memory.CONSTANT)
_Passed = frozenset[Position]


class Cause(Enum):
    COPY = auto()
    """Every thread runs a `memcpy`, `memmove` or `memset` into memory that they share."""
    READ_THEN_STORE = auto()
    """The first thread may store to a place before the others have read it."""
    SHARED_VARIABLE = auto()
    """Every thread's callee writes to the one copy of a variable."""
    OWN_COPY = auto()
    """Each thread has its own copy of a variable, and only the first thread's is written."""
    UNSEEN = auto()
    """Some of the converted kernel could not be read."""


class Evidence(IntEnum):
    REPEATED = auto()
    """Every thread makes the write, and no access was found that it races with."""
    POSSIBLE = auto()
    """The two accesses may be to one place."""
    SURE = auto()


class Hazard(NamedTuple):
    cause: Cause
    evidence: Evidence
    write: Frames = ()
    other: Frames = ()
    """The access that the write races with."""
    other_reads: bool = False
    variable: str = ""
    """The IR's name of the local that is written, if it is one that LLVM moved."""


class _Access(NamedTuple):
    position: Position
    targets: Targets
    address: Sum | None
    """None for what a callee that cannot be seen may read."""
    size: int | None
    writes: bool


def hazards(code: Code) -> list[Hazard]:
    """`code` is a converted kernel, with its callees inlined."""
    flow = Flow(code)
    calls = (op.name for _, op in flow.operations() if op.kind is Kind.CALL)
    if not any(runtime.role_of(name) is Role.PARALLEL for name in calls):
        return []  # LLVM gives such a kernel one thread in each team.
    return list(dict.fromkeys(_Search(flow).hazards()))


class _Search:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._objects = Objects(flow)
        self._addresses = Addresses(flow, self._objects)
        self._needed = needed_by_all(flow, self._objects)
        self._accesses = {
            position: [
                access
                for access in self._accesses_of(position, operation)
                if any(each.memory not in _UNSHARED for each in access.targets)
                and (access.writes or position in self._needed)
            ]
            for position, operation in flow.operations()
        }

    def hazards(self) -> Iterator[Hazard]:
        for position, accesses in self._accesses.items():
            for first in accesses if position[0] in self._flow.by_all else ():
                if first.writes and (cause := self._cause(first)):
                    yield self._hazard(cause, Evidence.REPEATED, first, None)
                for other in accesses if first.writes else ():
                    if not other.writes and (evidence := self._overlap_in_copy(first, other)):
                        yield self._hazard(Cause.COPY, evidence, first, other)
                for later, renewed in self._before_next_barrier(first):
                    yield from self._race(first, later, renewed)
        yield from self._guarded_on_the_stack()

    def _guarded_on_the_stack(self) -> Iterator[Hazard]:
        flow = self._flow
        accesses = [each for at, op in flow.operations() for each in self._accesses_of(at, op)]
        own = [each for each in accesses if any(o.memory is Memory.PRIVATE for o in each.targets)]
        reads = [each for each in own if not each.writes and each.position in self._needed]
        for write in (each for each in own if each.writes and each.position[0] not in flow.by_all):
            later = closure([write.position[0]], flow.successors.__getitem__)
            for read in (each for each in reads if each.position[0] in later):
                shared = write.targets.keys() & read.targets.keys()
                if any(
                    _meet(write.targets[o], write.size, read.targets[o], read.size) for o in shared
                ):
                    operation = flow.at(read.position)
                    pointer = operation.operands[operation.kind is Kind.COPY]
                    is_last = write.position in self._addresses.last_writes(read.position, pointer)
                    sure = is_last and len(write.targets) == len(read.targets) == 1
                    evidence = Evidence.SURE if sure else Evidence.POSSIBLE
                    yield self._hazard(Cause.OWN_COPY, evidence, write, read)

    def _accesses_of(self, position: Position, operation: Operation) -> Iterator[_Access]:
        def access(operand: int, writes: bool) -> _Access:
            pointer = operation.operands[operand]
            targets, address = self._objects.accessed(pointer), self._addresses.of(pointer)
            return _Access(position, targets, address, operation.size, writes)

        if operation.kind in (Kind.LOAD, Kind.COPY):
            yield access(operation.kind is Kind.COPY, writes=False)
        if operation.kind in (Kind.STORE, Kind.COPY):
            yield access(0, writes=True)
        elif operation.kind is Kind.CALL and operation.touches_memory:
            role = runtime.role_of(operation.name)
            if role is Role.OTHER and not _BARRIER.fullmatch(operation.name):
                yield _Access(position, self._objects.accessed(""), None, None, writes=False)

    def _before_next_barrier(self, first: _Access) -> Iterator[tuple[_Access, _Passed]]:
        """The writes that a fast thread can make while a slow one is still at `first`.

        Each comes with the instructions on the way that have moved `first`'s address on.
        """
        flow = self._flow
        renewing = self._addresses.renewed_at(first.address) if first.address else frozenset()
        queue = [(first.position[0], first.position[1] + 1, _Passed())]
        seen = set(queue)
        for label, start, renewed in queue:
            block = flow.code.blocks[label]
            for index in range(start, len(block)):
                if label in flow.by_all and _BARRIER.fullmatch(block[index].name):
                    break
                yield from ((each, renewed) for each in self._accesses[label, index] if each.writes)
                renewed |= renewing & {(label, index)}
            else:
                following = {(each, 0, renewed) for each in flow.successors[label]} - seen
                seen |= following
                queue += sorted(following, key=lambda state: state[0])

    def _race(self, first: _Access, write: _Access, renewed: _Passed) -> Iterator[Hazard]:
        guarded = write.position[0] not in self._flow.by_all
        if first.position == write.position and first.writes and self._repeats(first, renewed):
            return
        blamed, other = (first, write) if first.writes and guarded else (write, first)
        cause = Cause.READ_THEN_STORE if guarded and not first.writes else self._cause(blamed)
        if cause and (evidence := self._overlap(first, write, renewed)):
            # Of two writes that every thread makes, the second is always the last.
            in_order = first.writes and not guarded
            yield self._hazard(cause, Evidence.POSSIBLE if in_order else evidence, blamed, other)

    def _repeats(self, write: _Access, renewed: _Passed) -> bool:
        """Whether a loop's write either moves on, or stores the same constant again."""
        operation = self._flow.at(write.position)
        return bool(renewed) or (operation.kind is Kind.STORE and operation.operands[1][0] != "%")

    def _cause(self, write: _Access) -> Cause | None:
        """None for an amenable callee's store to other memory, which makes its promise false."""
        if self._flow.at(write.position).name.startswith("mem"):
            return Cause.COPY
        in_variable = any(each.memory is Memory.TEAM for each in write.targets)
        return Cause.SHARED_VARIABLE if in_variable else None

    def _overlap_in_copy(self, write: _Access, read: _Access) -> Evidence | None:
        """A copy onto itself changes nothing, and only a `memmove` may overlap otherwise."""
        if write.address == read.address or self._flow.at(write.position).name != "memmove":
            return None
        one_object = len(write.targets) == 1 and write.targets.keys() == read.targets.keys()
        evidence = self._overlap(read, write, renewed=frozenset())
        assert write.address and read.address
        apart_by_constant = write.address.terms == read.address.terms
        return Evidence.SURE if evidence and one_object and apart_by_constant else evidence

    def _overlap(self, first: _Access, second: _Access, renewed: _Passed) -> Evidence | None:
        shared = [each for each in first.targets if each.memory not in _UNSHARED]
        pairs = [(one, two) for one in shared for two in second.targets if one.may_be(two)]
        if not any(
            one != two or _meet(first.targets[one], first.size, second.targets[two], second.size)
            for one, two in pairs
        ):
            return None
        one, two = first.address, second.address
        if one is None or two is None:
            return Evidence.POSSIBLE
        same_sum = one.terms == two.terms and not renewed
        if same_sum and not _meet(one.constant, first.size, two.constant, second.size):
            return None
        flow, (here, there) = self._flow, (first.position[0], second.position[0])
        one, two = (
            self._addresses.in_first_round(one, here, but=two),
            self._addresses.in_first_round(two, there, but=one),
        )
        # A length that is no constant is taken to cover its first byte.
        meet = _meet(one.constant, first.size or 1, two.constant, second.size or 1)
        before, after = flow.conditions(here), flow.conditions(there)
        both_run = before <= after or after <= before
        only_shared = len(shared) == len(first.targets)
        same_sum = one.terms == two.terms and renewed.isdisjoint(self._addresses.renewed_at(one))
        sure = same_sum and meet and both_run and only_shared
        return Evidence.SURE if sure else Evidence.POSSIBLE

    def _hazard(
        self, cause: Cause, evidence: Evidence, write: _Access, other: _Access | None
    ) -> Hazard:
        moved = all(each.memory is Memory.TEAM for each in write.targets)
        return Hazard(
            cause,
            evidence,
            self._flow.at(write.position).frames,
            self._flow.at(other.position).frames if other else (),
            other is not None and not other.writes,
            next(iter(write.targets)).name[1:] if moved else "",
        )


def _meet(start: int | None, size: int | None, other: int | None, other_size: int | None) -> bool:
    """Whether two ranges may overlap. None is any offset, or any length."""
    if start is None or other is None:
        return True
    return (size is None or other < start + size) and (
        other_size is None or start < other + other_size
    )
