"""The loops of a function's control flow, and an order in which to execute its blocks."""

from collections.abc import Mapping, Sequence

from omp_lsp.ir.graph import BlockGraph
from omp_lsp.ir.listing.instructions import BasicBlock, BlockLoop


def nested_order(successors: Mapping[str, Sequence[str]]) -> tuple[str | BlockLoop, ...]:
    """The blocks in reverse postorder, each loop as one item. Empty if a loop has two entries."""
    # The last successor is visited first, so that a `then` comes before its `else`.
    graph = BlockGraph({label: following[::-1] for label, following in successors.items()})
    bodies = {header: graph.loop(header) for header in graph.latches}
    if not all(bodies.values()):
        return ()

    def nest(labels: Sequence[str], header: str | None) -> tuple[str | BlockLoop, ...]:
        items: list[str | BlockLoop] = []
        inner: set[str] = set()
        for label in labels:
            if label in inner:
                continue
            if label in bodies and label != header:
                inner |= bodies[label]
                members = sorted(bodies[label], key=graph.rank.__getitem__)
                items.append(BlockLoop(label, bodies[label], nest(members, label)))
            else:
                items.append(label)
        return tuple(items)

    return nest(graph.order, None)


def dead_ends(blocks: Mapping[str, BasicBlock]) -> frozenset[str]:
    """The blocks that lead only to `unreachable`."""
    found: set[str] = set()
    for label, block in reversed(list(blocks.items())):
        labels = block.end.labels
        if block.end.opcode == "unreachable" or (labels and found.issuperset(labels)):
            found.add(label)
    if "unreachable" in found:
        # Clang puts this block, where a `throw` goes on, anywhere.
        found.update(label for label, b in blocks.items() if b.end.labels == ("unreachable",))
    return frozenset(found)
