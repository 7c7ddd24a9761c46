"""The assumptions that reached the IR, and which of a fix's promises each stands for."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from omp_lsp.analysis.prover import PROVABLE, Claim, canonical
from omp_lsp.engine.reporting.analysis import Analysis
from omp_lsp.facts import assumptions
from omp_lsp.ir import names
from omp_lsp.ir.summary import Module
from omp_lsp.model import NO_EXTERNAL_CALLER, NOESCAPE
from omp_lsp.rules.remedies.remedy import Promise


class Mark(NamedTuple):
    symbol: str
    name: str
    """Demangled."""
    assumption: str
    parameter: int = 0

    def is_for(self, promise: Promise) -> bool:
        """Also on what comes with the promise's function: its variants, instances and lambdas."""
        target = promise.target
        if self.assumption != promise.assumption:
            return False
        inner = names.untemplated(self.name).startswith(f"{names.untemplated(target.name)}::")
        variant = self.name == target.name or (inner and self.assumption != NO_EXTERNAL_CALLER)
        return self.symbol == target.symbol or variant or is_sibling(self.name, target.name)


def marks_in(module: Module) -> Iterator[Mark]:
    for symbol, strings in assumptions.carried(module).items():
        name = module.functions[symbol].name
        yield from (Mark(symbol, name, s) for s in map(canonical, strings) if s in PROVABLE)
    for function in module.functions.values():
        for index in assumptions.unescaping(function):
            yield Mark(function.symbol, function.name, NOESCAPE, index)


def marks_by_unit(analysis: Analysis) -> set[tuple[Path, Mark]]:
    members = (member for image in analysis.images for member in image.members)
    return {(m.job.unit.source, mark) for m in members for mark in marks_in(m.compiled.module)}


def promised_claims(modules: Sequence[Module], promise: Promise) -> Iterator[Claim]:
    """What the modules of an edited program assume because of a promise.

    Each ABI numbers the parameters in its own way, so every `noescape` of the function counts.
    A function's lambdas are judged with it.
    """
    inside = f"{names.untemplated(promise.target.name)}::"
    for index, module in enumerate(modules):
        for mark in marks_in(module):
            if mark.is_for(promise) and not names.untemplated(mark.name).startswith(inside):
                yield Claim(mark.assumption, mark.symbol, index, mark.parameter)


def is_sibling(name: str, other: str) -> bool:
    """Whether two functions may be instantiations of one template."""
    instances = all(names.plain(each) != names.untemplated(each) for each in (name, other))
    return instances and names.untemplated(name) == names.untemplated(other)
