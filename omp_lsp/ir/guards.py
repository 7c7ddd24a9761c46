"""The comparisons that are known to hold in each block of a function."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from omp_lsp.ir.code import Code, Kind, Operation
from omp_lsp.ir.graph import BlockGraph

_MOST_DEPTH = 6
_NEGATED = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt", "eq": "ne", "ne": "eq"}
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq"}


class Guard(NamedTuple):
    """`value` stands in a relation, such as `lt`, to `other`."""

    value: str
    relation: str
    other: str


Guarded = frozenset[Guard]


class Guards:
    def __init__(self, code: Code, definitions: Mapping[str, Operation]) -> None:
        self._blocks = code.blocks
        self._definitions = definitions

    @cached_property
    def of_blocks(self) -> Mapping[str, Guarded]:
        """What holds on every way into each block that can run."""
        graph = BlockGraph({label: block[-1].labels for label, block in self._blocks.items()})
        found: dict[str, Guarded] = {}
        for label in graph.order:
            before = (each for each in graph.predecessors[label] if each in found)
            ways = [found[each] | self.of_branch(each, label) for each in before]
            found[label] = ways[0].intersection(*ways[1:]) if ways else frozenset()
        return found

    def of_branch(self, label: str, following: str) -> Guarded:
        branch = self._blocks[label][-1]
        if branch.name != "br" or not branch.operands:
            return frozenset()
        return self.of_condition(branch.operands[0], following == branch.labels[0])

    def of_condition(self, condition: str, holds: bool) -> Guarded:
        return frozenset(self._implied(condition, holds, 0))

    def _implied(self, condition: str, holds: bool, depth: int) -> Iterator[Guard]:
        test = self._definitions.get(condition)
        if test is None or depth > _MOST_DEPTH:
            return
        operands = test.operands
        if test.name.startswith("icmp"):
            relation = test.name[-2:] if holds else _NEGATED[test.name[-2:]]
            if relation in _MIRRORED:
                yield Guard(operands[0], relation, operands[1])
                yield Guard(operands[1], _MIRRORED[relation], operands[0])
        elif test.name == "xor" and operands[1] == "true":
            yield from self._implied(operands[0], not holds, depth + 1)
        elif _decides_both(test, holds):
            for part in operands:
                yield from self._implied(part, holds, depth + 1)


def _decides_both(test: Operation, holds: bool) -> bool:
    """A true `a && b` does, and a false `a || b`. LLVM writes either as a `select` too."""
    if test.kind is Kind.SELECT:
        return test.operands[2] == "false" if holds else test.operands[1] == "true"
    return test.name == ("and" if holds else "or")
