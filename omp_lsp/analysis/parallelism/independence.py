"""Whether a loop's iterations can run side by side, and what that would take."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from omp_lsp.analysis import runtime
from omp_lsp.analysis.parallelism import variables
from omp_lsp.analysis.parallelism.iteration import Iteration, LoopAccess
from omp_lsp.analysis.parallelism.length import length_of
from omp_lsp.analysis.parallelism.overlap import Dependence, overlap
from omp_lsp.analysis.parallelism.sweeps import Sweep, sweeps_of
from omp_lsp.analysis.parallelism.values import SymbolicValues, is_pure
from omp_lsp.analysis.parallelism.variables import LASTPRIVATE, REDUCTION, Assigned
from omp_lsp.analysis.parallelism.wrapping import index_may_wrap
from omp_lsp.analysis.polynomial import Number, Symbol, constant_of, symbols_in
from omp_lsp.analysis.runtime import Role
from omp_lsp.ir.code import FINAL_VALUE, SCOPE_START, FlatKernel, Kind, NaturalLoop
from omp_lsp.ir.graph import closure
from omp_lsp.ir.ranges import Interval, Term, Terms
from omp_lsp.ir.summary import Frames
from omp_lsp.model.patterns import lazy

MOST_ACCESSES = 300
"""To one array in one loop, at different places. Each pair of them is compared."""
TOO_MANY_ACCESSES = f"a loop has more than {MOST_ACCESSES} accesses to one array"
_IN_ORDER = ("__kmpc_critical", "__kmpc_ordered", "__kmpc_cancel", "__kmpc_doacross")
_ASKS_TEAM = lazy(r"omp_(get_\w*(team|thread|level)\w*|in_parallel)")
_BINDS_TO_TEAM = lazy(r"__kmpc_(for_static|dispatch|barrier|single|master|masked)\w*")
_Doubt = tuple[Dependence, str]
LoopPath = tuple[tuple[int, int], ...]
"""The line and column of a loop, then of each call that leads there from the kernel."""


class Independence(NamedTuple):
    """What one loop's iterations have to do with each other."""

    dependence: Dependence
    doubt: str = ""
    """What stands in the way of a proof, as a clause of a sentence."""
    trips: int | None = None
    assigned: tuple[Assigned, ...] = ()
    writes_shared: bool = False
    """It writes memory that all teams see."""
    merges: bool = False
    """It reads a local of its team or thread, or updates atomically: each may add its own part."""
    idempotent: bool = False
    """To run it twice does what running it once does."""
    takes_directive: bool = False
    """Nothing but its iterations' order changes under one. See `_takes_directive`."""
    binds_to_team: bool = False
    """It holds a construct such as `for` or `barrier`, which all threads of a team must reach."""
    has_constant_step: bool = False
    unfollowed: frozenset[str] = frozenset()
    """The captured variables that it may assign, although `assigned` lacks them."""
    length: Term = Interval()
    """The number of its iterations. It is an interval once the host's values are put in."""
    sweeps: frozenset[Sweep] = frozenset()
    """Its accesses through the kernel's pointers, which the host may show to share an array."""
    may_wrap: bool = False
    """An index may wrap around, which the proof of `Dependence.NONE` takes none to do."""
    test: str = ""
    """The predicate that ends it, such as `slt`. Empty if the counter is converted for it."""
    constants: tuple[int | None, ...] = (None, None, None)
    """Its start, its bound and its step, where they are constants."""

    @property
    def most_trips(self) -> int | None:
        """None unless the source shows a limit."""
        if self.trips is not None or not isinstance(self.length, Interval):
            return self.trips
        # A count that is never positive is more likely one that wraps around.
        return int(self.length.high) if 0 < self.length.high < math.inf else None

    @property
    def accumulates(self) -> bool:
        return any(each.clause == REDUCTION for each in self.assigned)


def path_of(frames: Frames) -> LoopPath:
    return tuple((frame.line, frame.column) for frame in frames)


def examine_loops(kernel: FlatKernel, wanted: frozenset[LoopPath]) -> dict[LoopPath, Independence]:
    """A loop that turns out never to run is left out, as is one that was too large to inline."""
    values = SymbolicValues(kernel)
    operations = (operation for _, operation in values.flow.operations())
    if any(op.kind is Kind.STORE and values.users.get(op.result) for op in operations):
        # What an atomic update returns can split the work, as a thread's number does.
        return {}
    found: dict[LoopPath, Independence] = {}
    terms = Terms(kernel.code)
    for loop in kernel.loops:
        if (path := path_of(loop.frames)) in wanted:
            # Loops that come out of one macro have one place, and the worst speaks for all.
            rivals = [_examine(values, terms, loop), *([found[path]] if path in found else [])]
            found[path] = max(rivals, key=lambda each: each.dependence)
    return found


def _examine(values: SymbolicValues, terms: Terms, loop: NaturalLoop) -> Independence:
    counter = values.counters.get(loop.header)
    if counter is None or _leaves_early(values, loop):
        return Independence(Dependence.SEEN)
    iteration = Iteration(values, loop, counter)
    if iteration.varies(counter.bound) or iteration.varies(counter.step):
        return Independence(Dependence.SEEN)
    assigned = list(variables.in_registers(iteration))
    doubts = [*_calls(iteration), *_memory(iteration, assigned)]
    doubts[:0] = filter(None, map(_doubt_of, assigned))
    if values.kernel.has_volatile:
        doubts.append((Dependence.UNKNOWN, "it uses `volatile` memory"))
    dependence, doubt = max(doubts, key=lambda each: each[0], default=(Dependence.NONE, ""))
    accesses = iteration.accesses
    written = {access.base for access in accesses if access.writes}
    roots = (iteration.root(base) for base in written)
    return Independence(
        dependence,
        doubt,
        constant_of(counter.trips),
        tuple(dict.fromkeys(assigned)),
        any(
            r is not None and not values.unknowns[r].kind and not iteration.is_local(r)
            for r in roots
        ),
        any(
            a.atomic or (iteration.is_local(a.base) and not _is_bound(iteration, a))
            for a in accesses
        ),
        not any(access.base in written for access in accesses if not access.writes),
        _takes_directive(iteration),
        any(_BINDS_TO_TEAM.fullmatch(op.name) for _, op in iteration.operations),
        constant_of(counter.step) is not None,
        variables.unfollowed(iteration),
        length_of(iteration, terms) if dependence < Dependence.SEEN else Interval(),
        sweeps_of(iteration, terms) if dependence < Dependence.SEEN else frozenset(),
        may_wrap=dependence is Dependence.NONE and index_may_wrap(iteration),
        test=_test(iteration),
        constants=tuple(map(constant_of, (counter.start, counter.bound, counter.step))),
    )


def _test(iteration: Iteration) -> str:
    values = iteration.values
    branch = values.kernel.code.blocks[iteration.loop.header][-1]
    test = values.flow.definition(branch.operands[0])
    is_direct = test and values.unknowns[iteration.counter.unknown].name in test.operands
    return test.name.removeprefix("icmp ") if test and is_direct else ""


def _takes_directive(iteration: Iteration) -> bool:
    """False if the test has an effect, the last count is read, or the body relies on its team."""
    header = iteration.values.kernel.code.blocks[iteration.loop.header]
    calls = (op for _, op in iteration.operations if op.kind is Kind.CALL)
    return not (
        any(op.kind in (Kind.STORE, Kind.COPY) for op in header)
        or any(op.kind is Kind.CALL and not is_pure(op) for op in header)
        or variables.needs_last_count(iteration)
        or any(_ASKS_TEAM.fullmatch(call.name) for call in calls)
    )


def _is_bound(iteration: Iteration, access: LoopAccess) -> bool:
    """A directive's loop reads its last iteration from a local, in its first block."""
    return access.position[0] == iteration.loop.header and not access.writes


def _leaves_early(values: SymbolicValues, loop: NaturalLoop) -> bool:
    blocks = values.kernel.code.blocks
    return any(
        following not in loop.blocks
        and (len(blocks[following]) > 1 or blocks[following][0].name != "unreachable")
        and not any(
            runtime.role_of(op.name) is Role.ABORT or op.name == "llvm.trap"
            for op in blocks[following]
        )
        for label in loop.blocks - {loop.header}
        for following in values.flow.successors[label]
    )


def _doubt_of(variable: Assigned) -> _Doubt | None:
    name = f"`{variable.name}`" if variable.name else "a variable"
    if variable.clause is None:
        return Dependence.SEEN, ""
    if variable.clause == REDUCTION:
        return Dependence.UNKNOWN, f"that reorders the reduction into {name}"
    if variable.clause == LASTPRIVATE:
        return Dependence.UNKNOWN, f"each then has its own copy of {name}"
    return None


def _calls(iteration: Iteration) -> Iterator[_Doubt]:
    values, loop = iteration.values, iteration.loop
    ways_out = {
        each for label in loop.blocks - {loop.header} for each in values.flow.successors[label]
    }
    if any(len(values.kernel.code.blocks[each]) > 1 for each in ways_out - loop.blocks):
        yield Dependence.UNKNOWN, "it may stop the program"
    for _, call in iteration.operations:
        if (
            call.kind is not Kind.CALL
            or is_pure(call)
            or call.name.startswith((FINAL_VALUE, SCOPE_START))
        ):
            continue
        role = runtime.role_of(call.name)
        if role in (Role.INPUT_OUTPUT, Role.LOCK) or call.name.startswith(_IN_ORDER):
            yield Dependence.SEEN, ""
        elif call.name.startswith("__kmpc_"):
            yield Dependence.UNKNOWN, "it holds another OpenMP construct"
        else:
            yield Dependence.UNKNOWN, "it makes a call whose effects are not known"


def _memory(iteration: Iteration, assigned: list[Assigned]) -> Iterator[_Doubt]:
    """Adds the variables that it finds in memory to `assigned`."""
    by_base: dict[Symbol | None, list[LoopAccess]] = defaultdict(list)
    for access in iteration.accesses:
        by_base[access.base].append(access)
    for base, accesses in by_base.items():
        if not any(access.writes for access in accesses):
            continue
        if all(access.atomic for access in accesses):
            yield Dependence.UNKNOWN, "that reorders its atomic updates"
        elif base is None or base in iteration.varying:
            yield Dependence.UNKNOWN, "it writes through pointers that may be equal"
            yield from _rows(iteration, base, list(by_base))
        elif iteration.is_local(base) and (
            iteration.loop.workshare or _is_scratch(iteration, base)
        ):
            yield Dependence.UNKNOWN, "it writes a local that may outlive an iteration"
            assigned += _privatized(iteration, accesses)
        else:
            yield from _one_object(iteration, accesses, assigned)
        if any(_may_alias(iteration, base, other) for other in by_base if other != base):
            yield Dependence.UNKNOWN, "what it writes may overlap what another pointer leads to"
    if _rereads_written(iteration):
        yield Dependence.UNKNOWN, "its addresses come from memory that the kernel writes"


def _is_scratch(iteration: Iteration, base: Symbol) -> bool:
    """Whether only the loop uses a local. Clang marks no scope for one that it globalizes."""
    values = iteration.values
    return values.unknowns[base].kind is Kind.ALLOCA and not any(
        base in symbols_in(values.of(operand))
        for (label, _), operation in values.flow.operations()
        if label not in iteration.loop.blocks
        and operation.kind is not Kind.SUM
        and operation.name != SCOPE_START
        for operand in operation.operands
    )


def _privatized(iteration: Iteration, accesses: Sequence[LoopAccess]) -> list[Assigned]:
    """What a local needs. Clang keeps the copy that a `reduction` clause makes in one."""
    found: list[Assigned] = []
    worst = max(
        (each for each, _ in _one_object(iteration, accesses, found)), default=Dependence.NONE
    )
    if worst <= Dependence.UNKNOWN and all(each.clause == REDUCTION for each in found):
        return [each._replace(is_declared=True) for each in found]
    return [Assigned(variables.PRIVATE)]


def _one_object(
    iteration: Iteration, accesses: Sequence[LoopAccess], assigned: list[Assigned]
) -> Iterator[_Doubt]:
    places: dict[tuple[Number, int | None], list[LoopAccess]] = defaultdict(list)
    for access in accesses:
        places[access.offset, access.size].append(access)
    if len(places) > MOST_ACCESSES:
        yield Dependence.SEEN, TOO_MANY_ACCESSES
        return
    written = {place: group for place, group in places.items() if any(a.writes for a in group)}
    fixed = [place for place in written if not iteration.varies(place[0])]
    covered = sum(size or 0 for _, size in fixed)
    assigned += (variables.in_memory(iteration, written[place], covered) for place in fixed)
    distinct = {_signature(iteration, access): access for access in accesses}.values()
    for write in (access for access in distinct if access.writes):
        for other in distinct:
            place = (write.offset, write.size)
            if place not in fixed or place != (other.offset, other.size):
                found = overlap(iteration, write, other)
                if found is not Dependence.NONE:
                    yield found, "two iterations may touch one element"


def _signature(iteration: Iteration, access: LoopAccess) -> object:
    around = tuple(counter.unknown for counter in iteration.counters_around(access.position[0]))
    return access.offset, access.size, access.writes, around


def _rows(
    iteration: Iteration, base: Symbol | None, bases: Sequence[Symbol | None]
) -> Iterator[_Doubt]:
    """`rows[i][j] = rows[i - 1][j]`: two pointers that come from one array of pointers."""

    def source(pointer: Symbol | None) -> LoopAccess | None:
        name = "" if pointer is None else iteration.values.unknowns[pointer].name
        position = iteration.values.flow.definitions.get(name)
        return next((a for a in iteration.accesses if a.position == position), None)

    if written := source(base):
        for other in filter(None, (source(each) for each in bases if each != base)):
            if (
                other.base == written.base
                and overlap(iteration, written, other) > Dependence.UNKNOWN
            ):
                yield Dependence.LIKELY, ""


def _may_alias(iteration: Iteration, one: Symbol | None, other: Symbol | None) -> bool:
    if one is None or other is None:
        return True
    kernel = iteration.values.kernel
    first, second = (iteration.values.unknowns[each] for each in (one, other))
    if second.name in kernel.code.constants:
        return False
    given = [each.kind is None for each in (first, second)]
    if Kind.ALLOCA in (first.kind, second.kind):
        # Nothing that the kernel starts with can point to one of its locals.
        return not (any(given) or first.kind is second.kind)
    return not all(each.name in kernel.unaliased or each.name[0] == "@" for each in (first, second))


def _rereads_written(iteration: Iteration) -> bool:
    """Two loads from one address count as one value, which a store between them would belie."""
    values = iteration.values
    used = [u for access in iteration.accesses for u in symbols_in(access.offset)]
    used += (access.base for access in iteration.accesses if access.base is not None)
    used += symbols_in(iteration.counter.trips or 0)
    inputs = closure(used, lambda symbol: values.unknowns[symbol].inputs)
    if all(values.unknowns[symbol].kind is not Kind.LOAD for symbol in inputs):
        return False
    stores = (
        op
        for at, op in values.flow.operations()
        if op.kind in (Kind.STORE, Kind.COPY) and at[0] not in iteration.loop.blocks
    )
    return any(not iteration.is_local(values.base(values.of(op.operands[0]))) for op in stores)
