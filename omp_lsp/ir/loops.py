"""Finds the loops of a function in the front end's IR, and the constructs that share them out."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from omp_lsp.ir.code import NaturalLoop
from omp_lsp.ir.graph import BlockGraph, closure
from omp_lsp.ir.summary import (
    LARGEST_TEAM,
    CallSite,
    Frames,
    Function,
    LaunchBounds,
    Loop,
    Workshare,
)
from omp_lsp.ir.syntax import LABEL, NAME, Locations, unquote
from omp_lsp.model.patterns import lazy

_BLOCK = lazy(rf"\n({NAME}):")
_BACK_EDGE = lazy(r"!llvm\.loop (!\d+)")
_LOOP_NODE = lazy(r"\n(!\d+) = distinct !\{!\d+, (!\d+)")
_CALL = lazy(rf"call [^@\n]*@({NAME})\(.*!dbg (!\d+)")
_SETUP = lazy(r"@__kmpc_(distribute_static|for_static|dispatch)_init_\w+\([^,]*,[^,]*, i32 (\d+)")
_DISTRIBUTE_SCHEDULES = ("91", "92")
_EXCLUSIVE = lazy(r"@__kmpc_(single|master|masked|critical)(?:_with_hint)?\(")
_ITERATIONS, _CHUNKS, _SECTION = "omp.inner.for.cond", "omp.dispatch.cond", ".omp.sections.case"
"""Clang's names for a directive's loop, the loop over its chunks, and the block of a `section`."""
_BOUND = lazy(r'"omp_target_(num_teams|thread_limit)"="(\d+)"')


class _Blocks(BlockGraph):
    """The blocks of a function's body that can run, as text."""

    def __init__(self, body: str) -> None:
        first, *rest = _BLOCK.split(body)
        self.texts = dict(zip(map(unquote, rest[::2]), rest[1::2], strict=True))
        if first.strip():
            self.texts = {"": first} | self.texts
        targets = {label: LABEL.findall(text) for label, text in self.texts.items()}
        super().__init__({label: list(map(unquote, each)) for label, each in targets.items()})

    def handed_out(self) -> Iterator[tuple[str, Workshare, str]]:
        """The first block of each loop that the runtime shares out, how, and where it is set up."""
        for label in self.order:
            for _, schedule in _SETUP.findall(self.texts[label]):
                kind = Workshare.DISTRIBUTE if schedule in _DISTRIBUTE_SCHEDULES else Workshare.FOR
                after = closure(self.successors[label], self._before_iterations)
                yield from ((each, kind, label) for each in after if each.startswith(_ITERATIONS))

    def _before_iterations(self, label: str) -> Sequence[str]:
        if label.startswith(_ITERATIONS) or "_static_fini(" in self.texts[label]:
            return []
        # The second way out of the loop over chunks leaves the construct.
        return self.successors[label][: 1 if label.startswith(_CHUNKS) else None]

    def exclusive(self) -> set[str]:
        """The blocks that one thread runs at a time, or one alone."""
        found: set[str] = set()
        for label in self.order:
            for construct in _EXCLUSIVE.findall(self.texts[label]):
                end = f"@__kmpc_end_{construct}("
                if end not in self.texts[label].rpartition(f"@__kmpc_{construct}")[2]:
                    found |= self._until(self.successors[label][:1], end)
                found |= {label} if construct == "critical" else set()
            if label.startswith(_SECTION):
                found |= self._until([label], "_static_fini(")
        return found

    def _until(self, starts: Sequence[str], end: str) -> set[str]:
        return set(closure(starts, lambda b: () if end in self.texts[b] else self.successors[b]))


class LoopReader:
    """Reads the loops of one module's functions."""

    def __init__(self, text: str, locations: Locations, aliases: Mapping[str, str]) -> None:
        self._text = text
        self._locations = locations
        self._aliases = aliases

    def read(self, function: Function, tail: str, body: str) -> Function:
        """The function with its loops. `tail` is what follows the parameters in its first line."""
        if function.symbol.startswith("__omp_offloading_"):
            function = function._replace(bounds=self._bounds(tail))
        exclusive = _SECTION in body or _EXCLUSIVE.search(body)
        if "!llvm.loop" not in body and not exclusive:
            return function
        blocks = _Blocks(body)
        alone = blocks.exclusive() if exclusive else set()
        written = [loop for loop in self._natural_loops(blocks) if loop.frames]
        innermost = {label: n for n, loop in enumerate(written) for label in loop.blocks}
        loops = tuple(
            Loop(
                loop.frames,
                next((m for m in range(n - 1, -1, -1) if loop.header in written[m].blocks), None),
                loop.workshare,
                self._calls(blocks, {label for label in loop.blocks if innermost[label] == n}),
                loop.header in alone,
            )
            for n, loop in enumerate(written)
        )
        return function._replace(loops=loops, exclusive_calls=self._calls(blocks, alone))

    def natural_loops(self, body: str) -> tuple[NaturalLoop, ...]:
        return tuple(self._natural_loops(_Blocks(body)))

    def _natural_loops(self, blocks: _Blocks) -> Iterator[NaturalLoop]:
        shared = {header: (kind, setup) for header, kind, setup in blocks.handed_out()}
        for header, latches in blocks.latches.items():
            if inside := blocks.loop(header):
                frames = () if header.startswith(_CHUNKS) else self._start(blocks, latches)
                yield NaturalLoop(header, inside, frames, *shared.get(header, (None, "")))

    def _start(self, blocks: _Blocks, latches: list[str]) -> Frames:
        nodes = (node for label in latches for node in _BACK_EDGE.findall(blocks.texts[label]))
        return self._locations.frames(self._starts.get(next(nodes, ""), ""))

    @cached_property
    def _starts(self) -> dict[str, str]:
        return dict(_LOOP_NODE.findall(self._text))

    def _calls(self, blocks: _Blocks, labels: set[str]) -> frozenset[CallSite]:
        return frozenset(
            (self._aliases.get(unquote(callee), unquote(callee)), self._locations.frames(node))
            for label in labels
            for callee, node in _CALL.findall(blocks.texts[label])
            if not callee.startswith("llvm.")
        )

    def _bounds(self, tail: str) -> LaunchBounds:
        group = re.search(r" (#\d+)", tail)
        found = dict(_BOUND.findall(self._groups.get(group[1], "") if group else ""))
        teams, threads = (int(found.get(name, 0)) for name in ("num_teams", "thread_limit"))
        return LaunchBounds(teams or None, min(threads, LARGEST_TEAM) or None)

    @cached_property
    def _groups(self) -> dict[str, str]:
        return dict(re.findall(r"\nattributes (#\d+) = (.*)", self._text))
