"""Walks over a graph of symbols, of blocks or of the analysis's nodes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")


def closure(seeds: Iterable[T], following: Callable[[T], Iterable[T]]) -> dict[T, None]:
    """The seeds and all that they lead to, nearest first."""
    found = dict.fromkeys(seeds)
    queue = list(found)
    for node in queue:
        for other in following(node):
            if other not in found:
                found[other] = None
                queue.append(other)
    return found


def postorder(start: T, edges: Mapping[T, Iterable[T]]) -> list[T]:
    """All that `start` leads to, each after those that it leads to, circles aside."""
    order, seen = [], {start}
    stack = [(start, iter(edges[start]))]
    while stack:
        following = stack[-1][1]
        unseen = next((each for each in following if each not in seen), None)
        if unseen is None:
            order.append(stack.pop()[0])
        else:
            seen.add(unseen)
            stack.append((unseen, iter(edges[unseen])))
    return order


def reversed_edges(nodes: Iterable[T], following: Callable[[T], Iterable[T]]) -> dict[T, list[T]]:
    """For each node, those that lead straight to it. No edge may leave `nodes`."""
    found: dict[T, list[T]] = {node: [] for node in nodes}
    for node in found:
        for other in following(node):
            found[other].append(node)
    return found


class BlockGraph:
    """The order and the loops of a function's blocks. The entry is the first of `successors`."""

    def __init__(self, successors: Mapping[str, Sequence[str]]) -> None:
        self.successors = successors
        self.entry = next(iter(successors))
        self.order = postorder(self.entry, successors)[::-1]
        """The blocks that can run, each before those that it leads to, loops aside."""
        self.rank = {label: number for number, label in enumerate(self.order)}
        self.predecessors = reversed_edges(self.order, successors.__getitem__)
        self.latches = {
            label: back
            for label, before in self.predecessors.items()
            if (back := [each for each in before if self.rank[each] >= self.rank[label]])
        }
        """For each loop's first block, the blocks that go back to it."""

    def loop(self, header: str) -> frozenset[str]:
        """The blocks of the loop that starts here. Empty if a `goto` leads into its middle."""
        blocks = closure(
            self.latches[header], lambda b: () if b == header else self.predecessors[b]
        )
        return frozenset(() if self.entry in blocks else blocks)
