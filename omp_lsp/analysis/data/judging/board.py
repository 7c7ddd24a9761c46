"""The states of all buffers during one step of a replay, and the changes that steps share."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

from omp_lsp.analysis.data.judging.footprints import ByteSet, may_overlap, without
from omp_lsp.analysis.data.judging.ledger import CopyLedger
from omp_lsp.analysis.data.judging.state import BufferState, Doubt, Flaw, initial_state
from omp_lsp.analysis.data.tracing.trace import TraceStep
from omp_lsp.analysis.data.values.pointers import Buffer
from omp_lsp.analysis.data.values.table import BufferTable

_MOST_FLAWS = 12
"""Of one side of one buffer. Forgetting the oldest can only hide a mistake."""


class Board:
    def __init__(self, ledger: CopyLedger) -> None:
        self.ledger = ledger
        self.table: BufferTable[BufferState] = BufferTable()
        self.step = TraceStep()
        self.doubts: dict[tuple[str, Buffer], Doubt] = {}
        """For each kernel, the buffers whose reads could not be judged."""
        self._lost: set[Buffer] = set()
        self._latest: dict[Buffer, BufferState] = {}
        self._numbers: Counter[Buffer] = Counter()

    def __getitem__(self, buffer: Buffer) -> BufferState:
        return self.table.get(buffer) or initial_state(buffer)

    def __setitem__(self, buffer: Buffer, state: BufferState) -> None:
        self.table, self._latest[buffer] = self.table.with_value(buffer, state), state

    def is_known(self, buffer: Buffer) -> bool:
        """An access can make a buffer escape while its step lasts, so the step's end counts."""
        accesses = getattr(self.step, "accesses", None)
        end = accesses[-1].moment if accesses else self.step.moment
        if self[buffer].is_lost:
            self._lost.add(buffer)
            return False
        return buffer.escaped_at > end

    def was_followed_to_its_end(self, buffer: Buffer) -> bool:
        """After a replay. A buffer may escape once it is unmapped and the host has its values."""
        state = self._latest.get(buffer) or initial_state(buffer)
        is_open = bool(state.presences or state.on_host)
        return buffer not in self._lost and not (buffer.has_escaped and is_open)

    def lose(self, buffer: Buffer) -> None:
        self._lost.add(buffer)
        self[buffer] = replace(self[buffer], is_lost=True)
        self.ledger.give_up(buffer)

    def flaws(self, buffer: Buffer, on_host: bool) -> tuple[Flaw, ...]:
        return self[buffer].on_host if on_host else self[buffer].on_device

    def add_flaw(self, buffer: Buffer, on_host: bool, flaw: Flaw) -> None:
        self._set(buffer, on_host, [*self.flaws(buffer, on_host), self._numbered(buffer, flaw)])

    def mend(self, buffer: Buffer, on_host: bool, area: ByteSet) -> list[Flaw]:
        """Removes all that a write or a copy may have mended, and gives those flaws."""
        kept, hit = [], []
        for flaw in self.flaws(buffer, on_host):
            if not may_overlap(flaw.footprint, area):
                kept.append(flaw)
                continue
            hit.append(flaw)
            conditions = flaw.conditions | self.step.conditions
            for part in without(flaw.footprint, area):
                rest = replace(flaw, footprint=part, conditions=conditions)
                kept.append(self._numbered(buffer, rest))
        if hit:
            self._set(buffer, on_host, kept)
        return hit

    def drop(self, buffer: Buffer, on_host: bool, is_dropped: Callable[[Flaw], bool]) -> None:
        flaws = self.flaws(buffer, on_host)
        if any(map(is_dropped, flaws)):
            self._set(buffer, on_host, [flaw for flaw in flaws if not is_dropped(flaw)])

    def annotate(
        self, buffer: Buffer, on_host: bool, area: ByteSet, change: Callable[[Flaw], Flaw]
    ) -> None:
        if flaws := self.flaws(buffer, on_host):
            changed = [change(f) if may_overlap(f.footprint, area) else f for f in flaws]
            self._set(buffer, on_host, changed)

    def _numbered(self, buffer: Buffer, flaw: Flaw) -> Flaw:
        self._numbers[buffer] += 1
        return replace(flaw, number=self._numbers[buffer])

    def _set(self, buffer: Buffer, on_host: bool, flaws: list[Flaw]) -> None:
        state, kept = self[buffer], tuple(flaws[-_MOST_FLAWS:])
        if len(kept) < len(flaws):
            self._lost.add(buffer)
        mended = state.mended | _bits(self.flaws(buffer, on_host)) & ~_bits(kept)
        if on_host:
            self[buffer] = replace(state, on_host=kept, mended=mended)
        else:
            self[buffer] = replace(state, on_device=kept, mended=mended)


def _bits(flaws: Iterable[Flaw]) -> int:
    return sum(1 << flaw.number for flaw in flaws)
