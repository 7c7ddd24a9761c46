"""What a rule looks at, and what it gives back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from omp_lsp.analysis.conversion import Hazard
from omp_lsp.analysis.fixpoint import Solution
from omp_lsp.analysis.prover import Answer, Claim, Inliner, prove
from omp_lsp.analysis.references import References
from omp_lsp.analysis.world import Node, World
from omp_lsp.ir import names
from omp_lsp.ir.summary import Remark
from omp_lsp.model import Certainty, Finding, Kernel, Placement, Severity, Variable
from omp_lsp.rules.faults import Faults
from omp_lsp.rules.remedies import Remedy
from omp_lsp.rules.sources import Sources

# A message names its kernels only once the findings of all programs have been merged.
KERNELS = "\0kernels\0"
S = "\0s\0"
"""The verb's ending after `KERNELS`."""


@dataclass(frozen=True, slots=True)
class Local:
    """A globalized variable that a kernel reaches, with the function that holds it."""

    variable: Variable
    world: World
    node: Node
    index: int
    kernel: Node
    modules: Sequence[int]
    """The index in the scope of each of the world's modules."""


@dataclass(frozen=True, slots=True)
class Examined:
    kernel: Kernel
    source: Node
    """The kernel in the scope's own world."""
    node: Node
    solution: Solution
    """Over what the deciding run of `openmp-opt` saw; `node` is the kernel there."""
    modules: Sequence[int]
    remarks: Sequence[Remark]
    """The deciding run's; none when the verdict is ours."""
    lto: bool
    disabled_by: str | None
    locals: Sequence[Local] = ()
    guessed_placement: bool = False
    """Where its globalized variables end up is our prediction."""
    may_ask_mode: bool = True
    hazards: Sequence[Hazard] = ()
    """What its conversion to SPMD mode put at risk."""

    @property
    def predicted(self) -> bool:
        return self.kernel.certainty is not Certainty.COMPILED

    @property
    def globalized(self) -> list[Local]:
        return [each for each in self.locals if each.variable.placement is Placement.GLOBALIZED]


@dataclass
class Scope:
    """Files of one program, for one architecture, that call no code outside themselves."""

    world: World
    """The front end's IR of all of them, joined as LTO would."""
    sources: Sources
    """Its units are in the order of the world's modules."""
    kernels: Sequence[Examined] = ()
    remarks: Sequence[Remark] = ()
    """Of every run."""
    broken: frozenset[str] = frozenset()
    """Names that a file which failed to compile seems to define."""
    remarks_if_internal: Callable[[int, frozenset[str]], Sequence[Remark]] = lambda *_: ()
    """What a module's compile would say if these functions were `static`."""
    inline: Inliner | None = None
    faults: Faults = field(default_factory=Faults)
    _answers: dict[Claim, Answer] = field(default_factory=dict)

    def prove(self, claim: Claim, inline: Inliner | None = None) -> Answer:
        """A later run passes its own `inline`, since the scope's may have been cancelled."""
        if claim not in self._answers:
            self._answers[claim] = prove(self.world, claim, inline or self.inline)
        return self._answers[claim]

    @cached_property
    def whole(self) -> Solution:
        """The verdicts under device LTO, were nothing inlined."""
        return Solution(self.world)

    @cached_property
    def references(self) -> References:
        return References(self.world)


@dataclass(frozen=True)
class Diagnosis:
    finding: Finding
    remedies: tuple[Remedy, ...] = ()
    owners: tuple[Kernel, ...] = ()
    """The kernels that pay for it."""

    def rendered(self) -> Finding:
        return self._rendered

    @cached_property
    def _rendered(self) -> Finding:
        spans = tuple(sorted({kernel.span for kernel in self.owners}))
        holders = list(dict.fromkeys(f"`{names.untemplated(k.function)}`" for k in self.owners))
        if len(holders) > 3:
            holders[2:] = [f"{len(holders) - 2} more functions"]
        several = len(spans) > 1
        message = self.finding.message.replace(S, "" if several else "s")
        message = message.replace(KERNELS, f"the kernel{'s' * several} in {listed(holders)}")
        return replace(self.finding, message=message, kernels=spans)


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


@dataclass(frozen=True, slots=True)
class Rule:
    code: str
    title: str
    severity: Severity
    text: str
    """The page's body, in Markdown. Tests compile the code under `## Example` and `## Fix`."""
    check: Callable[[Scope], Iterable[Diagnosis]] | None = None
    """None for a finding that does not come from a scope."""

    @property
    def page(self) -> str:
        more = f"\nLLVM's own page: <{self.url}>\n" if self.url else ""
        return f"# {self.code}: {self.title}\n{self.text}{more}"

    @property
    def url(self) -> str | None:
        is_llvms = self.code.startswith("OMP")
        return f"https://openmp.llvm.org/remarks/{self.code}.html" if is_llvms else None
