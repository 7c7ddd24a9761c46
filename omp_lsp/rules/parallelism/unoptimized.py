"""unoptimized: a kernel that is generic only because LLVM was told not to try."""

from collections.abc import Iterator

from omp_lsp.facts.fact import Facts
from omp_lsp.facts.kernels import KERNELS
from omp_lsp.model import Mode, Severity
from omp_lsp.rules.diagnosis import THE_KERNELS, Diagnosis, S
from omp_lsp.rules.rule import Rule


def check(facts: Facts) -> Iterator[Diagnosis]:
    for analyzed in facts[KERNELS]:
        if (flag := analyzed.disabled_by) and analyzed.kernel.mode is Mode.GENERIC:
            advice = "build with `-O2`" if flag == "-O0" else "remove that flag"
            message = (
                f"with `{flag}` LLVM does not try to convert kernels, so {THE_KERNELS} stay{S} "
                f"generic; {advice}"
            )
            yield RULE.on_kernel(analyzed, message, subject="unoptimized", predicted=False)


RULE = Rule("unoptimized", Severity.WARNING, needs=(KERNELS,), check=check, about_setup=True)
