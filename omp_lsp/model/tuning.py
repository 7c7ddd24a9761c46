"""What `tune` finds: the build flags that make a program's kernels cheaper."""

from collections.abc import Sequence
from dataclasses import dataclass

from omp_lsp.model.assumption import Proof
from omp_lsp.model.cost import Resources
from omp_lsp.model.finding import Finding, Related
from omp_lsp.model.kernel import Kernel, Mode
from omp_lsp.model.shape import Sharing

_COUNTS = ("spills", "registers", "stack_bytes", "shared_bytes")


@dataclass(frozen=True, slots=True)
class KernelChange:
    """One kernel in the user's build, and in a build with more flags."""

    before: Kernel
    after: Kernel

    @property
    def setbacks(self) -> list[str]:
        old, new = self._resources
        found = new.setbacks(old)
        found += ["turned generic"] * (self._generic == (False, True))
        return found + ["lost parallelism"] * self._sharings[1].is_less_than(self._sharings[0])

    @property
    def spoken(self) -> dict[str, str]:
        """Each figure by the title of its column, as `32 -> 14` where it changed."""
        old, new = (each.spoken for each in self._resources)
        return {t: old[t] if old[t] == new[t] else f"{old[t]} -> {new[t]}" for t in old}

    @property
    def new_form(self) -> str:
        """What became of its mode and its loops, if either changed."""
        old, new = self._sharings
        modes = {(True, False): ["now SPMD"], (False, True): ["now generic"]}.get(self._generic, [])
        return ", ".join(modes + [f"loop now {new.spoken}"] * (old is not new))

    @property
    def savings(self) -> tuple[float, ...]:
        """What it gains of each thing, the weightiest first. A loss is negative."""
        old, new = self._resources
        figures: list[tuple[float | None, float | None]] = [(new.occupancy, old.occupancy)]
        figures += ((getattr(old, name), getattr(new, name)) for name in _COUNTS)
        return (
            self._sharings[0].is_less_than(self._sharings[1]),
            self._generic == (True, False),
            *(0 if more is None or less is None else more - less for more, less in figures),
        )

    @property
    def _resources(self) -> tuple[Resources, Resources]:
        return self.before.resources or Resources(), self.after.resources or Resources()

    @property
    def _generic(self) -> tuple[bool, bool]:
        return self.before.mode is Mode.GENERIC, self.after.mode is Mode.GENERIC

    @property
    def _sharings(self) -> tuple[Sharing, Sharing]:
        old, new = (
            k.shape.sharing if k.shape else Sharing.UNKNOWN for k in (self.before, self.after)
        )
        return old, new


def total_gain(changes: Sequence[KernelChange]) -> tuple[float, ...]:
    """Greater for a better build. Empty unless it gains in all, with no kernel clearly dearer."""
    total = tuple(map(sum, zip(*(change.savings for change in changes), strict=True)))
    gains = total > (0,) * len(total) and not any(change.setbacks for change in changes)
    return total if gains else ()


@dataclass(frozen=True, slots=True)
class Advice:
    """What one flag does to one program, on one architecture."""

    program: str
    arch: str
    flag: str
    proof: Proof
    reason: str
    """For a flag that cannot be proven, it ends with what the user would promise."""
    kernels: tuple[KernelChange, ...] = ()
    """Empty for a refuted flag."""
    witness: tuple[Related, ...] = ()
    """The places that refute it, or that keep it from being proven."""

    @property
    def gains(self) -> bool:
        return bool(total_gain(self.kernels))

    @property
    def is_measured(self) -> bool:
        figures = (each.after.resources for each in self.kernels)
        return any(each and each.registers is not None for each in figures)

    @property
    def is_worth_showing(self) -> bool:
        """False for a flag that was measured, and changed nothing."""
        return not self.is_measured or any(any(each.savings) for each in self.kernels)

    @property
    def status(self) -> str:
        if self.proof is Proof.REFUTED:
            return "refuted, so do not use it"
        proof = "proven" if self.proof is Proof.PROVEN else "not proven"
        if self.gains:
            return f"{proof}, and advised" if self.proof is Proof.PROVEN else f"{proof}, but gains"
        if not self.is_measured:
            return f"{proof}, and not measured"
        dearer = sum(bool(each.setbacks) for each in self.kernels)
        loss = f"makes {dearer} kernel{'s' * (dearer > 1)} dearer" if dearer else "gains nothing"
        return f"{proof}, {'but' if self.proof is Proof.PROVEN else 'and'} {loss}"


@dataclass(frozen=True, slots=True)
class FlagSet:
    """The proven flags to add to one program's build, measured together."""

    program: str
    arch: str
    flags: tuple[str, ...]
    kernels: tuple[KernelChange, ...] = ()


@dataclass(frozen=True, slots=True)
class Tuning:
    advice: tuple[Advice, ...] = ()
    """For each flag that was tried, whatever came of it."""
    additions: tuple[FlagSet, ...] = ()
    findings: tuple[Finding, ...] = ()
    """Why a program could not be tuned."""
    notes: tuple[str, ...] = ()
    failed: bool = False

    @property
    def conclusion(self) -> list[str]:
        """The lines that a report ends with: what to add to each build."""
        if not self.additions:
            return ["Tuning failed." if self.failed else "There is no proven flag to add."]
        builds = {(each.program, each.arch) for each in self.advice}
        if len(builds) == len(self.additions) and len({e.flags for e in self.additions}) == 1:
            return [f"Add to the compile and link lines: {' '.join(self.additions[0].flags)}"]
        return [
            f"Add to the compile and link lines of {e.program} ({e.arch}): {' '.join(e.flags)}"
            for e in self.additions
        ]
