"""The races within one kernel. Each has a witness: two iterations or threads, and an address."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from omp_lsp.analysis.data.judging.extents import Extent
from omp_lsp.analysis.data.judging.faults import frames_of
from omp_lsp.analysis.data.judging.footprints import ByteSet, covers, may_overlap
from omp_lsp.analysis.data.judging.instances import UNKNOWN_ADDRESS, Instance, Sampler
from omp_lsp.analysis.data.judging.scratch import scratch_use
from omp_lsp.analysis.data.results import KernelRace, RaceKind
from omp_lsp.analysis.data.tracing.trace import ATOMIC, LaunchStep, LoopRun, Team, TracedAccess
from omp_lsp.analysis.data.values.pointers import Buffer, age_and_taint
from omp_lsp.analysis.polynomial import born_at

Pair = tuple[TracedAccess, TracedAccess, bool]
"""A write, another access, and whether both have that address in every iteration."""

Groups = Mapping[tuple[Buffer, Team, LoopRun | None], Sequence[TracedAccess]]

_MOST_ACCESSES = 48
"""To one buffer in one loop. Those after them are not compared."""


class _Pattern(NamedTuple):
    access: TracedAccess
    dealing: object
    """Equal where each thread gets the same addresses."""
    area: ByteSet


def races_in(step: LaunchStep) -> tuple[list[KernelRace], list[str]]:
    """At most one race for each buffer, and what the search had to leave out."""
    groups: dict[tuple[Buffer, Team, LoopRun | None], list[TracedAccess]] = defaultdict(list)
    for access in step.accesses:
        teams = [level for level in access.nest if isinstance(level, Team)]
        for team in reversed(teams) if access.is_certain and ATOMIC not in access.locks else ():
            if not team.is_alone and _is_shared(access, team, teams):
                loops = (x for x in access.nest if isinstance(x, LoopRun) and team in x.chunks)
                groups[access.pointer.buffer, team, next(loops, None)].append(access)
    races: dict[Buffer, KernelRace] = {}
    untried = sorted(step.unseen | step.untried)
    for (buffer, team, loop), accesses in groups.items():
        if buffer in races or not any(each.is_write for each in accesses):
            continue
        if team.is_synchronized or (team.has_flush and team.may_wait):
            untried.append("threads that may wait for each other")
        elif pair := _witness(step, team, loop, accesses[:_MOST_ACCESSES], untried):
            races[buffer] = _described(step, team, accesses, pair)
        elif len(accesses) > _MOST_ACCESSES:
            untried.append(f"more than {_MOST_ACCESSES} accesses to one array in one loop")
        else:
            untried += _limits(team, loop, accesses)
    if _may_race_between_loops({key: each for key, each in groups.items() if key[0] not in races}):
        untried.append("two loops that share an array with no barrier between them")
    return list(races.values()), untried


def _may_race_between_loops(groups: Groups) -> bool:
    """Loops of one length that touch one element in one iteration are taken to be dealt alike."""
    earlier: dict[tuple[Buffer, Team, int], list[_Pattern]] = defaultdict(list)
    loops = Counter((buffer, team) for buffer, team, loop in groups if loop)
    for (buffer, team, loop), accesses in groups.items():
        if loop is None or loops[buffer, team] < 2:
            continue
        sampler = Sampler(team, loop)
        own = [
            _Pattern(
                each,
                (loop.count, loop.chunks[team], sampler.first_addresses(each)),
                Extent(each, team.start).footprint(),
            )
            for each in accesses[:_MOST_ACCESSES]
        ]
        others = earlier[buffer, team, bisect(team.barriers, loop.start)]
        if any(
            (a.access.is_write or b.access.is_write)
            and a.dealing != b.dealing
            and may_overlap(a.area, b.area)
            and not _are_excluded(team, a.access, b.access)
            for a, b in product(others, own)
        ):
            return True
        others += own
    return False


def _witness(
    step: LaunchStep,
    team: Team,
    loop: LoopRun | None,
    accesses: Sequence[TracedAccess],
    untried: list[str],
) -> Pair | None:
    """A race that is only possible goes to `untried`."""
    if loop is None:
        return next(_in_every_thread(team, accesses), None)
    large, small = Sampler(team, loop), Sampler(team, loop, step.bounds)
    pair = next(_across_iterations(team, loop, accesses, large), None)
    # A race must still be there once each size is as small as the source shows.
    if pair and any(_across_iterations(team, loop, accesses, small)):
        return pair
    bold = Sampler(team, loop, step.bounds, is_bold=True)
    if (large.is_unsure or small.is_unsure) and any(_across_iterations(team, loop, accesses, bold)):
        untried.append("the tests that decide whether two iterations touch one element")
    return None


def _limits(team: Team, loop: LoopRun | None, accesses: Sequence[TracedAccess]) -> Iterator[str]:
    if loop:
        sampler = Sampler(team, loop)
        for access in accesses:
            yield from sampler.limits(access)
        return
    writes = (each for each in accesses if each.is_write and team not in each.locks)
    if any(born_at(each.pointer.offset) >= team.start for each in writes):
        yield UNKNOWN_ADDRESS


def _is_shared(access: TracedAccess, team: Team, teams: Sequence[Team]) -> bool:
    buffer = access.pointer.buffer
    if buffer.born < team.start:
        return True
    owners = [each for each in teams if each.start < buffer.born]
    return bool(buffer.copy_of) and owners[-1] is team


def _are_excluded(team: Team, a: TracedAccess, b: TracedAccess) -> bool:
    common = a.locks & b.locks
    if team in common or (common and not team.is_league):
        return True
    fixed = [{c for c in x.conditions if born_at(c.number) < team.start} for x in (a, b)]
    return not (fixed[0] <= fixed[1] or fixed[1] <= fixed[0])


def _is_same_everywhere(team: Team, access: TracedAccess) -> bool:
    return access.value is not None and age_and_taint(access.value)[0] < team.start


def _across_iterations(
    team: Team, loop: LoopRun, accesses: Sequence[TracedAccess], sampler: Sampler
) -> Iterator[Pair]:
    instances = sampler.instances(accesses)
    at: dict[tuple[int, ...], list[tuple[int, Instance]]] = defaultdict(list)
    for index, found in enumerate(instances):
        for instance in found:
            at[instance.place].append((index, instance))
    is_fixed = [born_at(each.pointer.offset) < loop.start for each in accesses]
    for met in at.values():
        if len({instance.chunk for _, instance in met}) < 2:
            continue
        # Two chunks of each access are enough for a witness.
        kept: dict[int, dict[int, Instance]] = defaultdict(dict)
        for index, instance in met:
            if len(kept[index]) < 2:
                kept[index].setdefault(instance.chunk, instance)
        writes = [index for index in kept if accesses[index].is_write]
        is_flag = len({accesses[index].value for index in writes}) == 1 and all(
            _is_same_everywhere(team, accesses[index]) for index in writes
        )
        if is_flag and all(is_fixed[index] for index in writes):
            continue
        for write in writes:
            for other in sorted(kept, key=lambda index: accesses[index].is_write):
                a, b = accesses[write], accesses[other]
                is_one_variable = is_fixed[write] and is_fixed[other]
                if (
                    not _are_excluded(team, a, b)
                    and not (is_flag and b.is_write)
                    and any(
                        _conflict(first, second, b.is_write, is_one_variable)
                        for first in kept[write].values()
                        for second in kept[other].values()
                    )
                ):
                    yield a, b, len(kept[write]) > 1 and len(kept[other]) > 1


def _conflict(write: Instance, other: Instance, is_write: bool, is_one_variable: bool) -> bool:
    if write.chunk == other.chunk:
        return False
    if write.is_guarded or other.is_guarded:
        # Data may give each element one owner, or let a single iteration store what it has found.
        return is_one_variable and not is_write
    return not is_write or write.value is None or write.value != other.value


def _in_every_thread(team: Team, accesses: Sequence[TracedAccess]) -> Iterator[Pair]:
    """An update of a variable outside any shared loop. One that all repeat has its own rule."""
    plain = [
        access
        for access in accesses
        if born_at(access.pointer.offset) < team.start
        and all(born_at(each.number) < team.start for each in access.conditions)
        and all(
            not loop.chunks and loop.count is not None and born_at(loop.count) < team.start
            for loop in access.nest[access.nest.index(team) :]
            if isinstance(loop, LoopRun)
        )
    ]
    for index, write in enumerate(plain):
        for read in (
            plain[:index] if write.is_write and not _is_same_everywhere(team, write) else ()
        ):
            frames = [each.spot.frame() for each in (read, write)]
            is_update = (
                not read.is_write
                and (read.pointer.offset, read.nest) == (write.pointer.offset, write.nest)
                and frames[0] is not None
                and frames[1] is not None
                and (frames[0].line == frames[1].line or bool(write.locks))
            )
            if is_update and not _are_excluded(team, write, read):
                yield write, read, True


def _described(
    step: LaunchStep, team: Team, accesses: Sequence[TracedAccess], pair: Pair
) -> KernelRace:
    write, other, is_in_every_iteration = pair
    buffer, common = write.pointer.buffer, write.locks & other.locks
    if common:
        is_reduction = any(isinstance(each, Team) for each in common)
        kind = RaceKind.TEAM_REDUCTION if is_reduction else RaceKind.TEAM_LOCK
    elif is_in_every_iteration:
        area = Extent(other, team.start).footprint()
        first = next(
            each
            for each in accesses
            if each is write
            or each.pointer.offset == other.pointer.offset
            or (each.scalar is None and covers(Extent(each, team.start).footprint(), area))
        )
        kind = RaceKind.SCRATCH if first.is_write else RaceKind.ACCUMULATOR
    else:
        kind = RaceKind.ELEMENTS
    return KernelRace(
        kind,
        step.offload.directive,
        team.directive or step.offload.directive,
        team.is_league,
        frames_of(write.spot),
        frames_of(other.spot),
        other.is_write,
        buffer.copy_of or buffer.name.partition(".")[0],
        bool(buffer.copy_of) and buffer.born > team.start,
        scratch_use(step, team, buffer),
    )
