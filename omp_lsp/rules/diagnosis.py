"""What a rule gives back: a finding, with its remedies and the kernels that pay for it."""

from dataclasses import dataclass, replace
from functools import cached_property

from omp_lsp.ir import names
from omp_lsp.model import Finding, Kernel
from omp_lsp.model.wording import listed
from omp_lsp.rules.remedies.remedy import Remedy

THE_KERNELS = "\0kernels\0"
"""In a message, it becomes "the kernel in `f`" once the findings of all programs have merged."""
S = "\0s\0"
"""The verb's ending after `THE_KERNELS`."""


@dataclass(frozen=True)
class Diagnosis:
    finding: Finding
    remedies: tuple[Remedy, ...] = ()
    """The best first."""
    owners: tuple[Kernel, ...] = ()
    """The kernels that pay for it."""
    gives_way: bool = False
    """It is left out where a finding of another code stands on the same range."""

    @cached_property
    def rendered(self) -> Finding:
        """The finding with its kernels named."""
        spans = tuple(sorted({kernel.span for kernel in self.owners}))
        holders = list(dict.fromkeys(f"`{names.untemplated(k.function)}`" for k in self.owners))
        several = len(spans) > 1
        subject = f"the kernel{'s' * several} in {listed(holders, 3, 'more functions')}"
        message = self.finding.message.replace(S, "" if several else "s")
        return replace(self.finding, message=message.replace(THE_KERNELS, subject), kernels=spans)
