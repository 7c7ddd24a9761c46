"""The loops of a function's control flow, and an order in which to execute its blocks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from omp_lsp.ir.graph import closure
from omp_lsp.ir.listing.instructions import BasicBlock, BlockLoop

Successors = Mapping[str, Sequence[str]]


def nested_order(successors: Successors) -> tuple[str | BlockLoop, ...]:
    """The blocks in reverse postorder, each loop as one item. Empty if a loop has two entries."""
    order = _reverse_postorder(successors)
    place = {label: index for index, label in enumerate(order)}
    predecessors, latches = defaultdict(list), defaultdict(list)
    for label in order:
        for following in successors[label]:
            predecessors[following].append(label)
            if place[following] <= place[label]:
                latches[following].append(label)
    bodies: dict[str, frozenset[str]] = {}
    for header, ends in latches.items():
        body = _loop_body(header, ends, predecessors)
        if order[0] in body:
            return ()
        bodies[header] = body

    def nest(labels: Sequence[str], header: str | None) -> tuple[str | BlockLoop, ...]:
        items: list[str | BlockLoop] = []
        inner: set[str] = set()
        for label in labels:
            if label in inner:
                continue
            if label in bodies and label != header:
                inner |= bodies[label]
                members = sorted(bodies[label], key=place.__getitem__)
                items.append(BlockLoop(label, bodies[label], nest(members, label)))
            else:
                items.append(label)
        return tuple(items)

    return nest(order, None)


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


def _loop_body(header: str, latches: Sequence[str], predecessors: Successors) -> frozenset[str]:
    return frozenset(closure(latches, lambda label: () if label == header else predecessors[label]))


def _reverse_postorder(successors: Successors) -> list[str]:
    entry = next(iter(successors))
    seen, finished = {entry}, []
    # The last successor is visited first, so that a `then` comes before its `else`.
    stack = [(entry, list(successors[entry]))]
    while stack:
        label, waiting = stack[-1]
        if not waiting:
            finished.append(label)
            stack.pop()
        elif (following := waiting.pop()) not in seen:
            seen.add(following)
            stack.append((following, list(successors[following])))
    return finished[::-1]
