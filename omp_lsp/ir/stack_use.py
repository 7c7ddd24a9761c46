"""What each function of finished IR keeps on its stack, and the calls that are left in it."""

import re
from typing import NamedTuple

from omp_lsp.ir.summary import Frames
from omp_lsp.ir.syntax import NAME, Locations, split_list, unquote
from omp_lsp.ir.text import definitions
from omp_lsp.model.patterns import lazy

_ALLOCA = lazy(rf"^  %({NAME}) = alloca (.*)", re.M)
_CALL = lazy(rf"^  (?:\S+ = )?(?:\w+ )?call [^@\n]*?([@%])({NAME})\((.*)", re.M)


class StackLocal(NamedTuple):
    name: str
    """The IR's, with the suffixes that inlining and splitting add."""
    size: int | None
    frames: Frames
    """Of its first use that has a place."""
    is_indexed: bool
    """By a value that is not constant, which no register can be."""


class RemainingCall(NamedTuple):
    callee: str | None
    """None for a call through a pointer."""
    frames: Frames


class StackUse(NamedTuple):
    locals: tuple[StackLocal, ...]
    calls: tuple[RemainingCall, ...]


def stack_uses(text: str) -> dict[str, StackUse]:
    from omp_lsp.ir.preload import layouts

    locations = Locations(text)
    bodies = {each.symbol: each.body for each in definitions(text) if each.body}
    slots = {
        s: [(n, split_list(rest)[0]) for n, rest in _ALLOCA.findall(b)] for s, b in bodies.items()
    }
    sizes = layouts(text, list({items[0] for own in slots.values() for _, items in own}))

    def local(body: str, name: str, items: list[str]) -> StackLocal:
        count = next((each.split()[1] for each in items[1:] if re.match(r"i\d+ ", each)), "1")
        uses = re.findall(rf".* %{re.escape(name)}[,) ].*", body)
        frames = next(
            (each for each in map(locations.frames_in, uses) if each and each[0].line), ()
        )
        indexed = any(re.search(r"= getelementptr .*, i\d+ %", line) for line in uses)
        size = sizes[items[0]][0] * int(count) if count.isdigit() else None
        return StackLocal(unquote(name), size, frames, indexed)

    return {
        symbol: StackUse(
            tuple(local(body, *each) for each in slots[symbol]),
            tuple(
                RemainingCall(unquote(callee) if sigil == "@" else None, locations.frames_in(rest))
                for sigil, callee, rest in _CALL.findall(body)
                if not callee.startswith("llvm.")
            ),
        )
        for symbol, body in bodies.items()
    }
