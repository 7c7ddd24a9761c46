"""The turns of phrase that messages share."""

from collections.abc import Iterable, Sequence

MOST_NAMED = 3
"""How many things a title or a message names, before it counts the rest."""


def listed(words: Iterable[str], most: int = 0, rest: str = "more") -> str:
    """As in "a, b and c", with no repeats. Past `most` words, the last counts the `rest`."""
    unique = list(dict.fromkeys(words))
    if 0 < most < len(unique):
        unique[most - 1 :] = [f"{len(unique) - most + 1} {rest}"]
    return " and ".join(filter(None, (", ".join(unique[:-1]), *unique[-1:])))


def abridged(words: Sequence[str], most: int) -> str:
    """As in "a, b, c", or past `most` words as in "a, b and 3 more"."""
    more = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more


def remaining(count: int, what: str) -> str:
    return f"{count} {what} remains" if count == 1 else f"{count} {what}s remain"
