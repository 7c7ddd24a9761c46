"""The control flow of a converted kernel: its loops, its guards, and what each block hangs on."""

from collections.abc import Iterator
from functools import cached_property

from omp_lsp.analysis import runtime
from omp_lsp.analysis.runtime import Role
from omp_lsp.ir.code import Code, Kind, Operation
from omp_lsp.ir.graph import BlockGraph, closure, postorder

Position = tuple[str, int]
"""A block's label, and an index into the block."""
_EXIT = " exit"


class Flow(BlockGraph):
    def __init__(self, code: Code) -> None:
        super().__init__({label: block[-1].labels for label, block in code.blocks.items()})
        self.code = code
        self.definitions = {op.result: at for at, op in self.operations() if op.result}
        self.guards = {label for label in self.order if self._is_guard(label)}
        """The blocks whose first branch only the team's first thread takes."""
        self.by_all = closure(
            [self.entry], lambda label: self.successors[label][label in self.guards :]
        )
        """The blocks that every thread runs."""

    def operations(self) -> Iterator[tuple[Position, Operation]]:
        for label in self.order:
            for index, operation in enumerate(self.code.blocks[label]):
                yield (label, index), operation

    def at(self, position: Position) -> Operation:
        return self.code.blocks[position[0]][position[1]]

    def definition(self, value: str) -> Operation | None:
        return self.at(self.definitions[value]) if value in self.definitions else None

    def _is_guard(self, label: str) -> bool:
        branch = self.code.blocks[label][-1]
        condition = branch.operands[0] if branch.name == "br" and branch.operands else ""
        test = self.definition(condition)
        if test is None or test.name != "icmp eq" or test.operands[1] != "0":
            return False
        query = self.definition(test.operands[0])
        name = query.name if query and query.kind is Kind.CALL else ""
        return runtime.role_of(name) is Role.THREAD_QUERY and ("id" in name or "workitem" in name)

    @cached_property
    def controllers(self) -> dict[str, dict[str, str]]:
        """For each block, the branches that decide whether it runs, and their way to it."""
        after = self._post_dominators()
        found: dict[str, dict[str, str]] = {label: {} for label in self.order}
        for label in self.order:
            for way in self.successors[label] if label in after else ():
                block = way
                while block in after and block not in (after[label], _EXIT):
                    found[block][label] = way
                    block = after[block]
        return found

    def conditions(self, label: str) -> frozenset[tuple[str, str]]:
        """The `if`s around a block. A loop is taken to run, and a guard is no `if`."""
        above = closure([label], lambda each: self.controllers[each])
        return frozenset(
            (branch, way)
            for each in above
            for branch, way in self.controllers[each].items()
            if branch not in self.guards and not self._ends_loop(branch)
        )

    def _ends_loop(self, branch: str) -> bool:
        """Whether the branch chooses between another round of a loop and its end."""
        return branch in closure(self.controllers[branch], lambda each: self.controllers[each])

    def _post_dominators(self) -> dict[str, str]:
        """Each block's nearest, as Cooper, Harvey and Kennedy find it. A trap is no way out."""
        ends = [label for label in self.order if self.code.blocks[label][-1].name == "ret"]
        order = postorder(_EXIT, {**self.predecessors, _EXIT: ends})
        rank = {label: number for number, label in enumerate(order)}
        nearest = {_EXIT: _EXIT}

        def common(one: str, other: str) -> str:
            while one != other:
                one, other = sorted((one, other), key=rank.__getitem__)
                one = nearest[one]
            return one

        changed = True
        while changed:
            changed = False
            for label in order[-2::-1]:
                first, *others = (s for s in self.successors[label] or [_EXIT] if s in nearest)
                for other in others:
                    first = common(first, other)
                changed |= nearest.get(label) != first
                nearest[label] = first
        return nearest
