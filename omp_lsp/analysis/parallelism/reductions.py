"""Recognizes a reduction: a variable that each iteration folds a value into, and no more."""

from collections.abc import Collection, Iterator

from omp_lsp.analysis.conversion.flow import Position
from omp_lsp.analysis.parallelism.iteration import Iteration
from omp_lsp.ir.code import FINAL_VALUE, Kind, Operation
from omp_lsp.model.patterns import lazy

_OPERATORS = {"fadd": "+", "mul": "*", "fmul": "*", "and": "&", "or": "|", "xor": "^"}
_EXTREME = lazy(r"(?:__nv_|__ocml_|llvm\.)(?:f|s|u|ll|ull)?(max|min)(?:num|imum|f)?(?:[._]\w+)?")
_FUSED = lazy(r"llvm\.fm(?:a|uladd)\..*|__nv_fmaf?|__ocml_fma_f\d+")


def passes_on(operation: Operation, value: str) -> bool:
    """Whether the operation's result is that value, a cast of it, or one of several like it."""
    if operation.kind is Kind.SUM:
        return operation.scales == (1,) and not operation.constant
    if operation.kind is Kind.SELECT:
        return operation.operands[0] != value
    return operation.kind is Kind.PHI or operation.name in ("fpext", "fptrunc")


def reduction_operator(
    iteration: Iteration, reads: Collection[str], stores: Collection[Position]
) -> str | None:
    """The operator of the `reduction` clause, if there is one that fits.

    `reads` are the variable's values: its `phi`, or its loads. `stores` write it to memory.
    """
    flow = iteration.values.flow
    chain, work = set(reads), list(reads)
    operators: set[str | None] = set()
    tests: list[Operation] = []
    for value in work:
        for position, user in iteration.users(value):
            if user.name.startswith(("icmp", "fcmp")):
                tests.append(user)
            elif position not in stores and not user.name.startswith(FINAL_VALUE):
                if not passes_on(user, value):
                    operators.add(_operator(user, value))
                if user.result and user.result not in chain:
                    chain.add(user.result)
                    work.append(user.result)
    replacements = set(_replacements(iteration, chain, stores))
    for test in tests:
        operator, explained = _extreme(iteration, test, chain, stores)
        operators.add(operator)
        replacements -= explained
    folds = (
        op for op in map(flow.definition, chain) if op and op.kind not in (Kind.PHI, Kind.SELECT)
    )
    if replacements or any(sum(each in chain for each in op.operands) > 1 for op in folds):
        return None
    return operators.pop() if len(operators) == 1 else None


def _operator(operation: Operation, value: str) -> str | None:
    index = operation.operands.index(value)
    if operation.kind is Kind.SUM:
        return "+" if operation.scales[index] == 1 and not operation.is_pointer else None
    if operation.name == "fsub" or _FUSED.fullmatch(operation.name):
        return "+" if index == (0 if operation.name == "fsub" else 2) else None
    extreme = _EXTREME.fullmatch(operation.name)
    return extreme[1] if extreme else _OPERATORS.get(operation.name)


def _replacements(
    iteration: Iteration, chain: set[str], stores: Collection[Position]
) -> Iterator[tuple[Position, str]]:
    """The places where the variable gets a value that is not made from its old one."""
    for position, operation in iteration.operations:
        given: Collection[str] = ()
        if position in stores:
            given = operation.operands[1:2]
        elif operation.result in chain and operation.kind is Kind.SELECT:
            given = operation.operands[1:]
        elif operation.result in chain and operation.kind is Kind.PHI:
            incoming = zip(operation.operands, operation.labels, strict=True)
            given = [value for value, label in incoming if label in iteration.loop.blocks]
        yield from ((position, value) for value in given if value not in chain)


def _extreme(
    iteration: Iteration, test: Operation, chain: set[str], stores: Collection[Position]
) -> tuple[str | None, set[tuple[Position, str]]]:
    """`max` or `min` for `if (x > most) most = x` and its kin, with the places that assign `x`."""
    candidates = [each for each in test.operands if each not in chain]
    choices = [
        choice
        for position, user in iteration.users(test.result)
        for choice in _choices(iteration, position, user, chain, stores)
    ]
    if len(candidates) != 1 or len(choices) != 1 or choices[0] is None:
        return None, set()
    position, value, if_true = choices[0]
    if (
        iteration.values.of(value) != iteration.values.of(candidates[0])
        or test.name[-2] not in "lg"
    ):
        return None, set()
    takes_greater = (test.name[-2] == "g") == (test.operands[0] == candidates[0])
    return "max" if takes_greater == if_true else "min", {(position, value)}


def _choices(
    iteration: Iteration,
    position: Position,
    user: Operation,
    chain: set[str],
    stores: Collection[Position],
) -> Iterator[tuple[Position, str, bool] | None]:
    """Each new value that a test decides on, and for which outcome. None for any other effect."""
    flow = iteration.values.flow
    if user.kind is Kind.SELECT and user.result in chain:
        sides = zip(user.operands[1:], (True, False), strict=True)
        yield from ((position, value, side) for value, side in sides if value not in chain)
        return
    arms = [label if flow.predecessors[label] == [position[0]] else None for label in user.labels]
    joins = {
        flow.successors[arm] if arm else (label,)
        for arm, label in zip(arms, user.labels, strict=True)
    }
    if len(arms) != 2 or len(joins) != 1 or len(join := joins.pop()) != 1:
        yield None
        return
    for arm, side in zip(arms, (True, False), strict=True):
        for index, operation in enumerate(flow.code.blocks[arm] if arm else ()):
            if arm and (arm, index) in stores:
                yield (arm, index), operation.operands[1], side
            elif operation.kind in (Kind.STORE, Kind.COPY, Kind.CALL):
                yield None
        for index, phi in enumerate(flow.code.blocks[join[0]]):
            if phi.kind is Kind.PHI:
                value = phi.operands[phi.labels.index(arm or position[0])]
                if value not in chain:
                    yield ((join[0], index), value, side) if phi.result in chain else None
