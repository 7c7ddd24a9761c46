"""toolchain: a tool that is missing or failed. Most of these are raised where the tool is run."""

from collections.abc import Iterator

from omp_lsp.facts.code import CODE
from omp_lsp.facts.fact import Facts
from omp_lsp.ir import names
from omp_lsp.model import Severity
from omp_lsp.rules.diagnosis import Diagnosis
from omp_lsp.rules.rule import Rule


def check(facts: Facts) -> Iterator[Diagnosis]:
    for kernel in facts[CODE].world.kernels:
        if kernel.function.entry is None:
            name = names.plain(kernel.function.name)
            message = (
                f"the kernel in `{name}` was not analyzed, because this compiler starts it in a "
                "way that omp-lsp cannot read; name a clang from 16 to 23 with `--compiler`"
            )
            yield Diagnosis(RULE.finding(message, facts[CODE].directive(kernel), function=name))


RULE = Rule(
    "toolchain", Severity.ERROR, needs=(CODE,), check=check, fails_run=True, about_setup=True
)
