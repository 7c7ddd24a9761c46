"""What the threads' own copies of a variable need, for a loop to compute what one thread would."""

from collections.abc import Sequence

from omp_lsp.analysis.data.judging.extents import Extent
from omp_lsp.analysis.data.judging.footprints import covers, may_overlap
from omp_lsp.analysis.data.results import OwnCopy, ScratchUse
from omp_lsp.analysis.data.tracing.trace import LaunchStep, LoopRun, Team, TracedAccess
from omp_lsp.analysis.data.values.pointers import Buffer, Conditions, Storage
from omp_lsp.analysis.polynomial import born_at

_MOST_PAIRS = 10_000
"""Of a read and a write. Past that, no copy is said to work."""
_MOST_TESTS = 5


def scratch_use(step: LaunchStep, team: Team, buffer: Buffer) -> ScratchUse:
    accesses = [each for each in step.accesses if each.pointer.buffer is buffer]
    inside = [each for each in accesses if team in each.nest]
    writes = [each for each in inside if each.is_write]
    reads = [each for each in inside if not each.is_write]
    own_copy = OwnCopy.IMPOSSIBLE
    # A callee that names a global does not see a thread's own copy of it.
    callers = {each.spot.activation for each in inside}
    is_in_callee = buffer.storage is Storage.GLOBAL and len(callers) > 1
    if len(reads) * len(writes) <= _MOST_PAIRS and not is_in_callee:
        needs = (_need(team, read, writes) for read in reads)
        own_copy = max(needs, key=list(OwnCopy).index, default=OwnCopy.NOTHING)
    repeating = {level for level in inside[0].nest if isinstance(level, LoopRun)}
    is_read_later = any(
        each.moment > team.start or not repeating.isdisjoint(each.nest)
        for each in accesses
        if not each.is_write and team not in each.nest
    )
    is_mapped = buffer.born < step.moment and not buffer.copy_of
    is_repeated = bool(step.loops) and buffer.born < step.loops[-1].start
    is_local = buffer in step.offload.spot.activation.locals and not is_repeated
    return ScratchUse(own_copy, is_read_later, is_mapped, is_local)


def _need(team: Team, read: TracedAccess, writes: Sequence[TracedAccess]) -> OwnCopy:
    same = [write for write in writes if _is_same_place_before(write, read)]
    if _is_exhaustive([write.conditions - read.conditions for write in same], _MOST_TESTS):
        return OwnCopy.NOTHING
    area = Extent(read, team.start).footprint()
    written = [(write, Extent(write, team.start).footprint()) for write in writes]
    renewed = [part for write, part in written if _is_renewed_before(team, write, read)]
    if any(covers(part, area) for part in renewed):
        return OwnCopy.NOTHING
    # A byte that each iteration first overwrites holds nothing of an earlier iteration's.
    left = (part for _, part in written if not any(p == part or covers(p, part) for p in renewed))
    is_carried = any(may_overlap(part, area) for part in left)
    return OwnCopy.IMPOSSIBLE if is_carried else OwnCopy.OLD_VALUE


def _is_same_place_before(write: TracedAccess, read: TracedAccess) -> bool:
    is_same = (write.pointer.offset, write.size) == (read.pointer.offset, read.size)
    is_before = write.is_certain and write.moment < read.moment
    return is_same and is_before and read.nest[: len(write.nest)] == write.nest


def _is_exhaustive(cases: Sequence[Conditions], tests_left: int) -> bool:
    """Whether one of the cases always holds, as with the two arms of an `if`."""
    if not all(cases):
        return True
    if not cases or not tests_left:
        return False
    test = min(cases[0], key=lambda condition: born_at(condition.number))
    return all(
        _is_exhaustive([c - {side} for c in cases if side.negated() not in c], tests_left - 1)
        for side in (test, test.negated())
    )


def _is_renewed_before(team: Team, write: TracedAccess, read: TracedAccess) -> bool:
    """Whether it stores to the same bytes in every iteration, and is done before the read."""
    loops = [level for level in write.nest if isinstance(level, LoopRun)]
    common = [loop for loop in loops if loop in read.nest]
    area = Extent(write, team.start).footprint()
    is_fixed = area.is_exact and area == Extent(write, team.start, common).footprint()
    is_before = write.is_certain and write.moment < read.moment
    is_whole = not any(loop.may_break for loop in loops if loop not in common)
    return is_fixed and is_before and is_whole and write.conditions <= read.conditions
