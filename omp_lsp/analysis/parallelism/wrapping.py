"""Where the machine's integers may part from the polynomials by which a loop is proven."""

from collections.abc import Iterator

from omp_lsp.analysis.parallelism.iteration import Iteration
from omp_lsp.analysis.polynomial import terms_of
from omp_lsp.ir.code import Kind
from omp_lsp.ir.graph import closure

_INT_BITS = 32


def index_may_wrap(iteration: Iteration) -> bool:
    """Whether the way to an address in an array that the loop writes has a step that may wrap.

    Signed arithmetic cannot, in a valid program. One of 64 bits leaves every array long before it
    does, unless a single step is huge.
    """
    values, loop = iteration.values, iteration.loop
    written = {access.base for access in iteration.accesses if access.writes}
    accesses = [access for access in iteration.accesses if access.base in written]
    if any(abs(factor) >> _INT_BITS for a in accesses for factor in terms_of(a.offset).values()):
        return True
    operations = [values.flow.at(access.position) for access in accesses]
    addresses = [a for op in operations for a in op.operands[: 2 if op.kind is Kind.COPY else 1]]
    inner = loop.blocks.intersection(values.counters) - {loop.header}
    tests = [test for label in inner for test in values.kernel.code.blocks[label][-1].operands]
    steps = closure([*addresses, *tests], lambda value: _inputs(iteration, value))
    return any(
        step.wraps_at < _INT_BITS or iteration.varies(values.of(step.result))
        for step in map(values.flow.definition, steps)
        if step and step.wraps_at
    )


def _inputs(iteration: Iteration, value: str) -> Iterator[str]:
    """A counter's own step is left out, as its loop's test keeps that in range."""
    values = iteration.values
    operation = values.flow.definition(value)
    if operation is None:
        return
    block = values.flow.definitions[value][0]
    counter = values.counters.get(block)
    if counter and values.unknowns[counter.unknown].name == value:
        incoming = zip(operation.operands, operation.labels, strict=True)
        yield from (start for start, label in incoming if label not in values.flow.latches[block])
    else:
        yield from operation.operands
