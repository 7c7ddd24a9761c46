"""Which values every thread of a converted kernel needs, and not its first thread alone."""

from collections import defaultdict
from collections.abc import Iterator

from omp_lsp.analysis import runtime
from omp_lsp.analysis.conversion.flow import Flow, Position
from omp_lsp.analysis.conversion.objects import Memory, Object, Objects
from omp_lsp.analysis.runtime import Role
from omp_lsp.ir.code import Kind, Operation
from omp_lsp.ir.graph import closure


def needed_by_all(flow: Flow, objects: Objects) -> set[Position]:
    """The instructions whose result leads to a barrier, a region, or a write that all make.

    In `a[0] += 1` all threads read, but only the first thread's value is ever stored.
    """
    shared = [(at, op) for at, op in flow.operations() if at[0] in flow.by_all]
    fillers: defaultdict[Object, list[Position]] = defaultdict(list)
    seeds = []
    for position, operation in shared:
        written = _written(objects, operation)
        for each in written:
            fillers[each].append(position)
        if _is_opaque(operation) or any(each.memory is not Memory.PRIVATE for each in written):
            seeds.append(position)

    def inputs(position: Position) -> Iterator[Position]:
        operation = flow.at(position)
        for operand in operation.operands:
            if operand in flow.definitions:
                yield flow.definitions[operand]
        for each in _read(objects, operation):
            yield from fillers[each] if each.memory is Memory.PRIVATE else ()
        sources = operation.labels if operation.kind is Kind.PHI else ()
        reachable = filter(flow.controllers.__contains__, sources)
        for label in (*flow.controllers[position[0]], *reachable):
            yield label, len(flow.code.blocks[label]) - 1

    return set(closure(seeds, lambda at: (each for each in inputs(at) if each[0] in flow.by_all)))


def _is_opaque(operation: Operation) -> bool:
    if operation.kind is not Kind.CALL or not operation.touches_memory:
        return False
    return runtime.role_of(operation.name) is not Role.MATH


def _written(objects: Objects, operation: Operation) -> list[Object]:
    if operation.kind in (Kind.STORE, Kind.COPY):
        return list(objects.accessed(operation.operands[0]))
    is_math = operation.kind is Kind.CALL and runtime.role_of(operation.name) is Role.MATH
    return objects.reached(operation.operands) if is_math else []


def _read(objects: Objects, operation: Operation) -> list[Object]:
    if operation.kind in (Kind.LOAD, Kind.COPY):
        return list(objects.accessed(operation.operands[operation.kind is Kind.COPY]))
    return objects.reached(operation.operands) if operation.kind is Kind.CALL else []
