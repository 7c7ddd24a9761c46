"""The variables that a loop assigns, and the clause that each needs once the loop is shared."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from omp_lsp.analysis.parallelism.iteration import Iteration, LoopAccess
from omp_lsp.analysis.parallelism.reductions import passes_on, reduction_operator
from omp_lsp.analysis.polynomial import symbols_in
from omp_lsp.ir.code import FINAL_VALUE, Kind, Operation
from omp_lsp.ir.graph import closure

PRIVATE, LASTPRIVATE, REDUCTION = "private", "lastprivate", "reduction"
_PACKING = ("and", "or", "lshr", "trunc")
"""With shifts to the left, how a small scalar gets into the 64 bits that it is captured in."""


class Assigned(NamedTuple):
    """A variable that lives longer than one iteration, and that the loop assigns."""

    clause: str | None
    """None where no clause helps, since an iteration uses what an earlier one left in it."""
    name: str = ""
    """Empty for what has no name at the loop's directive, such as an element or a member."""
    operator: str = ""
    is_declared: bool = False
    """The loop's directive has the clause already."""
    is_lost: bool = False
    """It is the region's own copy, and nothing reads what the loop leaves in it."""


def in_registers(iteration: Iteration) -> Iterator[Assigned]:
    values, loop = iteration.values, iteration.loop
    for phi in values.kernel.code.blocks[loop.header]:
        if phi.kind is not Kind.PHI or _is_counter(iteration, phi):
            continue
        names, is_used_later = _afterwards(iteration, phi.result)
        own = phi.result[1:].partition(".")[0]
        name = own if own in names or len(names) != 1 else min(names)
        if _is_read(iteration, phi.result):
            operator = reduction_operator(iteration, [phi.result], ())
            # The region works on a copy, and a clause would hand the host a result that is new.
            is_lost = not is_used_later
            yield (
                Assigned(REDUCTION, name, operator, is_lost=is_lost) if operator else Assigned(None)
            )
        elif is_used_later and not loop.workshare:
            yield Assigned(None)
        elif names:
            yield Assigned(PRIVATE, name)


def _is_counter(iteration: Iteration, phi: Operation) -> bool:
    return iteration.counter.unknown in symbols_in(iteration.values.of(phi.result))


def needs_last_count(iteration: Iteration) -> bool:
    """Whether code after the loop reads its counter, which a directive would make private."""
    header = iteration.values.kernel.code.blocks[iteration.loop.header]
    counters = (phi for phi in header if phi.kind is Kind.PHI and _is_counter(iteration, phi))
    return not iteration.loop.workshare and any(
        _afterwards(iteration, phi.result)[1] for phi in counters
    )


def unfollowed(iteration: Iteration) -> frozenset[str]:
    """The captured variables whose copy the loop may assign, with no trace in the flat code."""
    values = iteration.values
    marks = (op for _, op in values.flow.operations() if op.name.startswith(FINAL_VALUE))
    bases = (values.unknowns[access.base] for access in iteration.accesses if access.base)
    in_place = {base.name[1:] for base in bases if base.kind is None}
    return (
        frozenset(op.name.removeprefix(FINAL_VALUE) for op in marks if not op.operands) - in_place
    )


def _is_read(iteration: Iteration, value: str) -> bool:
    """Whether an iteration uses a value for anything but to hand it on to the next."""

    def copies(each: str) -> Iterator[str]:
        return (user.result for _, user in iteration.users(each) if passes_on(user, each))

    return any(
        not passes_on(user, each) and not user.name.startswith(FINAL_VALUE)
        for each in closure([value], copies)
        for _, user in iteration.users(each)
    )


def _afterwards(iteration: Iteration, value: str) -> tuple[set[str], bool]:
    """The captured variables that end with a value, and whether it is used after the loop."""

    def copies(user: Operation, each: str) -> bool:
        shifts = user.kind is Kind.SUM and len(user.operands) == 1
        return passes_on(user, each) or shifts or user.name in _PACKING

    def following(each: str) -> Iterator[str]:
        return (user.result for _, user in iteration.users(each, False) if copies(user, each))

    ends = [
        user
        for each in closure([value], following)
        for _, user in iteration.users(each, False)
        if not copies(user, each)
    ]
    names = [
        user.name.removeprefix(FINAL_VALUE) for user in ends if user.name.startswith(FINAL_VALUE)
    ]
    return set(names), len(names) < len(ends)


def in_memory(iteration: Iteration, accesses: Sequence[LoopAccess], covered: int) -> Assigned:
    """`accesses` are all those to one address, which is the same in each iteration.

    `covered` is how many bytes of their object the loop writes at such addresses.
    """
    values, first = iteration.values, accesses[0]
    base = values.unknowns[first.base].name if first.base is not None else ""
    size = values.kernel.variables.get(base)
    operations = [values.flow.at(access.position) for access in accesses]
    if any(op.kind is not Kind.LOAD and op.name != "store" for op in operations) or _escapes(
        iteration, first
    ):
        return Assigned(None)
    if _is_written_first(iteration, accesses):
        # Through a pointer, the last iteration's value is the loop's result.
        is_variable = size is not None or iteration.is_local(first.base)
        return Assigned(LASTPRIVATE if is_variable else None, base[1:] if size == covered else "")
    reads = [op.result for op in operations if op.kind is Kind.LOAD]
    stores = {access.position for access in accesses if access.writes}
    operator = reduction_operator(iteration, reads, stores)
    name = base[1:] if size == first.size else ""
    return Assigned(REDUCTION, name, operator) if operator else Assigned(None)


def _escapes(iteration: Iteration, access: LoopAccess) -> bool:
    """Whether the loop may also get at the object through a pointer that we do not follow."""
    for _, operation in iteration.operations:
        handed = operation.operands[1:2] if operation.kind is Kind.STORE else operation.operands
        if operation.kind in (Kind.STORE, Kind.SELECT, Kind.PHI, Kind.CALL) and any(
            iteration.values.base(iteration.values.of(each)) == access.base for each in handed
        ):
            return True
    return False


def _is_written_first(iteration: Iteration, accesses: Sequence[LoopAccess]) -> bool:
    """Whether every iteration writes the address, and does so before it reads it."""
    flow, loop = iteration.values.flow, iteration.loop
    first = {
        access.position[0]: access for access in sorted(accesses, key=lambda a: -a.position[1])
    }

    def onward(label: str) -> Iterator[str]:
        return (
            each for each in flow.successors[label] if label not in first and each in loop.blocks
        )

    unwritten = closure([loop.header], onward)
    return all(
        first[label].writes if label in first else label not in flow.latches[loop.header]
        for label in unwritten
    )
