"""A kernel's cost as a baseline stores it, and how a kernel has become dearer since."""

from dataclasses import replace
from typing import Any, NamedTuple

from omp_lsp.analysis.cost.occupancy import with_occupancy
from omp_lsp.analysis.cost.team_size import started_threads
from omp_lsp.ir.summary import LARGEST_TEAM
from omp_lsp.model import Kernel, Resources, Sharing

_COUNTS = ("registers", "shared_bytes", "stack_bytes", "spills", "threads")


class RecordedCost(NamedTuple):
    sharing: Sharing
    resources: Resources

    @classmethod
    def of(cls, kernel: Kernel) -> "RecordedCost":
        """With the figures alone, so that equal kernels share an entry."""
        used = kernel.resources or Resources()
        figures = {name: getattr(used, name) for name in (*_COUNTS, "occupancy")}
        return cls(kernel.shape.sharing if kernel.shape else Sharing.UNKNOWN, Resources(**figures))

    @classmethod
    def parse(cls, stored: object) -> "RecordedCost":
        """Raises `ValueError`, with what is wrong."""
        if not isinstance(stored, dict) or stored.get("loops") not in list(Sharing):
            raise ValueError(
                f'"cost" must be an object whose "loops" is one of {", ".join(Sharing)}'
            )
        figures: dict[str, Any] = {name: stored.get(name) for name in (*_COUNTS, "occupancy")}
        for name in _COUNTS:
            if figures[name] is not None and (type(figures[name]) is not int or figures[name] < 0):
                raise ValueError(f'"{name}" must be a whole number from 0')
        share = figures["occupancy"]
        if share is not None and (type(share) not in (int, float) or not 0 <= share <= 1):
            raise ValueError('"occupancy" must be a number from 0 to 1')
        return cls(Sharing(stored["loops"]), Resources(**figures))

    def as_object(self) -> dict[str, object]:
        figures = {name: getattr(self.resources, name) for name in (*_COUNTS, "occupancy")}
        return {"loops": self.sharing} | {n: v for n, v in figures.items() if v is not None}

    def setbacks(self, kernel: Kernel) -> list[str]:
        """How the kernel is now clearly dearer, each as the predicate of a sentence."""
        found = (kernel.resources or Resources()).setbacks(self._as_started(kernel))
        if kernel.shape and kernel.shape.sharing.is_less_than(self.sharing):
            change = f"its loop was {self.sharing.spoken}, and is now {kernel.shape.sharing.spoken}"
            found.insert(0, f"lost parallelism ({change})")
        return found

    def _as_started(self, kernel: Kernel) -> Resources:
        """The stored figures, rated for the team that the runtime starts.

        A baseline may hold the kernel's bound as `threads`, and the occupancy of so large a team.
        While the bound is the same, a smaller team is no change in the kernel.
        """
        old, new = self.resources, kernel.resources or Resources()
        bound = new.thread_bound
        if not (old.threads and new.threads) or min(old.threads, LARGEST_TEAM) != bound:
            return old
        # Where registers make the team smaller, only those that it had before excuse it.
        by_attribute = new.threads != started_threads(kernel.arch, bound, new.registers)
        threads = (
            new.threads if by_attribute else started_threads(kernel.arch, bound, old.registers)
        )
        if threads == old.threads:
            return old
        unrated = replace(old, occupancy=None, scalar_registers=new.scalar_registers)
        return with_occupancy(unrated, kernel.arch, threads)
