"""Moves a finding from a library's header to the user's line that leads there."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from omp_lsp.model import Kernel, Related, Span
from omp_lsp.rules.diagnosis import Diagnosis


def in_users_code(diagnosis: Diagnosis, is_library: Callable[[Path], bool]) -> list[Diagnosis]:
    """The user's last call on the way to the cause, or else each launch of the kernels."""
    finding, owners = diagnosis.finding, diagnosis.owners
    if not is_library(finding.span.path):
        return [diagnosis]
    calls = [step.span for step in finding.related if not is_library(step.span.path)]
    launches: dict[Span, list[Kernel]] = {}
    for kernel in owners:
        for site in kernel.launches:
            launches.setdefault(site.span, []).append(kernel)
    directives = {(kernel.span.path, kernel.span.line) for kernel in owners}
    if calls and (finding.span.path, finding.span.line) not in directives:
        return [_moved(diagnosis, calls[-1])]
    return [
        _moved(replace(diagnosis, owners=tuple(kernels)), span)
        for span, kernels in launches.items()
    ] or [diagnosis]


def _moved(diagnosis: Diagnosis, span: Span) -> Diagnosis:
    finding = diagnosis.finding
    origin = Related(finding.span, "the place in the library that this is about")
    related = (*finding.related, origin)
    return replace(
        diagnosis, finding=replace(finding, span=span, related=related, moved_from=finding.span)
    )
