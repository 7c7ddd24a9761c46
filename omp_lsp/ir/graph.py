"""Reachability, over symbols or over the analysis's nodes."""

from collections.abc import Callable, Iterable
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
